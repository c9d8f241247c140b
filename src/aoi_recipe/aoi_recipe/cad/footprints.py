"""What a package's name and a designator tell of a part. Lengths are millimetres."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache

from aoi_recipe.part import Rectangle

Size = tuple[float, float]


@dataclass(frozen=True)
class Footprint:
    """Centred on the body. Two terminals lie along x, and two rows of leads along y."""

    size_mm: Size
    pads: tuple[Rectangle, ...] = ()
    dark: bool = True
    """Whether the body is black, as moulded packages and resistors are."""

    @property
    def reach_mm(self) -> Size:
        """Half the size of body and pads together."""
        x, y = (
            max(
                [self.size_mm[axis] / 2, *(abs(edge) for pad in self.pads for edge in pad[axis::2])]
            )
            for axis in (0, 1)
        )
        return x, y

    def turned(self, quarters: int) -> "Footprint":
        if quarters == 0:
            return self
        pads = tuple((-bottom, left, -top, right) for left, top, right, bottom in self.pads)
        return replace(self, size_mm=self.size_mm[::-1], pads=pads).turned(quarters - 1)


_IMPERIAL = {
    "01005": (0.4, 0.2),
    "0201": (0.6, 0.3),
    "0402": (1.0, 0.5),
    "0603": (1.6, 0.8),
    "0805": (2.0, 1.25),
    "1008": (2.5, 2.0),
    "1206": (3.2, 1.6),
    "1210": (3.2, 2.5),
    "1806": (4.5, 1.6),
    "1812": (4.5, 3.2),
    "2010": (5.0, 2.5),
    "2220": (5.7, 5.0),
    "2512": (6.3, 3.2),
    "2920": (7.4, 5.1),
}
USUAL_CHIPS = ("0201", "0402", "0603", "0805", "1206")
_METRIC = "1005|1006|1608|2012|2016|2520|3216|3225|3528|4532|5025|6032|6332|7343"
# Body length and width, and the span of the leads.
_DIODES = {
    "SOD-?123": (2.7, 1.6, 3.7),
    "SOD-?323": (1.7, 1.25, 2.5),
    "SOD-?523": (1.2, 0.8, 1.6),
    "SOD-?(882|923)": (0.9, 0.6, 1.0),
    "SOD-?80|MINI-?MELF|LL-?34": (3.3, 1.5, 3.5),
    "DO-?214-?AC|SMAF?(?![A-Z])": (4.3, 2.6, 5.2),
    "DO-?214-?AA|SMB(?![A-Z])": (4.3, 3.6, 5.4),
    "DO-?214-?AB|SMC(?![A-Z])": (6.9, 5.9, 7.9),
}
# Body across and along the rows, span of the leads, pitch, and the usual number of leads.
_TRANSISTORS = {
    "SOT-?223": (3.5, 6.5, 7.0, 2.3, 4),
    "SOT-?89": (2.5, 4.5, 4.1, 1.5, 4),
    "SOT-?(563|666)": (1.2, 1.6, 1.6, 0.5, 6),
    "SOT-?553": (1.2, 1.6, 1.6, 0.5, 5),
    "SOT-?(523|416)|SC-?75": (0.8, 1.6, 1.6, 0.5, 3),
    "SOT-?723": (0.8, 1.2, 1.2, 0.4, 3),
    "SOT-?363|SC-?88": (1.25, 2.0, 2.1, 0.65, 6),
    "SOT-?353": (1.25, 2.0, 2.1, 0.65, 5),
    "SOT-?323|SC-?70": (1.25, 2.0, 2.1, 0.65, 3),
    "SOT-?(25|753)": (1.6, 2.9, 2.8, 0.95, 5),
    "SOT-?(26|457)|SC-?74": (1.6, 2.9, 2.8, 0.95, 6),
    "SOT-?23(?=[-_]?[568])": (1.6, 2.9, 2.8, 0.95, 5),
    "SOT-?23": (1.3, 2.9, 2.4, 0.95, 3),
}
_BODIES = {"TO-?252|DPAK": (6.1, 6.6), "TO-?263|D2PAK": (9.2, 10.0), "WS2812B?$": (5.0, 5.0)}
# Pitch, and the body's width up to so many leads.
_SMALL_OUTLINES = {
    "[MV]S?SOP": (0.65, {8: 3.0, 99: 3.0}),
    "TSSOP": (0.65, {38: 4.4, 99: 6.1}),
    "QSOP": (0.635, {99: 3.9}),
    "SSOP": (0.65, {16: 3.9, 30: 5.3, 99: 7.5}),
    "TSOP(?:-?II)?": (0.8, {8: 1.6, 99: 10.16}),
    "SOIC|SOP|SO": (1.27, {16: 3.9, 99: 7.5}),
}
_QFN_SIDES = {12: 3, 16: 3, 20: 4, 24: 4, 28: 5, 32: 5, 40: 6, 48: 7, 56: 8, 64: 9, 72: 10}
_QFP_SIDES = {32: 7, 44: 10, 48: 7, 52: 10, 64: 10, 80: 12, 100: 14, 144: 20, 176: 24, 208: 28}
_LENGTH = r"(\d{1,2}(?:\.\d+)?)"
_NOT_A_PART = re.compile(
    r"FIDUCIAL|FIDU?(?![A-Z])|TEST[-_ ]?(POINT|PAD)|MOUNT(ING)?[-_ ]?(HOLE|PAD)|^HOLE|LOGO|OSHW"
    r"|NET[-_ ]?TIE|SOLDER[-_ ]?JUMPER|MOUSE[-_ ]?BITE|^TP(?![A-Z])"
)
_NOT_A_PART_NAME = re.compile(r"(FID(UCIAL)?|FD|TP|MH|LOGO)[-_$]?\d*|(REF|G)\*+")


def is_part(designator: str, package: str) -> bool:
    """Placement files also list marks, test points, holes and logos."""
    return not (
        _NOT_A_PART_NAME.fullmatch(designator.upper()) or _NOT_A_PART.search(_bare(package))
    )


def is_polarised(designator: str, package: str) -> bool:
    name = _bare(package)
    if re.search(r"[-_]BI$", name):
        return False
    if re.search(r"^CP[-_]|^CAP(AE|MP|PR)|TANT|ELEC|POL|NICHICON|LED|^D[-_\d]|^DIO|-[RF]D$", name):
        return True
    if _letters(designator) in ("R", "C", "L", "FB", "FR", "F", "RN", "RA", "RB", "SW", "BTN"):
        return False
    shape = footprint(designator, package)
    passive = shape is not None and len(shape.pads) == 2 and not re.search("SOD|SM[ABC]", name)
    return _letters(designator) in ("D", "LED", "CR", "ZD", "DS") or not passive


def is_usually_a_chip(designator: str) -> bool:
    return _letters(designator) in ("R", "C", "L", "D", "FB", "LED")


def footprint(designator: str, package: str) -> Footprint | None:
    """None where the name says nothing."""
    return _footprint(_letters(designator), _bare(package))


def _letters(designator: str) -> str:
    return re.split("[^A-Z]", designator.upper())[0]


def _bare(package: str) -> str:
    """Without the library's name, and with decimal points."""
    return re.sub(r"(?<=\d),(?=\d)", ".", package.rpartition(":")[2].upper()[:200])


