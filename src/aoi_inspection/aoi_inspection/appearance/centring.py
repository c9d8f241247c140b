"""Objects of which no two match in detail. They are only centred, by their outline."""

import cv2
import numpy as np

from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array, Box, Transform, apply, resizing, translation
from aoi_core.images import blurred, resampled
from aoi_inspection.board.outline import find_outline
from aoi_recipe.inspection_mask import InspectionMask
from aoi_stitching.registration import check_not_blank


def centred(
    image: Array, board: Box, outline: Array, frame: Box, small_from_board: Transform
) -> tuple[Array, Array]:
    """The picture at the working size with its object where the taught one is, and its mask."""
    check_not_blank(image)
    factors = np.divide(Box.of(image).size, board.size)
    if abs(factors[0] / factors[1] - 1) > 0.02 or factors[0] < 0.5:
        raise NotInspectable(
            f"the picture is not framed like the taught ones of {board.width}x{board.height} px"
        )
    own = apply(resizing(*1 / factors), cv2.convexHull(find_outline(image).astype("f4"))[:, 0])
    shift = _centre(own) - _centre(cv2.convexHull(outline.astype("f4")))
    image_from_small = resizing(*factors) @ translation(*shift) @ np.linalg.inv(small_from_board)
    soft = blurred(image, 0.45 * max(image_from_small[0, 0] - 1, 0))
    mask = InspectionMask(apply(small_from_board, own - shift).round()).judged(frame)
    return resampled(soft, image_from_small, frame), mask


def _centre(polygon: Array) -> Array:
    moments = cv2.moments(polygon.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]
