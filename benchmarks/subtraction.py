"""The baseline: shift a finished picture onto the golden one, subtract, and count the blobs."""

import sys

import cv2
import numpy as np


def count_differences(golden_path: str, found_path: str) -> int:
    golden, found = cv2.imread(golden_path), cv2.imread(found_path)
    small = (cv2.resize(a[..., 1], None, fx=0.25, fy=0.25).astype("f4") for a in (golden, found))
    (dx, dy), _ = cv2.phaseCorrelate(*small)
    found = cv2.warpAffine(found, np.array([[1, 0, -4 * dx], [0, 1, -4 * dy]]), golden.shape[1::-1])
    difference = cv2.absdiff(*(cv2.GaussianBlur(a, (0, 0), 1) for a in (golden, found)))
    return cv2.connectedComponents(255 - cv2.inRange(difference, (0, 0, 0), (40, 40, 40)))[0] - 1


if __name__ == "__main__":
    print(count_differences(*sys.argv[1:]))
