"""Checks the taught board against what the CAD data says is fitted."""

from collections.abc import Iterator, Sequence

import numpy as np

from aoi_core.correlation import likeness
from aoi_core.geometry import Array
from aoi_inspection.parts.cad.body import body_half, edges_of
from aoi_inspection.parts.cad.pose import cut, find_pose, half_of, middle
from aoi_recipe.parts.known import KnownPart

_PEERS, _UNLIKE, _ALIKE, _TOP = 6, 0.55, 0.85, 0.75


def presence_doubts(parts: Sequence[KnownPart], board: Array) -> Iterator[str]:
    """Only other parts of the same package can tell what a fitted one looks like."""
    absent, present = list[str](), list[str]()
    for known in parts:
        part, half = known.part, body_half(known.part)
        peers = [
            middle(other.looks[0], half)
            for other in parts
            if other.looks and other is not known and other.part.package == part.package
            if body_half(other.part) == half
        ][:_PEERS]
        if len(peers) < 3:
            continue
        if known.looks:
            own = middle(known.looks[0], half)
        else:
            pose = find_pose(board, part.board_from_part, peers, reach_px=known.reach_px)
            own = cut(board, part.board_from_part @ pose.part_from_body, half)
        edges, theirs = edges_of(own), [edges_of(peer) for peer in peers]
        alike = np.median([likeness(edges, each) for each in theirs])
        if part.fitted and alike < _UNLIKE and _likeness_at_rim(edges, theirs) < _UNLIKE:
            absent.append(part.name)
        elif not part.fitted and alike > _ALIKE:
            present.append(part.name)
    for names, seems in (
        (absent, "absent or unlike their package"),
        (present, "fitted against the BOM"),
    ):
        if names:
            listed = ", ".join(names[:12]) + " ..." * (len(names) > 12)
            yield f"These parts seem {seems}, and are learned as they are: {listed}"


def _likeness_at_rim(edges: Array, others: Sequence[Array]) -> float:
    """Parts of one package differ in their print."""
    rim = np.ones(edges.shape, bool)
    x, y = half_of(rim)
    middle(rim, (round(_TOP * x), round(_TOP * y)))[:] = False
    return float(np.median([likeness(edges[rim], other[rim]) for other in others]))
