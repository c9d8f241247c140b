format: 1
kind: classifier
change: learns bridge, foreign_object, insufficient_solder, missing, pseudo_solder,
  reversed, scratch, shifted, side_standing, tombstone, wrong_part
classes: [bridge, foreign_object, insufficient_solder, missing, pseudo_solder, reversed,
  scratch, shifted, side_standing, tombstone, wrong_part]
began_from: nothing, for 4000 steps
crops: {bridge: 504, foreign_object: 540, insufficient_solder: 486, missing: 540,
  pseudo_solder: 510, reversed: 498, scratch: 540, shifted: 528, side_standing: 534,
  tombstone: 540, wrong_part: 468}
unlabelled: 0
data_digest: 188617a763f7
seed: 0
scores:
  bridge: [20, 20]
  foreign_object: [18, 20]
  insufficient_solder: [20, 20]
  missing: [20, 20]
  pseudo_solder: [20, 20]
  reversed: [20, 20]
  scratch: [20, 20]
  shifted: [20, 20]
  side_standing: [20, 20]
  tombstone: [20, 20]
  wrong_part: [17, 20]
files_digest: 3a49ff7c0c22