@lru_cache(maxsize=4096)
def _footprint(letters: str, name: str) -> Footprint | None:
    # EasyEDA centres its headers. KiCad's origin is pin 1, which leaves the body's place unknown.
    if match := re.match(r"HDR-TH_([1-9]\d?)P-P(\d\.\d+)-V(?:.*-R([1-4]))?", name):
        rows, pitch = int(match[3] or 1), float(match[2])
        return Footprint((int(match[1]) / rows * pitch, rows * pitch))
    if re.search(r"HDR|HEADER|SOCKET|CONN|USB|JST|[-_]TH[-_]|AXIAL|RADIAL|^TO-?220", name):
        return None
    light = letters in ("C", "LED", "X", "Y", "F") or re.search("^C|LED|XTAL|OSC", name)
    for reading in (_by_ipc_name, _with_leads, _leadless, _two_terminals, _by_dimensions):
        if (found := reading(name)) and 0.15 <= min(found.size_mm) <= max(found.size_mm) <= 80:
            return replace(found, dark=not light)
    return None


def _dimensions(name: str) -> Size | None:
    """KiCad's `3.9x4.9mm` or EasyEDA's `L4.9-W3.9`, but no exposed pad's size or ball count."""
    match = re.search(rf"[-_]L{_LENGTH}-W{_LENGTH}", name) or re.search(
        rf"(?<![\d.X])(?<!EP)(?<!LAYOUT)(?!\d+X0\d){_LENGTH}(?:MM)?X{_LENGTH}(?!\d)", name
    )
    return (float(match[1]), float(match[2])) if match else None


def _stated(label: str, name: str) -> float | None:
    match = re.search(rf"[-_ ](?:{label}){_LENGTH}(?!\d)", name)
    return float(match[1]) if match else None


