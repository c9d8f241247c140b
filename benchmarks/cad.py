"""How well CAD sits on real photos, and how clearly another board's is told from the right one."""

import time

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, rotation, translation
from aoi_core.images import blurred, read_image, resampled
from aoi_inspection.board.outline import find_outline
from aoi_recipe.cad.files import read_cad
from aoi_recipe.cad.fit import best_match
from aoi_recipe.cad.layout import CadLayout, lay_out
from tests.support.cad import REAL_BOARDS, real_files
from tests.support.real_data import DATA

PX_PER_MM, REACH_MM = 30, 1.5


def bare_pad_errors_mm(name: str, image: Array, layout: CadLayout) -> list[float]:
    """From where the layout puts each round pad without a part, to the nearest like circle.

    A fit from the placement file knows nothing of these pads, and no fit looks for circles. Pads
    under connectors show none, and are not counted.
    """
    (face,) = read_cad(real_files(name, gerbers=True, side=REAL_BOARDS[name][1])).faces
    errors = []
    for pad in face.bare_pads:
        centre, radius = cv2.minEnclosingCircle(pad.astype(np.float32))
        if radius < 0.3 or cv2.contourArea(pad.astype(np.float32)) < 0.9 * np.pi * radius**2:
            continue
        cad_from_patch = translation(*centre) @ rotation(0, scale=1 / PX_PER_MM)
        half = round((radius + REACH_MM) * PX_PER_MM)
        patch = resampled(
            image, layout.board_from_cad @ cad_from_patch, Box(0, 0, 1, 1).grown(half)
        )
        low, high = (round(share * radius * PX_PER_MM) for share in (0.6, 1.15))
        circles = cv2.HoughCircles(
            blurred(patch[..., 0].copy(), 1),
            cv2.HOUGH_GRADIENT_ALT,
            1,
            5,
            None,
            100,
            0.7,
            low,
            high,
        )
        if circles is not None:
            errors.append(np.hypot(*(circles.reshape(-1, 3)[:, :2] - half).T).min() / PX_PER_MM)
    return errors


def main() -> None:
    print(
        "| Photo | Parts | Bare pads | Median error, mm | With Gerbers | Evidence | "
        "Best wrong CAD | Time, s |"
    )
    print("|---" * 8 + "|")
    sides = {n: read_cad(real_files(n, side=side)) for n, (_, side, _) in REAL_BOARDS.items()}
    for name, (photo, _, _) in REAL_BOARDS.items():
        image = read_image(DATA / photo)
        outline, start = find_outline(image), time.process_time()
        alone = lay_out(read_cad(real_files(name)), image, outline=outline, um_per_px=None)
        seconds = time.process_time() - start
        cad = read_cad(real_files(name, gerbers=True))
        helped = lay_out(cad, image, outline=outline, um_per_px=None)
        errors, better = (bare_pad_errors_mm(name, image, layout) for layout in (alone, helped))
        wrong = max(best_match(sides[n], image, outline, None).evidence for n in sides if n != name)
        print(
            f"| {name} | {len(alone.parts)} | {len(errors)} | {np.median(errors):.2f} | "
            f"{np.median(better):.2f} | {alone.evidence:.2f} | {wrong:.2f} | {seconds:.1f} |"
        )


if __name__ == "__main__":
    main()
