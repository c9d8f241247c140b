"""Says what is wrong with a part. It names what was found, and never clears it."""

import cv2
import numpy as np

from aoi_core.correlation import likeness
from aoi_core.geometry import Array, Transform, apply, rotation
from aoi_core.images import blurred
from aoi_core.results import UNNAMED
from aoi_recipe.part import Part
from aoi_recipe.parts.known import CLEARLY_BETTER, KnownPart, body_half
from aoi_recipe.parts.pose import Pose, best_turn, cut, half_of, middle

OF_THE_BODY = ("missing", "reversed", "wrong_part", "rotated", "shifted", "not_to_be_fitted")
"""These explain whatever else differs at the part. The first outranks the rest."""
FAULTS = (*OF_THE_BODY, "marking", "bridge", "fillet", UNNAMED)
_SAME_SHAPE, _SAME_PART = 0.72, 0.8
_ONLY_ITS_PRINT = 15
"""Another marking on a plain body leaves a smaller misfit than this."""


def pose_evidence(known: KnownPart, pose: Pose) -> float:
    """1 is at the tolerance."""
    upright, turned = min(pose.misfits[::2]), min(pose.misfits[1::2])
    return max(
        float(np.abs(pose.offset_px).max()) / known.max_offset_px,
        abs(pose.rotation_deg) / known.max_rotation_deg,
        CLEARLY_BETTER * upright / max(turned, 1) if known.part.polarised and pose.look % 2 else 0,
    )


def diagnose(
    known: KnownPart, pose: Pose, image: Array, image_from_board: Transform, points: Array
) -> tuple[list[str], Pose]:
    """`points` are its defective golden pixels. Also returns the pose, should a better be found."""
    part, image_from_part = known.part, image_from_board @ known.part.board_from_part
    body = middle(known.both_ways[pose.look], body_half(part))

    def resemblance(candidate: Pose) -> tuple[float, float]:
        seen = cut(image, image_from_part @ candidate.part_from_body, body_half(part))
        return likeness(_colours(seen), _colours(body)), likeness(edges_of(seen), edges_of(body))

    colours, edges = resemblance(pose)
    if colours < _SAME_PART:
        turned = best_turn(image, image_from_part, body, reach_px=round(1.5 * known.reach_px))
        if turned.misfits[0] < 0.6 * min(pose.misfits) and resemblance(turned)[0] >= _SAME_PART:
            pose = Pose(turned.part_from_body, pose.look, pose.misfits)
            colours, edges = resemblance(pose)
            if not part.polarised and abs(pose.rotation_deg) > 90:
                pose = Pose(pose.part_from_body @ rotation(180), pose.look ^ 1, pose.misfits)
    is_shifted = np.abs(pose.offset_px).max() >= known.max_offset_px
    is_rotated = abs(pose.rotation_deg) >= known.max_rotation_deg
    # Off its place, a part's edges lie on other things, and only its colours can tell.
    is_gone = (
        colours < _SAME_PART if is_shifted or is_rotated else edges < _SAME_SHAPE and colours < 0.9
    )
    if is_gone and min(pose.misfits) > _ONLY_ITS_PRINT:
        return ["missing"], pose
    if part.polarised and pose.look % 2:
        return ["reversed"], pose
    if is_shifted or is_rotated:
        return ["rotated"] * bool(is_rotated) + ["shifted"] * bool(is_shifted), pose
    on_part = apply(np.linalg.inv(part.board_from_part), points)
    from_middle = np.abs(apply(np.linalg.inv(pose.part_from_body), on_part))
    on_body = (from_middle / part.size_px).max(axis=1) < 0.5
    if colours < _SAME_PART and on_body.sum() > 0.3 * np.prod(part.size_px):
        return ["wrong_part"], pose
    return _local_faults(part, on_part, on_body), pose


def _colours(picture: Array) -> Array:
    """Of the inside, since a package's size is known only roughly."""
    x, y = (round(0.88 * side) for side in half_of(picture))
    soft = middle(blurred(picture.astype(np.float32), 1.0), (x, y))
    return soft - soft.mean()


def edges_of(picture: Array) -> Array:
    soft = blurred(picture.astype(np.float32), 1.0)
    slopes = (cv2.Sobel(soft, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    edges = np.sqrt(sum(np.square(slope).sum(axis=2) for slope in slopes))
    return edges - edges.mean()


def _local_faults(part: Part, points: Array, on_body: Array) -> list[str]:
    shares = {"marking": on_body.mean()}
    if part.pads:
        pads = np.array(part.pads)
        points = points[~on_body][:: len(points) // 2000 + 1]
        beyond = np.maximum(
            np.maximum(pads[:, :2] - points[:, None], points[:, None] - pads[:, 2:]), 0
        )
        distances = np.sort(np.linalg.norm(beyond, axis=2), axis=1)
        narrowest = (pads[:, 2:] - pads[:, :2]).min()
        on_pad = distances[:, 0] < 1.5
        between = ~on_pad & (distances[:, :2].sum(axis=1) < 2.6 * narrowest) & (len(pads) > 2)
        # Whatever is on a pad spills a little over its edge, but a bridge reaches the middle.
        spans = len(pads) > 2 and (between & (distances[:, 1] < distances[:, 0] + 2)).sum() >= 3
        outside = 1 - on_body.mean()
        shares["bridge" if spans else "fillet"] = (
            outside * (on_pad | between).sum() / max(len(points), 1)
        )
    return [fault for fault, share in shares.items() if share > 0.3] or [UNNAMED]