def _chip(length: float, width: float, *, span: float = 0, name: str = "") -> Footprint:
    toe = max(span, length) / 2
    inner = length / 2 - (0.1 if span > length else min(0.08 + 0.15 * length, 0.8))
    outer = toe + min(0.15 + 0.15 * length, 0.6) + (0.45 if "HAND" in name else 0)
    half = (0.6 * width if span > length else width + 0.1) / 2
    return Footprint((length, width), ((-outer, -half, -inner, half), (inner, -half, outer, half)))


def _row(places: list[float], pitch: float, heel: float, toe: float) -> tuple[Rectangle, ...]:
    """Pads on the side of positive x."""
    half = min(0.28 * pitch, 0.5)
    return tuple((heel, at * pitch - half, toe + 0.3, at * pitch + half) for at in places)


def _evenly(count: int) -> list[float]:
    return [i - (count - 1) / 2 for i in range(count)]


def _dual(size: Size, span: float, pitch: float, leads: int) -> Footprint:
    uneven = {3: ([-1.0, 1.0], [0.0]), 5: (_evenly(3), [-1.0, 1.0])}
    left, right = uneven.get(leads, (_evenly(leads // 2), _evenly(leads // 2)))
    heel = min(size[0] / 2 + 0.15, span / 2 - 0.3)
    one_side = Footprint(size, _row(left, pitch, heel, span / 2)).turned(2)
    return Footprint(size, one_side.pads + _row(right, pitch, heel, span / 2))


def _quad(size: Size, lead_mm: float, pitch: float | None, leads: int) -> Footprint:
    pitch = pitch or _usual_pitch((sum(size) - 1.6) / (leads / 2))
    along_y = round(leads / 4 + (size[1] - size[0]) / pitch / 2)
    counts, pads = (along_y, leads // 2 - along_y), tuple[Rectangle, ...]()
    for quarters in range(4):
        edge = size[quarters % 2] / 2
        heel = edge + (0.2 if lead_mm else -0.3)
        row = _row(_evenly(counts[quarters % 2]), pitch, heel, edge + lead_mm)
        pads += Footprint(size, row).turned(quarters).pads
    return Footprint(size, pads)


def _usual_pitch(room_mm: float) -> float:
    return next((pitch for pitch in (1.27, 0.8, 0.65, 0.5) if pitch <= room_mm * 1.02), 0.4)


def _by_ipc_name(name: str) -> Footprint | None:
    """IPC-7351: `RESC1005X40N`, `SOP65P640X120-14N`, `QFN50P400X400X80-25N`."""
    if match := re.match(r"(?:RES|CAP|IND|LED|DIO|FUS)(?:C|MP?)(\d\d)(\d\d)(?!\d)", name):
        return _chip(int(match[1]) / 10, int(match[2]) / 10)
    if match := re.match(r"CAP(?:AE|P?RD\d+W\d+D)(\d{3,4})[XH]", name):
        return Footprint((int(match[1]) / 100, int(match[1]) / 100))
    if match := re.match(r"BGA\d+[CN]\d+P\d+X\d+_(\d+)X(\d+)", name):
        return Footprint((int(match[1]) / 100, int(match[2]) / 100))
    match = re.match(r"([A-Z]+)(\d{2,3})P(\d+)X(\d+)(?:X\d+)?-(\d{1,3})(?!\d)", name)
    if not match or int(match[5]) < 3 or not int(match[2]):
        return None
    pitch, first, second = (int(number) / 100 for number in match.groups()[1:4])
    leads = int(match[5])
    if "QF" in match[1]:
        lead_mm = 1.0 if "QFP" in match[1] else 0
        return _quad((first - 2 * lead_mm, second - 2 * lead_mm), lead_mm, pitch, leads // 4 * 4)
    if match[1].endswith(("SON", "DFN")):
        return _dual((first, second), first, pitch, leads // 2 * 2)
    width = first - (2.0 if first > 4 else 0.43 * first)
    return _dual((width, max(math.ceil(leads / 2), 3) * pitch + 0.1), first, pitch, leads)


def _with_leads(name: str) -> Footprint | None:
    for pattern, (width, length, span, pitch, leads) in _TRANSISTORS.items():
        if match := re.search(rf"(?:{pattern})(?:[-_]?([3-8]))?(?!\d)", name):
            if leads == 4:
                row = _dual((width, length), span, pitch, 6).pads
                return Footprint(
                    (width, length),
                    (*row[:3], (row[3][0], row[3][1] / 1.6, row[5][2], row[5][3] / 1.6)),
                )
            leads = int(match[match.re.groups] or leads)
            return _dual((width, length), span, 0.65 if leads == 8 else pitch, leads)
    stated, size = _stated("P|PITCH", name), _dimensions(name)
    for pattern, (pitch, widths) in _SMALL_OUTLINES.items():
        if match := re.search(rf"(?<![A-Z])[HE]?(?:{pattern})[-_ ]?0?([1-9]\d?)(W?)(?!\d)", name):
            leads = int(match[1])
            width = next(width for most, width in widths.items() if leads <= most)
            width = (5.3 if leads <= 8 else 7.5) if match[2] or "WIDE" in name else width
            pitch = stated or {1.6: 0.95, 3.0: 0.65 if leads <= 8 else 0.5}.get(width, pitch)
            length = max(leads // 2 * pitch + (0.3 if pitch < 1 else -0.1), min(width, 3))
            if size:
                width, length = sorted(size, key=lambda side: -abs(side - length))
            span = _stated("LS", name) or width + (2.1 if width > 2 else 1.2)
            return _dual((width, length), span, pitch, leads)
    if match := re.search(r"QFP[-_ ]?(\d{2,3})(?!\d)", name):
        side = _QFP_SIDES.get(leads := int(match[1]), 0)
        return _quad(size or (side, side), 1.0, stated, leads) if leads >= 8 else None
    return None


def _leadless(name: str) -> Footprint | None:
    pitch, size = _stated("P|PITCH", name), _dimensions(name)
    if match := re.search(r"(?:QFN|LFCSP|MLF)[-_ ]?N?([1-9]\d)(?!\d)", name):
        side = _QFN_SIDES.get(leads := int(match[1]), 0)
        return _quad(size or (side, side), 0, pitch, leads)
    if match := re.search(r"DFN[-_]?(\d\d)(\d\d)(?:[-_](\d))?(?!\d)", name):
        length, width = int(match[1]) / 10, int(match[2]) / 10
        return _chip(length, width) if match[3] == "2" else Footprint((length, width))
    if size and (match := re.search(r"(?:DFN|SON)[-_ ]?([468]|1\d)(?![\dX.])", name)):
        leads = int(match[1])
        return _dual(size, size[0], pitch or _usual_pitch(size[1] / (leads / 2)), leads)
    if not size and pitch and (match := re.search(r"BGA[-_ ]?(\d{1,4})", name)):
        side = round((math.ceil(math.sqrt(int(match[1]))) + 1) * pitch)
        return Footprint((side, side))
    return None


def _two_terminals(name: str) -> Footprint | None:
    for pattern, (length, width, span) in _DIODES.items():
        if re.search(rf"(?<![A-Z])(?:{pattern})", name) and not re.search("EDGE|JACK|COAX", name):
            return _chip(length, width, span=span, name=name)
    if re.search("XTAL|CRYSTAL|OSC", name):
        code = re.search(r"(?<![A-Z\d])([1-7]\d)([1-5]\d)(?!\d)", name)
        return Footprint((int(code[1]) / 10, int(code[2]) / 10)) if code else None
    # A spreadsheet makes 805 of 0805.
    name = name.zfill(4) if name.isdigit() else name
    imperial = re.search(rf"(?:(?<!\d)([248])X|(?<!\d))({'|'.join(_IMPERIAL)})(?!\d|METRIC)", name)
    metric = re.search(rf"(?<!\d)({_METRIC}|\d{{4}}(?=METRIC))(?!\d)", name)
    # A long name with such digits in it is a maker's part number.
    if (code := imperial or metric) is None or re.search(r"\d{3}", name[: code.start()]):
        return None
    length, width = (
        _IMPERIAL[code[2]] if imperial else (int(code[1][:2]) / 10, int(code[1][2:]) / 10)
    )
    if imperial and code[1]:
        return Footprint((length, width * int(code[1])))
    return _chip(length, width, name=name)


def _by_dimensions(name: str) -> Footprint | None:
    size = _dimensions(name)
    if size and re.search("ELEC|^CP_", name):
        # The second figure is the can's height.
        return _chip(size[0] + 0.3, size[0] + 0.3, span=size[0] + 1.5)
    if size and re.match(r"(CAP|IND|RES|LED|FUSE)-SMD|SGP", name):
        return _chip(*size)
    counted = size and size[0] < 3 and size[1] > 3 * size[0]
    if size and not counted and re.search(r"\dMM|\d\.\d|BGA|DFN|SON|LGA", name):
        return Footprint(size)
    return next((Footprint(body) for word, body in _BODIES.items() if re.search(word, name)), None)
