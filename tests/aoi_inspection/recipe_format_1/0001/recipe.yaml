format: 1
change: taught
taught_from: [good_0.png, good_1.png, good_2.png, good_3.png, good_4.png]
files: [golden.tif, learned.safetensors, parts.json, regions.tif, spread.tif]
images_digest: da07c47bb182
um_per_px: 40.0
outline:
- [0, 0]
- [499, 0]
- [499, 374]
- [0, 374]
framed: null
anchors:
- [127, 4, 250, 126]
- [373, 126, 496, 248]
- [250, 4, 373, 126]
- [4, 248, 127, 371]
marks: []
sure_deviation: 6.0
model_revision: 1f1a84d1c144
is_loose: false
appearance_radii: []
classes: []
variants: []
ignored:
- [0, 0, 30, 30]
serials: []
sub_boards: []
