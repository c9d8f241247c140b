"""Densely packed designs of small parts."""

import numpy as np

from aoi_sim.render.design import Placement
from aoi_sim.render.layout import design_for, random_value
from aoi_sim.render.packages import PACKAGES

_CHIPS = {"R0402": 0.42, "C0402": 0.42, "R0603": 0.06, "C0603": 0.05, "LED0603": 0.05}
_LEADED = ("QFN-16", "SOT-23", "QFN-32", "SSOP-16", "QFN-16", "SOT-23")


def fine_design(seed, size_mm=(40, 30)):
    """A row of leaded parts with a pitch down to 0.5 mm, above rows of mostly 0402 chips."""
    rng = np.random.default_rng([seed, 9])
    values = {name: [random_value(p, rng) for _ in range(4)] for name, p in PACKAGES.items()}
    placements, top = [], 0.8
    while top < size_mm[1] - 3:
        is_leaded = not placements
        upright = not is_leaded and rng.random() < 0.4
        left, row = 3.2, []
        while True:
            chip = rng.choice(list(_CHIPS), p=list(_CHIPS.values()))
            name = _LEADED[len(row) % len(_LEADED)] if is_leaded else str(chip)
            length, width = (2 * half + 0.55 for half in PACKAGES[name].courtyard)
            # The part's name is printed beside it.
            across, down = (width + 0.8, length) if upright else (length, width + 0.8)
            if left + across > size_mm[0] - 3.2:
                break
            row.append((name, left + across / 2, down))
            left += across
        height = max(down for *_, down in row)
        if top + height > size_mm[1] - 0.8:
            break
        for name, x, _ in row:
            x, y = (x - 0.4, top + height / 2) if upright else (x, top + height / 2 + 0.4)
            part = f"{'U' if is_leaded else name[0].replace('L', 'D')}{len(placements) + 1}"
            value = str(rng.choice(values[name]))
            placements.append(Placement(part, name, round(x, 2), round(y, 2), 90 * upright, value))
        top += height
    return design_for(placements, size_mm, seed=seed)
