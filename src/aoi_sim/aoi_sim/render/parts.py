"""Paints one soldered part, good or with a placement or solder defect."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from aoi_core.geometry import Array, Transform, rotation, translation
from aoi_core.images import blurred
from aoi_sim.render import dome
from aoi_sim.render.canvas import Axes, Canvas
from aoi_sim.render.design import Colour, Placement
from aoi_sim.render.layout import random_value
from aoi_sim.render.packages import Package, Terminal

PART_DEFECTS = (
    "missing",
    "shifted",
    "tombstone",
    "side_standing",
    "pseudo_solder",
    "insufficient_solder",
    "bridge",
    "reversed",
    "wrong_part",
)
_CERAMICS = ((128, 76, 44), (112, 84, 62), (146, 104, 58), (118, 96, 92))
_EPOXY = (30, 24, 26)


def can_have(package: Package, defect: str) -> bool:
    if defect in ("tombstone", "side_standing"):
        return package.family == "resistor" or (package.is_chip and defect == "tombstone")
    if defect == "bridge":
        return len(package.terminals) > 3
    if defect == "reversed":
        return package.family not in ("resistor", "capacitor")
    return True


@dataclass(frozen=True)
class Process:
    """How much good boards vary."""

    play: float | None = None
    """Parts lie anywhere up to this share of their `slip_width` off; by default within 50 µm."""
    roughness: float = 1.0
    """Scales the grain of solder and the spread of its volume."""
    on_bench: bool = False
    """Under a white lamp and not the rings, so that each part glints in its own way."""
    either_way: float = 0.0
    """The share of resistors that lie turned round, with their marking upside down."""
    white_light: bool = False
    """Bare pads too are white, and not red as under the rings."""
    dirt: float = 0.0
    """How much flux and lint there is; 1 is a usual no-clean process."""
    tall_parts: int = 0
    """So many through-hole parts stand on the board, over whatever was there."""


def slip_width(package: Package) -> float:
    """What a shift is a share of: a chip's width, or a lead's but at least 0.4 mm."""
    return max(package.terminals[0].width, 0.4)


@dataclass(frozen=True)
class Mounting:
    """How a part came out of the oven."""

    footprint_from_body: Transform
    value: str
    body_colour: Colour
    volumes: tuple[float, ...]
    """Solder per terminal, 1 being nominal."""
    texture_seed: int
    roughness: float
    response: ArrayLike
    """How its metal looks, by slope."""
    defect: str | None = None
    terminal: int = 0
    """The joint that a solder defect is at, or the end that a tombstone stands on."""


def normal_mounting(placement: Placement, process: Process, rng: np.random.Generator) -> Mounting:
    package = placement.package
    if process.play is None:
        offset_mm = np.clip(rng.normal(0, 0.02, 2), -0.05, 0.05)
    else:
        offset_mm = rng.uniform(-1, 1, 2) * process.play * slip_width(package)
    angle = np.clip(rng.normal(0, 1), -2.5, 2.5) * min(1.0, 1.2 / package.length)
    if package.family == "resistor" and process.either_way and rng.random() < process.either_way:
        angle += 180
    surplus = 0.08 * np.sqrt(process.roughness)
    colour: tuple[float, ...] = _EPOXY
    if package.family == "capacitor":
        colour = _CERAMICS[zlib.crc32(placement.value.encode()) % len(_CERAMICS)]
    elif package.family == "led":
        colour = (186, 172, 140)
    return Mounting(
        footprint_from_body=translation(*offset_mm) @ rotation(angle),
        value=placement.value,
        body_colour=tuple(np.array(colour) * rng.uniform(0.93, 1.07)),
        volumes=tuple(1 + surplus * np.clip(rng.normal(0, 1, len(package.terminals)), -2.5, 2.5)),
        texture_seed=int(rng.integers(2**31)),
        roughness=process.roughness,
        response=dome.glints(rng) if process.on_bench else dome.RINGS,
    )


def spoiled(
    mounting: Mounting, package: Package, defect: str, rng: np.random.Generator
) -> Mounting:
    """The same mounting with a defect."""
    terminals = package.terminals
    joints = list(range(len(terminals)))
    if defect == "bridge":
        joints = [i for i in joints[:-1] if terminals[i].outward == terminals[i + 1].outward]
    mounting = replace(mounting, defect=defect, terminal=int(rng.choice(joints)))
    pose = mounting.footprint_from_body
    if defect == "shifted":
        # From half a terminal's width off its pad, sideways.
        slip = slip_width(package) * rng.uniform(0.5, 0.8) * rng.choice([-1, 1])
        ox, oy = terminals[0].outward
        pose = translation(-oy * slip, ox * slip) @ rotation(rng.normal(0, 7 / package.length))
    elif defect == "reversed":
        pose = pose @ rotation(180)
    elif defect == "wrong_part":
        return _another_part(mounting, package, rng)
    return replace(mounting, footprint_from_body=pose)


def _another_part(mounting: Mounting, package: Package, rng: np.random.Generator) -> Mounting:
    """A part that differs in a way that shows: its marking if it has one, else its body."""
    if package.family in ("capacitor", "led"):
        return replace(mounting, body_colour=_EPOXY)
    if package.is_chip and package.length < 1.5:
        return replace(mounting, body_colour=_CERAMICS[rng.integers(len(_CERAMICS))])
    value = mounting.value
    while sum(a != b for a, b in zip(value, mounting.value, strict=False)) < 2:
        value = random_value(package, rng)
    return replace(mounting, value=value)


def paint_part(patch: Canvas, placement: Placement, mounting: Mounting) -> None:
    package = placement.package
    footprint = patch.axes(placement.board_from_part)
    body = patch.axes(placement.board_from_part @ mounting.footprint_from_body)
    rng = np.random.default_rng(mounting.texture_seed)
    texture = dome.grain(rng, body.u.shape, 0.03 / patch.mm_per_px)
    if mounting.roughness > 1:
        coarse = dome.grain(rng, body.u.shape, 0.1 / patch.mm_per_px)
        texture += 0.5 * (mounting.roughness - 1) * coarse
    _paint_solder(patch, footprint, package, mounting, texture)
    if mounting.defect == "missing":
        return
    if mounting.defect == "tombstone":
        _paint_tombstone(patch, body, package, mounting, texture)
        return
    if mounting.defect == "side_standing":
        thin = tuple(replace(end, width=package.height) for end in package.terminals)
        package = replace(package, width=package.height, height=package.width, terminals=thin)
        mounting = replace(mounting, body_colour=(176, 170, 160), value="")
    if not package.is_chip:
        _paint_leads(patch, body, package, mounting, texture)
    _paint_body(patch, body, package, mounting, texture)
    if package.is_chip:
        _paint_end_caps(patch, body, package, mounting, texture)


def _paint_solder(
    patch: Canvas, footprint: Axes, package: Package, mounting: Mounting, texture: Array
) -> None:
    coverage, height = np.zeros_like(texture), np.zeros_like(texture)
    for index, terminal in enumerate(package.terminals):
        axes = footprint.facing(terminal.outward, terminal.along)
        half = terminal.pad_width / 2
        near, axes = axes.near(terminal.pad_inner, terminal.pad_outer, half)
        distance = axes.rect_distance(terminal.pad_inner, terminal.pad_outer, -half, half, 0.06)
        pad = axes.inside(distance)
        surface = _joint_height(axes, np.maximum(-distance, 0), terminal, mounting, index)
        coverage[near] = np.maximum(coverage[near], pad)
        height[near] = np.maximum(height[near], surface * (pad > 0))
    if mounting.defect == "bridge":
        first, second = package.terminals[mounting.terminal : mounting.terminal + 2]
        axes = footprint.facing(first.outward, first.along)
        reach = (first.toe + first.pad_outer) / 2
        distance = axes.rect_distance(
            reach - 0.2, reach + 0.15, -0.05, second.along - first.along + 0.05, 0.12
        )
        coverage = np.maximum(coverage, axes.inside(distance))
        height = np.maximum(height, 0.35 * np.sqrt(np.maximum(-distance, 0)))
    slope = dome.slope_deg(blurred(height, 0.5), patch.mm_per_px)
    colour = dome.metal(np.abs(slope + 2.6 * texture), mounting.response)
    patch.paint(coverage, colour * (1 + 0.08 * texture)[..., None], height)


def _joint_height(
    axes: Axes, depth_mm: Array, terminal: Terminal, mounting: Mounting, index: int
) -> Array:
    """The solder's surface over one pad; `depth_mm` is the distance in from the pad's edge."""
    defect, at_fault = mounting.defect, index == mounting.terminal
    volume = mounting.volumes[index]
    unwetted = defect == "missing" or (defect == "pseudo_solder" and at_fault)
    if unwetted or (defect == "tombstone" and not at_fault):
        # With nothing to climb, the solder draws itself into a cushion.
        half_length = (terminal.pad_outer - terminal.pad_inner) / 2
        across = np.clip(1 - (2 * axes.v / terminal.pad_width) ** 2, 0, 1)
        along = np.clip(1 - ((axes.u - terminal.pad_inner) / half_length - 1) ** 2, 0, 1)
        return 0.17 * volume * min(terminal.pad_width, 2 * half_length) * across * along
    if defect == "insufficient_solder" and at_fault:
        volume *= 0.12
    run = terminal.pad_outer - terminal.toe
    rise = np.clip((terminal.pad_outer - axes.u) / run, 0, 1.2)
    fillet = volume * run * (0.5 * rise + 0.2 * rise**2)
    return np.minimum(fillet, 1.1 * volume * depth_mm + 0.6 * fillet)


def _paint_leads(
    patch: Canvas, body: Axes, package: Package, mounting: Mounting, texture: Array
) -> None:
    coverage, slope = np.zeros_like(texture), np.zeros_like(texture)
    for index, terminal in enumerate(package.terminals):
        axes = body.facing(terminal.outward, terminal.along)
        half = terminal.width / 2
        near, axes = axes.near(terminal.heel - 0.05, terminal.toe, half)
        lead = axes.rect(terminal.heel - 0.05, terminal.toe, -half, half)
        share = (axes.u - terminal.heel) / (terminal.toe - terminal.heel)
        lifted = mounting.defect == "pseudo_solder" and index == mounting.terminal
        foot = 17 if lifted else 5
        # Shoulder, bend and foot.
        profile = np.interp(share, (0.18, 0.3, 0.5, 0.6, 0.92, 1), (8, 60, 55, foot, foot, 22))
        coverage[near] = np.maximum(coverage[near], lead)
        # NumPy's power is far slower on negative numbers.
        rounding = 9 * np.square(np.square(axes.v / half))
        slope[near] = np.where(lead > 0, profile + rounding, slope[near])
    colour = dome.metal(slope + 2 * texture, mounting.response)
    patch.paint(coverage, colour, package.terminals[0].thickness)


def _paint_body(
    patch: Canvas, body: Axes, package: Package, mounting: Mounting, texture: Array
) -> None:
    x, y = package.length / 2, package.width / 2
    distance = body.rect_distance(-x, x, -y, y, 0.05)
    shadow = np.exp(-np.maximum(distance, 0) / (0.06 * package.height)) * 0.45
    patch.paint(shadow, (0, 0, 0))
    rounding = 1 - 0.35 * np.exp(np.minimum(distance, 0) / 0.05)
    shade = (rounding * (1 + 0.04 * texture))[..., None]
    patch.paint(body.inside(distance), shade * np.array(mounting.body_colour), package.height)
    if package.family == "resistor" and package.length > 1.5 and mounting.value:
        marking = body.text(mounting.value, 0, 0, package.length * 0.26)
        patch.paint(marking, (172, 150, 138))
    elif package.family == "led":
        patch.paint(body.disc(0.1 * x, 0, 0.55 * y), (214, 188, 70))
        patch.paint(body.rect(-0.56 * x, -0.32 * x, -y, y), (18, 110, 56))
    elif not package.is_chip:
        size = min(0.85, package.length / (len(mounting.value) + 1.6), package.width * 0.55)
        patch.paint(body.text(mounting.value, 0, 0, size), (128, 108, 98))
        if package.width > 2:
            patch.paint(body.disc(-x + 0.55, y - 0.55, 0.24), (116, 92, 84))


def _paint_end_caps(
    patch: Canvas, body: Axes, package: Package, mounting: Mounting, texture: Array
) -> None:
    for terminal in package.terminals:
        axes = body.facing(terminal.outward, 0)
        half = terminal.width / 2
        distance = axes.rect_distance(terminal.heel, terminal.toe, -half, half, 0.06)
        patch.paint(axes.inside(distance), _plating(distance, mounting, texture), package.height)


def _paint_tombstone(
    patch: Canvas, body: Axes, package: Package, mounting: Mounting, texture: Array
) -> None:
    terminal = package.terminals[mounting.terminal]
    axes, half = body.facing(terminal.outward, 0), package.width / 2
    distance = axes.rect_distance(terminal.toe - package.height, terminal.toe, -half, half, 0.06)
    patch.paint(np.exp(-np.maximum(distance, 0) / 0.12) * 0.55, (0, 0, 0))
    patch.paint(axes.inside(distance), _plating(distance, mounting, texture), package.length)


def _plating(distance_mm: Array, mounting: Mounting, texture: Array) -> Array:
    """Matt tin: flat in the middle, rolling off at the edges."""
    slope = np.abs(5 + 2.6 * texture) + 24 * np.exp(np.minimum(distance_mm, 0) / 0.03)
    return 0.86 * dome.metal(slope, mounting.response) + np.array((14, 26, 34), np.float32)
