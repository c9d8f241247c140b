"""Finds where one tile lies from another. An offset is the second's corner in the first."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array
from aoi_core.images import grey
from aoi_stitching.peaks import Correlation, strips
from aoi_stitching.principal_distance import principal_distance
from aoi_stitching.subpixel import Offset, misfits, refine_offset

SURE_PEAK, SURE_LEAD, MAX_FIXED_SHARE = 0.8, 0.12, 0.25
MAX_RIVALS, MAX_MISFIT = 4, 0.4
MISFIT_RATIO = 1.4
"""An offset is believed if every rival fits this much worse."""
_SHADING_MISFIT = 0.02
"""Vignetting alone makes offsets differ by up to a fraction of this."""


@dataclass(frozen=True)
class Overlap:
    offset: Offset | None = None
    """Known from the pictures alone."""
    candidates_px: tuple[Array, ...] = ()
    """Rough offsets that fit about equally, as on a ball grid."""


def measure_overlap(first: Array, second: Array, expected_px: Array, reach_px: int) -> Overlap:
    """Correlation is quick, so it goes first. In any doubt, features add their own guess."""
    correlation = Correlation(first, second, expected_px, reach_px)
    peaks = correlation.peaks()
    # Leaving out what stays put may also have left out the rivals.
    others = correlation.peaks(with_fixed=True) if correlation.fixed_share > MAX_FIXED_SHARE else []
    best, runner_up, *_ = [*(peak.score for peak in peaks), 0, 0]
    is_clear = best >= max(SURE_PEAK, runner_up + SURE_LEAD) and len(others) <= 1
    if is_clear and (offset := refine_offset(first, second, peaks[0].offset_px)):
        return Overlap(offset)

    def judged(roughs_px: list[Array]) -> list[tuple[Array, Offset]]:
        exact = filter(None, (refine_offset(first, second, rough) for rough in roughs_px))
        return [(misfits(first, second, offset.px) + _SHADING_MISFIT, offset) for offset in exact]

    def beats(errors: Array, offset: Offset) -> bool:
        rivals = [e for e, other in guesses if np.abs(other.px - offset.px).max() > 2]
        return all((rival >= MISFIT_RATIO * errors).all() for rival in rivals)

    roughs_px = [peak.offset_px for peak in peaks[:MAX_RIVALS] + others[:MAX_RIVALS]]
    # A strong peak that will not settle lies on a ridge, and only features can choose on that.
    strong = sum(peak.score > best - SURE_LEAD for peak in peaks[:MAX_RIVALS])
    guesses = judged(roughs_px[:strong])
    is_on_a_ridge = strong > 1 and len(guesses) < strong
    guesses += judged(roughs_px[strong:])
    contenders = [] if is_on_a_ridge else guesses.copy()
    for errors, offset in judged(_by_features(first, second, expected_px, 3 * reach_px)):
        # Beyond the stage's reach it may be a panel's next board, so there a tie is a loss.
        if np.abs(offset.px - expected_px).max() <= reach_px or beats(errors, offset):
            guesses.append((errors, offset))
            contenders.append((errors, offset))
    for errors, offset in contenders:
        if errors[0] <= MAX_MISFIT and beats(errors, offset):
            return Overlap(offset)
    return Overlap(None, tuple(peak.offset_px for peak in others or peaks))


def _by_features(first: Array, second: Array, expected_px: Array, reach_px: int) -> list[Array]:
    one, other = strips(first, expected_px, reach_px)
    corners = np.subtract(one[:2], other[:2])
    pieces = _eight_bit(first[one.slices]), _eight_bit(second[other.slices])
    mode = principal_distance(*pieces, expected_px - corners, reach_px, fixed_px=-corners)
    return [] if mode is None else [mode + corners]


def _eight_bit(image: Array) -> Array:
    levels = grey(image)
    if levels.itemsize == 1:
        return levels
    return cv2.convertScaleAbs(levels, alpha=255 / (levels.max() + 1.0))
