"""Which pixels of the golden image are judged, and which a picture must show."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply

MARGIN_SHARE = 0.01
"""Round the outline, so that a burr or a bent pin is still seen."""


@dataclass(frozen=True)
class InspectionMask:
    outline: Array
    """A polygon round the board."""
    ignored: tuple[Box, ...] = ()

    def on_board(self, region: Box) -> Array:
        return self._without_ignored(_filled(self.outline, region), region)

    def judged(self, region: Box) -> Array:
        """Wherever a picture shows it."""
        return self._without_ignored(_filled(self.outline, region, self.margin_px), region)

    def moved(self, transform: Transform) -> "InspectionMask":
        """In the pixels of a picture that is only scaled and shifted."""
        ignored = tuple(Box.around(apply(transform, box.corners)) for box in self.ignored)
        return InspectionMask(apply(transform, self.outline).round(), ignored)

    @property
    def margin_px(self) -> int:
        return 4 + round(MARGIN_SHARE * max(Box.around(self.outline).size))

    def _without_ignored(self, mask: Array, region: Box) -> Array:
        for box in self.ignored:
            mask[box.slices_in(region)] = False
        return mask


def _filled(polygon: Array, region: Box, margin_px: int = 0) -> Array:
    points = (polygon - region[:2]).astype(np.int32)
    mask = cv2.fillPoly(np.zeros(region.size[::-1], np.uint8), [points], 1)
    if margin_px:
        cv2.polylines(mask, [points], True, 1, 2 * margin_px)
    return mask.view(bool)
