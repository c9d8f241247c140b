"""Moves a pose until the parts sit on their likenesses, and says how alike they then are."""

from dataclasses import dataclass

import cv2
import numpy as np

from aoi_core.geometry import Array, Box, Transform, apply, rotation, translation
from aoi_core.images import blurred
from aoi_recipe.cad.files import Face
from aoi_recipe.cad.scene import Scene, scale_at
from aoi_recipe.cad.search import either_way, extent
from aoi_recipe.cad.sites import Site, centres_of

REACH_PX = 6

_MARGIN_MM, _MARGIN_PX = 0.35, 3
_STEPS = np.arange(-REACH_PX, REACH_PX + 1.0)
_OFFSETS = np.stack(np.meshgrid(_STEPS, _STEPS), axis=2).reshape(-1, 2)
# Shift, turn and scale are free; stretch, shear and perspective are expected to be small.
_STIFFNESS = np.array([0, 0, 0, 0, 1, 1, 1, 1]) / 0.04**2


@dataclass(frozen=True)
class Fit:
    scene_from_cad: Transform
    likeness: Array
    """Each part's correlation with the scene."""


class Matcher:
    """Compares at one resolution, on the CAD's own axes."""

    def __init__(
        self, scene: Scene, face: Face, density: float, *, most: int, settled: bool
    ) -> None:
        self._scene, self._density = scene, density
        self._centre, self._radius_mm = extent(face)
        self._view_from_cad = rotation(0, scale=density) @ translation(*-self._centre)
        known = [site for site in face.sites if site.footprint]
        asked = [known[i] for i in np.random.default_rng(0).permutation(len(known))[:most]]
        self._windows = [self._window(site) for site in asked]
        everywhere = [self._window(site).corners for site in face.sites]
        self._box = Box.around(np.concatenate(everywhere)).grown(REACH_PX)
        ways = either_way(face.sites)[: 1 if settled else 2]
        drawn = [
            scene.expected(way, face.bare_pads, self._view_from_cad, self._box) for way in ways
        ]
        self._model = blurred(np.mean(drawn, axis=0), 0.8)
        self._points = apply(self._view_from_cad, centres_of(asked))

    def _window(self, site: Site) -> Box:
        x, y = np.add(site.footprint.reach_mm if site.footprint else (0, 0), _MARGIN_MM)
        corners = site.corners([(-x, -y, x, y), (-y, -x, y, x)][: 1 + self._may_turn(site)])
        return Box.around(apply(self._view_from_cad, corners.reshape(-1, 2))).grown(_MARGIN_PX)

    @staticmethod
    def _may_turn(site: Site) -> bool:
        return not site.surveyed and site.footprint is not None and len(site.footprint.pads) != 2

    def view(self, scene_from_cad: Transform) -> Array:
        scene_from_view = scene_from_cad @ np.linalg.inv(self._view_from_cad)
        scale = scale_at(scene_from_cad, self._centre)
        return blurred(self._scene.view(scene_from_view, self._box, scale), 0.6)

    def agreement(self, view: Array, site: Site) -> float:
        """Of one part alone, in a window that does not change when it is turned."""
        reach = max(site.footprint.reach_mm if site.footprint else [0]) + _MARGIN_MM
        centre = apply(self._view_from_cad, site.centre)
        window = (
            Box.around([centre]).grown(int(reach * self._density)).intersection(self._box.grown(-2))
        )
        model = blurred(self._scene.expected([site], [], self._view_from_cad, window), 0.8)
        return float(_correlation(view[window.grown(2).within(self._box).slices], model).max())

    def refined(self, scene_from_cad: Transform) -> Fit:
        view = self.view(scene_from_cad)
        maps = np.array(
            [
                _correlation(
                    view[window.grown(REACH_PX).within(self._box).slices],
                    self._model[window.within(self._box).slices],
                )
                for window in self._windows
            ]
        )
        cad_points = apply(np.linalg.inv(self._view_from_cad), self._points)
        seen = apply(scene_from_cad, cad_points)
        maps[((seen < 0) | (seen > self._scene.box.size)).any(axis=1)] = 0
        shift = self._best_warp(maps)
        moves = apply(shift, self._points) - self._points
        nearness = _nearness(moves, 0.5)
        likeness = (nearness * maps.reshape(len(maps), -1)).sum(axis=1) / (
            nearness.sum(axis=1) + 1e-3
        )
        correction = np.linalg.inv(self._view_from_cad) @ shift @ self._view_from_cad
        return Fit(scene_from_cad @ correction, likeness)

    def _best_warp(self, maps: Array) -> Transform:
        """Each part pulls towards the peaks near where the last round put it."""
        radius = self._radius_mm * self._density
        x, y = (self._points / radius).T
        one, zero = np.ones_like(x), np.zeros_like(x)
        basis = np.stack(
            [
                np.stack([one, zero, x, -y, x, y, x * x, x * y], axis=1),
                np.stack([zero, one, y, x, -y, x, x * y, y * y], axis=1),
            ],
            axis=1,
        )
        flat = maps.reshape(len(maps), -1)
        appeal = np.exp(10 * (flat - flat.max(axis=1, keepdims=True))) * np.maximum(flat, 0) ** 2
        # Neighbours share their shadows and parallax, so a cluster counts for less than its parts.
        apart = np.hypot(x - x[:, None], y - y[:, None])
        shares = 1 / np.exp(-((apart / 0.25) ** 2)).sum(axis=1)
        terms = np.zeros(8)
        for sigma in (4, 3, 2.5, 2, 1.5, 1.5, 1.5, 1.5):
            moves = basis @ terms
            pull = appeal * _nearness(moves, sigma)
            total = pull.sum(axis=1) + 1e-9
            targets = pull @ _OFFSETS / total[:, None]
            weights = shares * total / (total + 0.1 * appeal.sum(axis=1) + 0.05)
            normal = np.einsum("n,nai,naj->ij", weights, basis, basis)
            normal += np.diag(_STIFFNESS / radius**2 + 1e-3)
            terms = np.linalg.solve(normal, np.einsum("n,nai,na->i", weights, basis, targets))
        dx, dy = terms[:2]
        grow, turn, stretch, shear, px, py = terms[2:] / radius
        return np.array(
            [
                [1 + grow + stretch, shear - turn, dx],
                [shear + turn, 1 + grow - stretch, dy],
                [-px / radius, -py / radius, 1],
            ]
        )


def _nearness(moves: Array, sigma_px: float) -> Array:
    """Per part, a bell over the offsets, round its move."""
    across, down = np.exp(-((_STEPS - moves.T[..., None]) ** 2) / (2 * sigma_px**2))
    return (down[:, :, None] * across[:, None]).reshape(len(moves), -1)


def _correlation(view: Array, model: Array) -> Array:
    """Normalised, except that a featureless view is like nothing."""
    match = cv2.matchTemplate(view, model, cv2.TM_CCOEFF_NORMED)
    return match * min(float(np.hypot(*cv2.meanStdDev(view)[1].ravel())) / 0.08, 1) * model.any()
