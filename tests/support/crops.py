"""Real crops of ten defect classes, split so that no board or specimen is on two sides."""

import json
from collections import defaultdict
from functools import cache

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from aoi_core.geometry import Box
from aoi_core.images import read_image
from tests.support.deeppcb import CLASSES as ETCHED
from tests.support.real_data import DATA

SOLDER = {
    "solder_bridge": "short",
    "insufficient_solder": "insufficient_solder",
    "shifted_part": "shifted_component",
    "excessive_solder": "excessive_solder",
}
CLASSES = (*ETCHED, *SOLDER)
_BOARDS = {
    "train": ("00041", "13000", "20085", "44000"),
    "development": ("50600", "77000", "92000"),
    "test": ("12000", "12100", "12300", "90100"),
}
_SHARES = {"train": 0.5, "development": 0.2, "test": 0.3}


@cache
def real_crops(split):
    """By class, pairs of a found crop and its golden one, which is None for the solder joints."""
    return _etched(split) | {name: _solder(folder)[split] for name, folder in SOLDER.items()}


def _etched(split):
    crops = defaultdict(list)
    for group in _BOARDS[split]:
        folder = DATA / "deeppcb" / f"group{group}"
        for labels in sorted((folder / f"{group}_not").glob("*.txt")):
            paths = [folder / group / f"{labels.stem}_{side}.png" for side in ("test", "temp")]
            pictures = [read_image(path) for path in paths]
            for line in labels.read_text().splitlines():
                *edges, kind = map(int, line.split())
                where = Box(*edges).grown(6).intersection(Box.of(pictures[0])).slices
                crops[ETCHED[kind - 1]].append(tuple(p[where].copy() for p in pictures))
    return {name: crops[name] for name in ETCHED}


@cache
def _solder(folder):
    """The set has copies, and joints that were shot twice; what looks alike stays together."""
    root = DATA / "solder_joint_ulger"
    copies = {
        name for names in json.loads((root / "duplicates.json").read_text()) for name in names[1:]
    }
    paths = [p for p in sorted((root / folder).iterdir()) if f"{folder}/{p.name}" not in copies]
    pictures = [cv2.imread(str(path))[..., ::-1].copy() for path in paths]
    small = np.array([cv2.resize(p, (16, 16), interpolation=cv2.INTER_AREA) for p in pictures])
    small = small.mean(axis=3) - small.mean(axis=(1, 2, 3))[:, None, None]
    small /= np.linalg.norm(small, axis=(1, 2), keepdims=True)
    turned = [np.rot90(each, n, (1, 2)) for each in (small, small[:, ::-1]) for n in range(4)]
    likeness = np.max([np.einsum("aij,bij->ab", small, each) for each in turned], axis=0)
    count, specimens = connected_components(likeness > 0.88, directed=False)
    splits = {name: [] for name in _SHARES}
    order = np.random.default_rng(0).permutation(count)
    for specimen in sorted(order, key=lambda n: -(specimens == n).sum()):
        emptiest = min(splits, key=lambda name: len(splits[name]) / _SHARES[name])
        splits[emptiest] += [(pictures[n], None) for n in np.flatnonzero(specimens == specimen)]
    return splits
