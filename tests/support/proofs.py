"""A made-up recipe with a made-up proof."""

import numpy as np

from aoi_recipe.part import Part
from aoi_recipe.parts.known import KnownPart
from aoi_recipe.proof import HeldOutBoard, PlantedDefect, Proof
from aoi_recipe.recipe import Recipe
from tests.support.scenes import speckle

NAME = "<b>U1 {{ 7*7 }}"
PARTS = tuple(
    Part(name=name, package=package, centre=(x, 50), angle_deg=0, size_px=(20, 10))
    for name, package, x in (("R1", "R0402", 50), ("R2", "R0402", 100), (NAME, "SO8", 150))
)
PROOF = Proof(
    seed=7,
    planted=(
        PlantedDefect(kind="missing", box=(40, 45, 61, 56), part="R1", evidence=1.25),
        PlantedDefect(kind="missing", box=(90, 45, 111, 56), part="R2", evidence=3),
        PlantedDefect(kind="reversed", box=(90, 45, 111, 56), part="R2", evidence=0.6),
        PlantedDefect(kind="solder_ball", box=(200, 150, 210, 160), evidence=1.1),
    ),
    held_out=(
        HeldOutBoard(picture="a.png", evidence=0.6),
        HeldOutBoard(picture=NAME, evidence=1.2, calls=((100, 100, 120, 120),)),
    ),
    uncovered=((250, 10, 290, 40),),
    excluded=(NAME,),
    doubts=(f"{NAME} is unlike the others.",),
)


def proved(proof=PROOF):
    golden = speckle(300, 200)
    odd = golden.copy()
    odd[100:120, 100:120] = 255, 0, 0
    return Recipe(
        golden=golden,
        spread=np.zeros_like(golden),
        outline=np.array([(0, 0), (299, 0), (299, 199), (0, 199)]),
        parts=tuple(KnownPart(part, 0, 0, ()) for part in PARTS),
        boards=(golden, odd),
        taught_from=("a.png", NAME),
        proof=proof,
    )
