format: 1
kind: classifier
change: learns bridge, foreign_object, insufficient_solder, missing, pseudo_solder,
  reversed, scratch, shifted, side_standing, tombstone, wrong_part
classes: [bridge, foreign_object, insufficient_solder, missing, pseudo_solder, reversed,
  scratch, shifted, side_standing, tombstone, wrong_part]
began_from: nothing, for 4000 steps
crops: {bridge: 364, foreign_object: 376, insufficient_solder: 376, missing: 376,
  pseudo_solder: 376, reversed: 376, scratch: 376, shifted: 376, side_standing: 372,
  tombstone: 376, wrong_part: 376}
unlabelled: 0
data_digest: 76197d55d5eb
seed: 0
scores:
  bridge: [20, 20]
  foreign_object: [20, 20]
  insufficient_solder: [20, 20]
  missing: [20, 20]
  pseudo_solder: [20, 20]
  reversed: [20, 20]
  scratch: [19, 20]
  shifted: [19, 20]
  side_standing: [20, 20]
  tombstone: [20, 20]
  wrong_part: [19, 20]
files_digest: a3f3e37d1dd6
