"""Stitches FOLDER's PNG files with `cv2.Stitcher` in SCANS mode. Arguments: FOLDER OUT."""

import json
import sys
import time
from pathlib import Path

import cv2

start = time.monotonic()
tiles = [cv2.imread(str(path)) for path in sorted(Path(sys.argv[1]).glob("*.png"))]
stitcher = cv2.Stitcher.create(cv2.Stitcher_SCANS)
# At its default of 1, it leaves out most tiles of a grid with 15% overlap.
stitcher.setPanoConfidenceThresh(0.3)
loaded = time.monotonic()
try:
    status, mosaic = stitcher.stitch(tiles)
except cv2.error:
    # A wild estimate makes it ask for more memory than there is.
    status = -1
in_memory = time.monotonic() - loaded
if status == cv2.Stitcher_OK:
    cv2.imwrite(sys.argv[2], mosaic)
used = len(stitcher.component()) if status == cv2.Stitcher_OK else 0
print(json.dumps({"tiles": used, "in_memory": in_memory, "seconds": time.monotonic() - start}))
