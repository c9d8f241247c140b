"""The packages that the renderer knows. Lengths are millimetres, from the part's centre."""

from dataclasses import dataclass
from typing import Literal

Family = Literal["resistor", "capacitor", "led", "gullwing", "qfn"]


@dataclass(frozen=True)
class Terminal:
    """A lead or end cap, and the pad under it. Reaches are measured along `outward`."""

    outward: tuple[int, int]
    along: float
    """Sideways position, a quarter turn from `outward`."""
    width: float
    heel: float
    toe: float
    pad_width: float
    pad_inner: float
    pad_outer: float
    thickness: float

    def point(self, reach: float) -> tuple[float, float]:
        ox, oy = self.outward
        return reach * ox - self.along * oy, reach * oy + self.along * ox


@dataclass(frozen=True)
class Package:
    name: str
    family: Family
    length: float
    width: float
    height: float
    terminals: tuple[Terminal, ...]

    @property
    def is_chip(self) -> bool:
        return len(self.terminals) == 2

    @property
    def courtyard(self) -> tuple[float, float]:
        """Half the size of body and pads together."""
        half = [self.length / 2, self.width / 2]
        for terminal in self.terminals:
            axis = 0 if terminal.outward[0] else 1
            half[axis] = max(half[axis], terminal.pad_outer)
            half[1 - axis] = max(half[1 - axis], abs(terminal.along) + terminal.pad_width / 2)
        return half[0], half[1]


def _chip(name: str, family: Family, length: float, width: float, height: float) -> Package:
    toe, cap, fillet = length / 2, 0.1 + 0.14 * length, 0.24 + 0.13 * length
    terminals = tuple(
        Terminal((side, 0), 0, width, toe - cap, toe, width + 0.12, toe - cap, toe + fillet, height)
        for side in (-1, 1)
    )
    return Package(name, family, length, width, height, terminals)


def _row(
    outward: tuple[int, int], count: int, pitch: float, width: float, heel: float, toe: float
) -> tuple[Terminal, ...]:
    return tuple(
        Terminal(
            outward,
            (i - (count - 1) / 2) * pitch,
            width,
            heel,
            toe,
            width * 1.35,
            heel + (toe - heel) * 0.25,
            toe + 0.42,
            0.22,
        )
        for i in range(count)
    )


def _soic(name: str, pins: int, pitch: float) -> Package:
    rows = [_row((0, side), pins // 2, pitch, pitch * 0.38, 1.95, 3.0) for side in (1, -1)]
    return Package(name, "gullwing", pins // 2 * pitch + 0.1, 3.9, 1.5, rows[0] + rows[1])


def _qfn(pins: int, side: float) -> Package:
    edges = ((0, 1), (1, 0), (0, -1), (-1, 0))
    rows = [_row(edge, pins // 4, 0.5, 0.21, side / 2 - 0.2, side / 2 + 0.03) for edge in edges]
    return Package(f"QFN-{pins}", "qfn", side, side, 0.9, sum(rows, ()))


_SOT23_LEADS = _row((0, 1), 2, 1.9, 0.42, 0.65, 1.25) + _row((0, -1), 1, 0, 0.42, 0.65, 1.25)
_CHIP_SIZES = {"0402": (1.0, 0.5), "0603": (1.6, 0.8), "0805": (2.0, 1.25), "1206": (3.2, 1.6)}

PACKAGES = {
    package.name: package
    for package in (
        *(_chip(f"R{n}", "resistor", x, y, 0.3 + y / 6) for n, (x, y) in _CHIP_SIZES.items()),
        *(_chip(f"C{n}", "capacitor", x, y, y * 0.85) for n, (x, y) in _CHIP_SIZES.items()),
        _chip("LED0603", "led", 1.6, 0.8, 0.6),
        _chip("LED0805", "led", 2.0, 1.25, 0.8),
        Package("SOT-23", "gullwing", 2.9, 1.3, 1.0, _SOT23_LEADS),
        _soic("SOIC-8", 8, 1.27),
        _soic("SOIC-14", 14, 1.27),
        _soic("SSOP-16", 16, 0.635),
        _qfn(16, 3.0),
        _qfn(32, 5.0),
    )
}
