"""A list of parts as boxes in the first taught picture, for boards that have no CAD data."""

import re
from pathlib import Path

from aoi_core.errors import BadInput
from aoi_core.sheets import Row, Table, find_table, read_sheets
from aoi_recipe.part import Part

MAX_PARTS, MIN_SIDE_PX = 5000, 6
_EDGES = ("x0", "y0", "x1", "y1")
_FIELDS = {
    "part": r"part (part)?designator ref(erence)?(des)? (part)?name",
    "x0": "x0 xmin left",
    "y0": "y0 ymin top",
    "x1": "x1 xmax right",
    "y1": "y1 ymax bottom",
    "type": "(part)?type package footprint",
    "polarised": "polari[sz]ed polarity polar",
}
_YES = ("yes", "y", "true", "1", "x", "ja", "wahr", "oui", "vrai")
_NO = ("no", "n", "false", "0", "", "-", "nein", "falsch", "non", "faux")
_EITHER = re.compile(r"[1-9]\d?([.,])\d{3}")
_FORM = "part,x0,y0,x1,y1,type,polarised"


def read_part_list(path: Path) -> list[Part]:
    """`x1` and `y1` are exclusive. The columns `type` and `polarised` may be left out."""
    found = (find_table(sheet, _FIELDS, needed={"part", *_EDGES}) for sheet in read_sheets(path))
    if not (tables := [table for table in found if table]):
        raise BadInput(f"{path}: not a part list; it needs the heading {_FORM}")
    parts = dict[str, Part]()
    for table in tables:
        marks = _thousands_marks(table)
        for row in (row for row in table.rows if not _is_remark(table, row)):
            where = f"{path}, line {row.line}"
            part = _part(table, row, where, marks)
            if parts.setdefault(part.name, part) is not part:
                raise BadInput(f"{where}: {part.name} is listed twice; give each part its own name")
    if not 0 < len(parts) <= MAX_PARTS:
        raise BadInput(f"{path}: it lists {len(parts)} parts; list 1 to {MAX_PARTS}, as {_FORM}")
    return list(parts.values())


def _is_remark(table: Table, row: Row) -> bool:
    """A title, units, a comment or a total. A bare name is a part that would go uninspected."""
    is_title = row.text == row.cells[0] and " " in row.text
    is_units = not table.cell(row, "part") and not re.search(r"\d", row.text)
    return is_title or is_units or bool(re.match(r"#|```|(sub|grand )?totals?\b", row.text, re.I))


def _part(table: Table, row: Row, where: str, marks: dict[str, bool]) -> Part:
    if any(row.cells[len(table.header) :]):
        raise BadInput(f"{where}: more cells than headings; quote any cell that holds a comma")
    if not (name := table.cell(row, "part")):
        raise BadInput(f"{where}: the part has no name")
    x0, y0, x1, y1 = (_pixels(table.cell(row, edge), f"{where}: {edge}", marks) for edge in _EDGES)
    if min(x1 - x0, y1 - y0) < MIN_SIDE_PX:
        raise BadInput(
            f"{where}: the box of {name} is {x1 - x0:g} by {y1 - y0:g} px; x1 and y1 must be "
            f"its right and bottom edges, at least {MIN_SIDE_PX} px beyond x0 and y0"
        )
    if (polarised := table.cell(row, "polarised").lower()) not in (*_YES, *_NO):
        raise BadInput(f"{where}: polarised is '{polarised}'; write yes or no")
    return Part(
        name=name,
        package=table.cell(row, "type"),
        centre=((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2),
        angle_deg=0,
        size_px=(x1 - x0 - 1, y1 - y0 - 1),
        polarised=polarised in _YES,
        listed=True,
    )


def _number(cell: str) -> str:
    return re.sub(r"[\s'\u2019]|px$", "", cell)


def _thousands_marks(table: Table) -> dict[str, bool]:
    """What the other numbers say of the comma and the point in one like `1,366`."""
    numbers = [_number(table.cell(row, edge)) for row in table.rows for edge in _EDGES]
    clear = [number for number in numbers if not _EITHER.fullmatch(number)]
    is_grouped = not any(re.match(r"\d{4}", number) for number in clear)
    decimal = {mark for mark in ",." if any(mark in number for number in clear)}
    return {mark: mark not in decimal for mark in ",." if is_grouped or mark in decimal}


def _pixels(cell: str, what: str, is_thousands: dict[str, bool]) -> int:
    number = _number(cell)
    if either := _EITHER.fullmatch(number):
        if either[1] not in is_thousands:
            raise BadInput(
                f"{what} is '{cell}', which may be thousands or a fraction; write whole pixels"
            )
        number = number.replace(either[1], "") if is_thousands[either[1]] else number
    if not re.fullmatch(r"\+?\d{1,6}([.,]\d*)?([eE]\+?0?\d)?", number):
        raise BadInput(f"{what} is '{cell}'; write a number of pixels in the first picture, from 0")
    return round(float(number.replace(",", ".")))
