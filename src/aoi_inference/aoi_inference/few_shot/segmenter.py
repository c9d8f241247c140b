"""Finds one taught class in a picture of any size."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from aoi_core.geometry import Array, Box
from aoi_inference.few_shot.network import STRIDE, Transfer, base_log_odds
from aoi_inference.few_shot.taught import BaseLearner
from aoi_inference.resnet import Weights
from aoi_inference.torch_layers import as_batch, as_tensors, best_device

TILE_PX, PATCH_PX, CONTEXT_PX = 768, 96, 48
UNASKED, FRINGE = -20, -1
"""Log-odds."""
BACKBONE = "backbone/"


class Network:
    """The backbone, which all classes share, and what meta-training learned."""

    def __init__(self, weights: Weights) -> None:
        self.device = best_device()
        self._learned = as_tensors(weights, self.device)
        names = [name for name in self._learned if name.startswith(BACKBONE)]
        self._backbone = {name.removeprefix(BACKBONE): self._learned.pop(name) for name in names}

    def transfer(self, adapted: Weights | None = None) -> Transfer:
        transfer = Transfer(self._backbone).to(self.device).eval().requires_grad_(False)
        own = {name: values for name, values in (adapted or {}).items() if name in self._learned}
        transfer.load_state_dict(self._learned | as_tensors(own, self.device))
        return transfer


class Segmenter:
    def __init__(self, network: Network, learner: BaseLearner) -> None:
        self._transfer, self._scale = network.transfer(learner.weights), learner.scale
        self._head, self._device = as_tensors(learner.weights, network.device), network.device
        self._peak = learner.peak

    def mask(self, image: Array) -> Array:
        """Beside a sure defect, doubtful ones are mostly specks, and are left out."""
        log_odds = both_ways(self.log_odds, image)
        pieces = cv2.connectedComponents((log_odds > FRINGE).astype(np.uint8))[1]
        sure = max(0, min(0.8 * log_odds.max(), 0.5 * self._peak))
        return np.isin(pieces, np.unique(pieces[log_odds > sure]))

    def log_odds(self, image: Array, wanted: Array | None = None) -> Array:
        """Per pixel, that it belongs to the class. Only `wanted` pixels need an answer."""
        size = Box.of(image).size
        scaled = [max(8, round(side * self._scale)) for side in size]
        how = cv2.INTER_AREA if self._scale < 1 else cv2.INTER_LINEAR
        picture = cv2.resize(image, scaled, interpolation=how)
        whole, answer = Box.of(picture), np.full(picture.shape[:2], UNASKED, np.float32)
        if wanted is not None:
            wanted = cv2.resize(wanted.astype(np.float32), scaled, interpolation=cv2.INTER_AREA) > 0
        for core in _cores(whole, wanted):
            region = core.grown(CONTEXT_PX).intersection(whole)
            answer[core.slices] = self._run(picture[region.slices])[core.within(region).slices]
        return cv2.resize(
            answer, size, interpolation=cv2.INTER_AREA if self._scale > 1 else cv2.INTER_LINEAR
        )

    def _run(self, picture: Array) -> Array:
        across, down = (16 + -(side + 16) % STRIDE for side in Box.of(picture).size)
        left, top = across // 2, down // 2
        padded = cv2.copyMakeBorder(
            picture, top, down - top, left, across - left, cv2.BORDER_REFLECT
        )
        half = base_log_odds(self._head, self._transfer(as_batch(padded[None], self._device)))
        whole = cv2.resize(half[0].cpu().numpy(), Box.of(padded).size)
        return whole[Box.of(picture).moved(left, top).slices]


def both_ways(scores_of: Callable[[Array], Array], image: Array) -> Array:
    """The mean of the answers for the picture as it is, and turned round."""
    return (scores_of(image) + scores_of(image[::-1, ::-1].copy())[::-1, ::-1]) / 2


def likeliest(segmenters: Sequence[Segmenter], image: Array, wanted: Array) -> tuple[Array, Array]:
    """Per pixel, which one's class, and its log-odds."""
    answers = np.array([segmenter.log_odds(image, wanted) for segmenter in segmenters])
    return answers.argmax(axis=0).astype(np.uint8), answers.max(axis=0)


def _cores(whole: Box, wanted: Array | None) -> list[Box]:
    cores = list[Box]()
    for tile in whole.tiles(TILE_PX):
        patches = [p for p in tile.tiles(PATCH_PX) if wanted is None or wanted[p.slices].any()]
        is_sparse = sum(p.grown(CONTEXT_PX).area for p in patches) < tile.grown(CONTEXT_PX).area
        cores += patches if is_sparse else [tile]
    return cores
