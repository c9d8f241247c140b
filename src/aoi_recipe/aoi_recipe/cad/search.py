"""Rough poses of the CAD in the scene, from trying every scale, angle and mirroring."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, affine, apply, rotation, translation
from aoi_core.images import blurred
from aoi_recipe.cad.files import Face
from aoi_recipe.cad.footprints import Footprint
from aoi_recipe.cad.scene import Scene
from aoi_recipe.cad.sites import Site, centres_of

_RADIUS_PX, _LONGEST_PX = 56, 300
_SLACK_PX = 2.6
"""How far the outermost parts move from one trial to the next."""
_POSES = 48


def extent(face: Face) -> tuple[Array, float]:
    """The centre and radius in mm of a circle round the parts."""
    centre, radius = cv2.minEnclosingCircle(centres_of(face.sites).astype(np.float32))
    return np.array(centre), radius + 1


def either_way(sites: Sequence[Site]) -> tuple[list[Site], list[Site]]:
    """As their names say, and with all but the chips a quarter turn from that."""
    turned = [
        s.posed(1, int(s.footprint is not None and len(s.footprint.pads) != 2)) for s in sites
    ]
    return list(sites), turned


def rough_poses(scene: Scene, face: Face, px_per_mm: tuple[float, float]) -> list[Transform]:
    """The likeliest `scene_from_cad`, between these scales."""
    centre, radius_mm = extent(face)
    low, high = px_per_mm
    density = min(_RADIUS_PX / radius_mm, _LONGEST_PX * low / max(scene.box.size))
    step = _SLACK_PX / max(density * radius_mm, 20)
    view_from_cad = rotation(0, scale=density) @ translation(*-centre)
    half = int(density * radius_mm * 1.15) + 6
    model = _model(scene, face, view_from_cad, Box(-half, -half, half + 1, half + 1))
    angles = np.linspace(0, 360, 4 * round(np.pi / 2 / step), endpoint=False)
    scales = np.geomspace(low, high, int(np.log(high / low) / step) + 2)
    found = []
    for group in np.array_split(scales, len(scales) // 6 + 1):
        width, height = (
            cv2.getOptimalDFTSize(int(n * density / group[0]) + 16) for n in scene.box.size
        )
        size = width, height
        views = [_spectrum(scene, scale, density, size) for scale in group]
        for mirror, angle in product((1, -1), angles):
            turn = rotation(angle) @ affine([[1, 0], [0, mirror]])
            middle = width // 2, height // 2
            placing = translation(*middle) @ turn @ translation(-half, -half)
            spectrum = cv2.dft(cv2.warpAffine(model, placing[:2], size))
            for scale, view in zip(group, views, strict=True):
                match = cv2.idft(
                    cv2.mulSpectrums(view, spectrum, 0, conjB=True),
                    flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE,
                )
                _, score, _, (x, y) = cv2.minMaxLoc(match)
                found.append(
                    (score, scale, turn, (x + middle[0]) % width, (y + middle[1]) % height)
                )
    found.sort(key=lambda trial: -trial[0])
    poses = (
        rotation(0, scale=scale / density) @ translation(x, y) @ turn @ view_from_cad
        for _, scale, turn, x, y in found[: 20 * _POSES]
    )
    return distinct(list(poses), face, 1.6 * step)[:_POSES]


def distinct(poses: Sequence[Transform], face: Face, tolerance: float) -> list[Transform]:
    """Without those that are like an earlier one, to within this share of the radius."""
    centre, radius_mm = extent(face)
    probes = centre + radius_mm * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
    kept, places = list[Transform](), np.empty((0, 4, 2))
    for pose in poses:
        place = apply(pose, probes)
        apart = np.linalg.norm(places - place, axis=2).max(axis=1)
        if (apart > tolerance * np.linalg.norm(place[0] - place[1]) / 2).all():
            kept.append(pose)
            places = np.concatenate([places, [place]])
    return kept


def _model(scene: Scene, face: Face, view_from_cad: Transform, box: Box) -> Array:
    side_mm = extent(face)[1] / 14
    guess = Footprint((side_mm, side_mm), dark=False)
    sites = [site if site.footprint else replace(site, footprint=guess) for site in face.sites]
    drawn = sum(
        scene.expected(way, face.bare_pads, view_from_cad, box) for way in either_way(sites)
    )
    return _band(np.asarray(drawn)[..., 0])


def _band(image: Array) -> Array:
    return blurred(image, 0.7) - blurred(image, 4)


def _spectrum(scene: Scene, px_per_mm: float, density: float, size: tuple[int, int]) -> Array:
    width, height = (int(n * density / px_per_mm) + 1 for n in scene.box.size)
    view = scene.view(rotation(0, scale=px_per_mm / density), Box(0, 0, width, height), px_per_mm)
    band = _band(view[..., 0])
    # Or the CAD would shrink on to the busiest corner.
    band /= np.sqrt(blurred(band * band, 12) + 0.3 * np.mean(band * band) + 1e-9)
    return cv2.dft(np.pad(band, ((0, size[1] - height), (0, size[0] - width))))
