"""Brings Gerber pads onto the placement file's axes, and gives each to its part."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from aoi_core.geometry import Array, Transform, affine, apply, translation
from aoi_recipe.cad.footprints import Footprint
from aoi_recipe.cad.sites import Site, centres_of, oriented
from aoi_recipe.part import Rectangle

_SAME_MM = 0.1
_MIN_SUPPORT = 0.4
_LARGEST_PART_MM = 22


def _middles(pads: Sequence[Array]) -> Array:
    return np.array([(pad.min(axis=0) + pad.max(axis=0)) / 2 for pad in pads])


def register(pads: Sequence[Array], sites: Sequence[Site]) -> Transform | None:
    """From the Gerber's axes to the placement file's, which may have another origin or -X.

    Most parts lie midway between two of their pads.
    """
    middles, centres = _middles(pads), centres_of(sites)
    if len(middles) < 2:
        return None
    tree = KDTree(middles)
    near = tree.query(middles, min(5, len(middles)))[1][:, 1:]
    pairs = np.unique(np.sort([(i, j) for i, row in enumerate(near) for j in row]), axis=0)
    midpoints = middles[pairs].mean(axis=1)
    best, found = _MIN_SUPPORT, None
    for mirror in (1, -1):
        flipped = centres * (mirror, 1)
        offsets = (midpoints - flipped[:: len(flipped) // 60 + 1, None]).reshape(-1, 2)
        cells = np.round(offsets / _SAME_MM) @ (1, 1j)
        values, counts = np.unique(cells, return_counts=True)
        for cell in [None, *values[np.argsort(-counts)[:12]]]:
            offset = np.zeros(2) if cell is None else np.median(offsets[cells == cell], axis=0)
            at = flipped + offset
            own = middles[tree.query(at, min(4, len(middles)))[1]]
            gaps, twins = tree.query(2 * at[:, None] - own)
            paired = (gaps < 2 * _SAME_MM) & (np.abs(own - at[:, None]).max(axis=2) > _SAME_MM)
            if (support := paired.any(axis=1).mean()) > best:
                offset += np.median(((own + middles[twins]) / 2 - at[:, None])[paired], axis=0)
                best, found = support, affine([[mirror, 0], [0, 1]]) @ translation(*-offset)
    return found


def with_pads(sites: Sequence[Site], pads: Sequence[Array]) -> tuple[list[Site], list[Array]]:
    """The sites with their own pads, and the pads that belong to none."""
    middles = _middles(pads)
    tree = KDTree(middles)

    def expected(site: Site) -> tuple[Array, Array]:
        """For each default pad, how well a real one lies on it, and which."""
        defaults = site.footprint.pads if site.footprint else ()
        if not defaults:
            return np.zeros(1), np.zeros(1, int)
        gaps, nearest = tree.query(site.corners(defaults).mean(axis=1))
        left, top, right, bottom = defaults[0]
        return np.clip(1 - gaps / (0.25 + max(right - left, bottom - top) / 2), 0, 1), nearest

    placed = oriented(sites, lambda site: float(expected(site)[0].mean()))
    free = np.ones(len(pads), bool)
    for i, site in enumerate(placed):
        closeness, nearest = expected(site)
        if site.footprint and (closeness > 0).mean() > 0.8:
            own = np.unique(nearest[closeness > 0])
            shape = replace(site.footprint, pads=_rectangles(site, [pads[j] for j in own]))
            placed[i], free[own] = replace(site, footprint=shape, surveyed=True), False
    centres = centres_of(sites)
    for i, site in enumerate(placed):
        if site.surveyed:
            continue
        reach = max(site.footprint.reach_mm) + 1 if site.footprint else _LARGEST_PART_MM
        near = np.array(tree.query_ball_point(site.centre, reach * 1.42), int)
        foreign = np.concatenate([np.delete(centres, i, axis=0), middles[near[~free[near]]]])
        near = near[free[near]]
        own = near[_around(site, middles[near], foreign, reach)]
        if len(own) > 1:
            rectangles = _rectangles(site, [pads[j] for j in own])
            shape = _body_for(site.footprint, rectangles)
            placed[i], free[own] = replace(site, footprint=shape, surveyed=True), False
    return _typical(placed, sites), [pad for pad, loose in zip(pads, free, strict=True) if loose]


def _typical(placed: list[Site], named: Sequence[Site]) -> list[Site]:
    """Parts of one unknown package take its middling footprint: one may have a neighbour's pads."""
    found = defaultdict(list)
    for site, before in zip(placed, named, strict=True):
        if site.footprint and site.placement.package and not before.footprint:
            found[site.placement.package].append(site.footprint)
    for shapes in found.values():
        shapes.sort(key=lambda shape: math.prod(shape.size_mm))
    return [
        replace(site, footprint=shapes[len(shapes) // 2], surveyed=True)
        if len(shapes := found[site.placement.package]) > 2
        else site
        for site in placed
    ]


def _rectangles(site: Site, pads: Sequence[Array]) -> tuple[Rectangle, ...]:
    part_from_cad = np.linalg.inv(site.cad_from_part)
    points = (apply(part_from_cad, pad) for pad in pads)
    return tuple(tuple(np.r_[p.min(axis=0), p.max(axis=0)].tolist()) for p in points)


def _around(site: Site, middles: Array, foreign: Array, reach_mm: float) -> list[int]:
    """The pads that have a twin across one of the part's axes, out to the first other part."""
    if not len(middles):
        return []
    part_from_cad = np.linalg.inv(site.cad_from_part)
    points, others = apply(part_from_cad, middles), np.abs(apply(part_from_cad, foreign))
    tree, offsets = KDTree(points), np.abs(points)
    twinned = offsets.max(axis=1) < _SAME_MM
    for axis, flip in enumerate([(-1, 1), (1, -1)]):
        twinned |= (tree.query(points * flip)[0] < _SAME_MM) & (offsets[:, axis] > _SAME_MM)
    own, extent = list[int](), np.zeros(2)
    for i in np.argsort(np.hypot(*points.T)):
        grown = np.maximum(extent, offsets[i])
        adjoins = not own or grown.max() < max(1.7 * extent.max(), extent.max() + 2.6)
        clear = not (others < grown + 0.2).all(axis=1).any()
        regular = twinned[(offsets <= grown + _SAME_MM).all(axis=1)].mean() > 0.6
        if twinned[i] and adjoins and clear and regular and grown.max() < reach_mm:
            own.append(int(i))
            extent = grown
    return own


def _body_for(named: Footprint | None, pads: tuple[Rectangle, ...]) -> Footprint:
    outer = 2 * np.abs(np.reshape(pads, (-1, 2))).max(axis=0)
    if named:
        crosswise = (outer[0] - outer[1]) * (named.size_mm[0] - named.size_mm[1]) < -0.3
        return replace(named.turned(int(crosswise and not named.pads)), pads=pads)
    between = 2 * np.abs(np.reshape(pads, (-1, 2, 2)).mean(axis=1)).max(axis=0)
    width, height = np.maximum(between, 0.8 * outer).tolist()
    return Footprint((width, height), pads)
