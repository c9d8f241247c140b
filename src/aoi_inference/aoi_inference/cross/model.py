"""The trained nine-point model, and what it is given."""

from pathlib import Path

import cv2
import numpy as np

from aoi_core.geometry import Array, apply, resizing
from aoi_core.images import blurred, shrunk
from aoi_inference.runtime import OnnxModel

SHIPPED = Path(__file__).with_name("weights")
SIDE_PX = 243


def prepared(levels: Array) -> Array:
    """Denoised, on a log scale, and with its contrast brought to about one."""
    smooth = blurred(cv2.medianBlur(levels.astype(np.float32), 3), 0.7)
    low, high = float(smooth.min()), float(smooth.max())
    logarithm = np.log1p(2 * (smooth - low) / max(high - low, 1e-6))
    return (logarithm - logarithm.mean()) / max(float(logarithm.std()), 1e-3)


class CrossModel(OnnxModel):
    def __init__(self, folder: Path | None = None) -> None:
        super().__init__(folder or SHIPPED, kind="cross", threads=1)

    def nine_points(self, levels: Array) -> list[tuple[float, Array]]:
        """The crosses in a grey picture: each one's probability, and its points in pixels.

        The first point is the centre; then come two along each arm, going round.
        """
        scale = SIDE_PX / max(levels.shape)
        if scale > 1:
            small = cv2.resize(levels, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
            small_from_image = resizing(scale, scale)
        else:
            small, small_from_image = shrunk(levels, SIDE_PX)
        rest = [(0, SIDE_PX - side) for side in small.shape]
        picture = np.pad(prepared(small), rest, "edge")
        [probability], [points] = self.run(picture=picture[None, None])
        is_peak = probability >= np.maximum(
            cv2.dilate(probability, np.ones((3, 3))), self.threshold
        )
        image_from_small = np.linalg.inv(small_from_image)
        return [
            (float(probability[y, x]), apply(image_from_small, points[y, x]))
            for y, x in np.argwhere(is_peak)
        ]
