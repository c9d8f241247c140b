"""Reads a board's CAD files together, without looking at any image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from aoi_core.errors import BadInput
from aoi_core.geometry import Array, apply
from aoi_recipe.cad.bom import BomItem, read_bom
from aoi_recipe.cad.footprints import USUAL_CHIPS, footprint, is_part, is_usually_a_chip
from aoi_recipe.cad.gerber import Artwork, read_gerbers
from aoi_recipe.cad.pads import register, with_pads
from aoi_recipe.cad.placement import Placement, Side, read_placements
from aoi_recipe.cad.sites import Site, centres_of

MAX_PARTS = 20_000


@dataclass(frozen=True)
class CadFiles:
    placements: Sequence[Path]
    bom: Path | None = None
    gerbers: Sequence[Path] = ()
    side: Side | None = None


@dataclass(frozen=True)
class Face:
    """One side of the board, on the placement file's axes."""

    side: Side
    sites: Sequence[Site]
    bare_pads: Sequence[Array] = ()
    outline: Array | None = None


@dataclass(frozen=True)
class Cad:
    source: str
    faces: tuple[Face, ...]
    """The sides that the image may show."""


def read_cad(files: CadFiles) -> Cad:
    source = _names(files.placements)
    if not files.placements:
        raise BadInput("a BOM, Gerbers or a side need a placement file; add --placement")
    # A part that two files both list is one part; a panel's repeats lie apart.
    placements = list(dict.fromkeys(p for path in files.placements for p in read_placements(path)))
    if files.bom:
        placements = _with_bom(placements, files.bom, source)
    parts = [p for p in placements if is_part(p.part, p.package)]
    sides = sorted({p.side for p in parts if files.side in (None, p.side)}, reverse=True)
    if not sides:
        where = f" on the {files.side} side; check --side" if parts else " to inspect"
        raise BadInput(f"{source}: it lists no parts{where}")
    if len(parts) > MAX_PARTS:
        raise BadInput(f"{source}: over the limit of {MAX_PARTS} parts")
    faces = [Face(side, _sites([p for p in parts if p.side == side])) for side in sides]
    if files.gerbers:
        artwork = read_gerbers(files.gerbers)
        matched = [_with_artwork(face, artwork) for face in faces]
        if not any(matched):
            raise BadInput(
                f"{_names(files.gerbers)}: no pads there match the {' or '.join(sides)} parts of "
                f"{source}; give the mask or paste layer of the same side and revision"
            )
        faces = [new or old for new, old in zip(matched, faces, strict=True)]
    return Cad(source, tuple(replace(face, sites=_with_guesses(face.sites)) for face in faces))


def _names(paths: Sequence[Path]) -> str:
    return ", ".join(map(str, paths))


def _with_bom(placements: list[Placement], path: Path, source: str) -> list[Placement]:
    listed = read_bom(path, known={p.part for p in placements})
    items = {name.upper(): item for name, item in listed.items()}
    if placements and not any(p.part.upper() in items for p in placements):
        raise BadInput(f"{path}: none of its designators is in {source}; is it another board's?")
    return [_as_listed(p, item) if (item := items.get(p.part.upper())) else p for p in placements]


def _as_listed(p: Placement, item: BomItem) -> Placement:
    tells_more = footprint(p.part, item.package) and not footprint(p.part, p.package)
    package = item.package if tells_more else p.package or item.package
    return replace(p, package=package, value=p.value or item.value, fitted=p.fitted and item.fitted)


def _sites(placements: Sequence[Placement]) -> list[Site]:
    """A panel's repeats become `R1`, `R1#2` and so on."""
    taken, seen, sites = {p.part for p in placements}, Counter[str](), []
    for p in placements:
        seen[p.part] += 1
        while seen[p.part] > 1 and f"{p.part}#{seen[p.part]}" in taken:
            seen[p.part] += 1
        name = p.part if seen[p.part] == 1 else f"{p.part}#{seen[p.part]}"
        sites.append(Site(replace(p, part=name), p.rotation_deg, footprint(p.part, p.package)))
    return sites


def _with_guesses(sites: Sequence[Site]) -> Sequence[Site]:
    """JLC's format names no packages. How closely the parts stand hints at the chips' size."""
    if len(sites) < 2 or np.mean([site.footprint is not None for site in sites]) >= 0.5:
        return sites
    centres = centres_of(sites)
    spacing_mm = np.percentile(KDTree(centres).query(centres, 2)[0][:, 1], 25)
    code = USUAL_CHIPS[np.searchsorted((0.95, 1.4, 3.2), spacing_mm)]
    return [
        replace(site, footprint=footprint(site.placement.part, code), guessed=True)
        if not site.footprint and is_usually_a_chip(site.placement.part)
        else site
        for site in sites
    ]


def _with_artwork(face: Face, artwork: Artwork) -> Face | None:
    pads, outline = artwork.pads[face.side], artwork.outline
    if not pads:
        # Without pads to match, only a shared origin can place the outline.
        centres = centres_of(face.sites)
        if (
            outline is None
            or np.mean(np.clip(centres, outline.min(0), outline.max(0)) != centres) > 0.03
        ):
            return None
        return replace(face, outline=outline)
    if (cad_from_gerber := register(pads, face.sites)) is None:
        return None
    sites, bare = with_pads(face.sites, [apply(cad_from_gerber, pad) for pad in pads])
    return Face(
        face.side, sites, bare, None if outline is None else apply(cad_from_gerber, outline)
    )
