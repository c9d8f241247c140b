"""Finds which side of the CAD the golden image shows, and where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aoi_core.geometry import Array, Transform, scale_of
from aoi_recipe.cad.files import Cad, Face
from aoi_recipe.cad.footprints import USUAL_CHIPS, footprint
from aoi_recipe.cad.refine import Matcher
from aoi_recipe.cad.scene import Scene, scale_at, scenes
from aoi_recipe.cad.search import distinct, extent, rough_poses
from aoi_recipe.cad.sites import Site, oriented

MIN_EVIDENCE = 0.3
MIN_KNOWN_PARTS = 5

# The circle round the parts, as a share of the scene's diagonal. The usual case comes first.
_SPANS = ((0.48, 1.05), (0.22, 0.48))
_FINEST_RADIUS_PX = 1200


@dataclass(frozen=True)
class Match:
    face: Face
    scene: Scene
    scene_from_cad: Transform
    likeness: Array

    @property
    def board_from_cad(self) -> Transform:
        transform = np.linalg.inv(self.scene.scene_from_board) @ self.scene_from_cad
        return transform / transform[2, 2]

    @property
    def um_per_px(self) -> float:
        return 1000 / scale_at(self.board_from_cad, extent(self.face)[0])

    @property
    def evidence(self) -> float:
        """The parts' mean likeness, less what the search reaches by luck with so few."""
        return float(self.likeness.mean() - 1 / np.sqrt(len(self.likeness)))


def can_be_fitted(face: Face) -> bool:
    return sum(site.footprint is not None for site in face.sites) >= MIN_KNOWN_PARTS


def best_match(cad: Cad, golden: Array, outline: Array, um_per_px: float | None) -> Match | None:
    """The first that is convincing, or else the best. None for a featureless picture."""
    best = None
    for matches in _rounds(cad, golden, outline, um_per_px):
        best = max([*matches, *filter(None, [best])], key=lambda match: match.evidence)
        if best.evidence >= MIN_EVIDENCE:
            break
    return best


def _rounds(
    cad: Cad, golden: Array, outline: Array, um_per_px: float | None
) -> Iterator[list[Match]]:
    faces = list(filter(can_be_fitted, cad.faces))
    for scene in scenes(golden, outline):
        if um_per_px:
            scale = 1000 / um_per_px * scale_of(scene.scene_from_board)
            yield [_match(scene, face, (scale / 1.02, scale * 1.02)) for face in faces]
            continue
        diagonal = float(np.hypot(*scene.box.size))
        for low, high in _SPANS:
            whole = [diagonal / 2 / extent(face)[1] for face in faces]
            yield [_match(scene, f, (low * w, high * w)) for f, w in zip(faces, whole, strict=True)]


def _match(scene: Scene, face: Face, px_per_mm: tuple[float, float]) -> Match:
    radius_mm = extent(face)[1]
    widths = [min(site.footprint.size_mm) for site in face.sites if site.footprint]
    finest = min(8 / min(float(np.median(widths)), 0.8), _FINEST_RADIUS_PX / radius_mm)
    first = min(130 / radius_mm, finest / 2)
    poses = rough_poses(scene, face, px_per_mm)
    for density, keep in ((first, 8), (first, 5), (np.sqrt(first * finest), 1)):
        matcher = Matcher(scene, face, density, most=80, settled=False)
        fits = sorted(map(matcher.refined, poses), key=lambda fit: -fit.likeness.mean())
        poses = distinct([fit.scene_from_cad for fit in fits], face, 0.01)[:keep]
    pose = matcher.refined(poses[0]).scene_from_cad
    matcher = Matcher(scene, face, finest, most=150, settled=False)
    pose = matcher.refined(pose).scene_from_cad
    view = matcher.view(pose)
    agreement = partial(matcher.agreement, view)
    face = replace(face, sites=[_sized(s, agreement) for s in oriented(face.sites, agreement)])
    matcher = Matcher(scene, face, finest, most=400, settled=True)
    fit = matcher.refined(matcher.refined(pose).scene_from_cad)
    return Match(face, scene, fit.scene_from_cad, fit.likeness)


def _sized(site: Site, agreement: Callable[[Site], float]) -> Site:
    if not site.guessed:
        return site
    chips = (footprint(site.placement.part, code) for code in USUAL_CHIPS)
    return max((replace(site, footprint=chip) for chip in chips), key=agreement)
