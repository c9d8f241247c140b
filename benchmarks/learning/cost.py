"""The time and memory of adding a class, as ratios to learning nine at once."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.cycle import peak_memory
from benchmarks.learning.masks import ring_light
from tests.support.command import AOI
from tests.support.crops import CLASSES, real_crops
from tests.support.lessons import write_class, write_support


def measured(*arguments: object) -> tuple[float, float]:
    start = time.monotonic()
    process = subprocess.Popen([AOI, *map(str, arguments)], stdout=subprocess.DEVNULL)
    with peak_memory({"it": process.pid}, every_s=0.5) as peaks:
        assert process.wait() == 0
    return time.monotonic() - start, peaks["all"]


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="aoi-benchmark-") as scratch:
        folder, crops = Path(scratch), real_crops("train")
        new, *old = (write_class(folder / name, crops[name][:150]) for name in CLASSES)
        pool = [pair for pairs in real_crops("development").values() for pair in pairs[:50]]
        unlabelled, parts = write_class(folder / "pool", pool), next(ring_light(development=True))
        support = write_support(folder / "support", [(e.image, e.mask) for e in parts.support[:5]])
        runs = {
            "`aoi learn`, nine classes (baseline)": measured("learn", folder / "model", *old),
            "Adding 150 crops of a tenth": measured(
                "learn", folder / "model", new, "--unlabelled", unlabelled
            ),
            "`aoi segment`, five masks": measured(
                "segment", "--support", support, "--out", folder / "out", support / "images/0.png"
            ),
        }
    base_s, base_gb = next(iter(runs.values()))
    print(
        "| Run | Seconds | Times the baseline | Peak GB | Times the baseline |\n" + "|---" * 5 + "|"
    )
    for name, (s, gb) in runs.items():
        print(f"| {name} | {s:.0f} | {s / base_s:.2f} | {gb:.2f} | {gb / base_gb:.2f} |")


if __name__ == "__main__":
    main()
