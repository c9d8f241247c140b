"""What the peaks of good boards, each held out of the fit in turn, say of the next one."""

import numpy as np

from aoi_core.geometry import Array

_ENOUGH_FOR_SCATTER = 8


def odd_from(peaks: Array, margin: float) -> float:
    """The peak from which a board stands out. Where boards differ much, it takes more."""
    logs = np.log(np.maximum(peaks, 1e-3))
    scatter = 1.48 * np.median(np.abs(logs - np.median(logs))) * (len(peaks) >= _ENOUGH_FOR_SCATTER)
    # Many odd boards are no longer odd.
    next_worst = np.sort(peaks)[-2 - len(peaks) // 8]
    return float(max(np.median(peaks) * max(margin, np.exp(4 * scatter)), 1.2 * next_worst))


def limit_from(peaks: Array, *, over_typical: float, over_worst: float) -> float:
    """Of many boards, one that is far ahead of all the others does not decide alone."""
    next_worst, worst = np.sort(peaks)[-2:]
    if len(peaks) >= _ENOUGH_FOR_SCATTER:
        worst = min(worst, 1.25 * next_worst)
    return float(max(over_typical * np.median(peaks), over_worst * worst))
