"""How well calibration recovers the virtual cell's hidden errors, over ten seeds."""

import numpy as np

from aoi_inspection.teaching.first_picture import recipe_of
from tests.support.bench import Bench
from tests.support.scenes import speckle

SEEDS = range(100, 110)


def misses(seed: int) -> dict[str, float]:
    bench = Bench(recipe_of(speckle(256, 256)), seed=seed, calibration_stops=64).calibrate()
    world, optics, found = bench.world, bench.world.optics, bench.calibration
    stage_px_per_mm = optics.magnification * np.sqrt(-np.linalg.det(world.table_from_stage))
    true_square_px = (
        bench.config.target_square_mm * 1000 / bench.config.um_per_px * optics.magnification
    )
    return {
        "Scale by the stage, %": 100 * (found.mm_per_px * stage_px_per_mm - 1),
        "Scale by the target, %": 100 * (bench.commissioning.square_px / true_square_px - 1),
        "Camera rotation, °": found.rotation_deg - optics.rotation_deg,
        "Axis skew, °": found.skew_deg - world.skew_deg,
        "Backlash, px": np.abs(
            found.backlash_mm * 1000 / bench.config.um_per_px - world.backlash_px
        ).max(),
        "Shift between colours, px": np.abs(found.lens.colour_shift - optics.colour_shift)[
            :, 1:
        ].max(),
    }


def main() -> None:
    runs = [misses(seed) for seed in SEEDS]
    print("| Error in | RMS | Worst |\n|---|---|---|")
    for name in runs[0]:
        values = np.array([run[name] for run in runs])
        print(f"| {name} | {np.sqrt(np.mean(values**2)):.4f} | {np.abs(values).max():.4f} |")


if __name__ == "__main__":
    main()
