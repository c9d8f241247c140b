"""Stitches FOLDER/tile_ROW_COL.png with ASHLAR, in ASHLAR's own environment.

Arguments: FOLDER OVERLAP MAX_SHIFT_PX OUT. Prints the positions and the seconds after start-up.
"""

import json
import sys
import time

from ashlar import filepattern, reg

folder, overlap, max_shift_px, out = sys.argv[1:]
start = time.monotonic()
reader = filepattern.FilePatternReader(folder, "tile_{row}_{col}.png", float(overlap))
aligner = reg.EdgeAligner(
    reader, channel=reader.metadata.num_channels // 2, max_shift=float(max_shift_px), filter_sigma=1
)
aligner.run()
reg.PyramidWriter([reg.Mosaic(aligner, aligner.mosaic_shape)], out).run()
seconds = time.monotonic() - start
print(json.dumps({"positions": aligner.positions[:, ::-1].tolist(), "seconds": seconds}))
