"""Pick-and-place files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from scipy.spatial import KDTree

from aoi_core.errors import BadInput
from aoi_core.sheets import (
    HEADER_WITHIN_ROWS,
    Row,
    Sheet,
    Table,
    columns_of,
    find_table,
    key,
    read_sheets,
    tidy,
    words,
)
from aoi_recipe.cad import do_not_fit

Side: TypeAlias = Literal["top", "bottom"]

MAX_COORDINATE_MM = 5000

_MM_PER_UNIT = {
    "mm|millimet(er|re)s?|metric": 1.0,
    "mill?s?|thou|th": 0.0254,
    'in|inch(es)?|"': 25.4,
    "cm|centimet(er|re)s?": 10.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 0.001,
}
_AXIS = (
    "(mid|cent(er|re|roid)){0}{1} {0}(mid|cent(er|re)){1} "
    "(pos(ition)?|loc(ation)?|sym|coord)?{0}{1} "
    "{0}(pos(ition)?|loc(ation)?|coord(inate)?){1} ref{0}{1} "
    "(mid|cent(er|re)|pos){0}[a-z]+ {0}[a-z]{{2}}"
)
_ANY_UNIT = f"(in)?({'|'.join(_MM_PER_UNIT)})?"
DESCRIBING_FIELDS = {
    "part": "designators? ref(erence)?des(ignators?)? ref(erence)?s? parts? partid "
    "comp(onent)?(name)?s? name element",
    "package": "(pcb)?footprint(name)? package(name)? pattern (comp)?package symname case",
    "value": "val(ue)? (comp|part)value comment designation name partname device",
}
_FIELDS = {
    "x": _AXIS.format("x", _ANY_UNIT),
    "y": _AXIS.format("y", _ANY_UNIT),
    "rotation": r"(sym)?rot(ation|ate)?(angle)?(deg\w*)? (angle|orient(ation|e)?)(deg\w*)? theta r",
    "side": "(board|pcb)?side layer tb topbottom",
    "mirror": "(sym)?mirror(ed)?",
    "unit": "units?",
    **DESCRIBING_FIELDS,
    **do_not_fit.FIELDS,
}
_NEEDED = {"part": "Designator", "x": "Mid X", "y": "Mid Y", "rotation": "Rotation"}
_EAGLE = ["part", "x", "y", "rotation", "value", "package"]
_SIDES: dict[Side, str] = {
    "top": r"t|f|1|top(layer|side)?|front|fcu|component(side)?",
    "bottom": r"b|2|bot(tom)?(layer|side)?|btm|back|bcu|(solder|copper)(side)?",
}
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d{1,2})?)([^\d.,+-]*)", re.I)
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"
_AXIS_WORD = re.compile(r"x\b.*y\b|\bx.*\by|[(\[](mil|in)", re.I)
_UNIT_LINE = re.compile(
    r"(?:\bu*units?(?: used)?\s*[=:]|^\W*units? (?=\w+$)|\b(?:coordinates|dimensions) (?:are )?in )"
    r"[\s,;]*(\w+)",
    re.I,
)


@dataclass(frozen=True)
class Placement:
    """A part's centre, on the file's own axes."""

    part: str
    x_mm: float
    y_mm: float
    rotation_deg: float
    side: Side
    package: str = ""
    value: str = ""
    fitted: bool = True


def read_placements(path: Path) -> list[Placement]:
    """In the file's order. Tools write an empty file for a side without parts."""
    sheets = read_sheets(path)
    found = [(sheet, find_table(sheet, _FIELDS, needed=set(_NEEDED))) for sheet in sheets]
    if not any(table for _, table in found):
        found = [(sheet, _without_header(path, sheet)) for sheet in sheets]
    return [p for sheet, table in found if table for p in _placements(path, sheet, table)]


def _without_header(path: Path, sheet: Sheet) -> Table | None:
    """Eagle and Fusion write name, x, y, angle, value and package, in millimetres."""
    ways = [tidy(rows) for _, rows in sheet.splits()]
    ways += [tidy([Row(n, words(text)) for n, text in enumerate(t, 1)]) for t in sheet.lines()]
    if not all(ways):
        return None
    for row in (row for rows in ways for row in rows[:HEADER_WITHIN_ROWS]):
        known = columns_of(row.cells, _FIELDS)
        if len(known.keys() & _NEEDED.keys()) > 1 and (lacks := _NEEDED.keys() - known.keys()):
            names = " or ".join(f"'{_NEEDED[field]}'" for field in sorted(lacks))
            raise BadInput(f"{path}, line {row.line}: the header has no column like {names}")
    for rows in ways:
        numbers = [sum(bool(_number_in(c)) for c in row.cells[1:4]) for row in rows[:20]]
        at = next((i for i, count in enumerate(numbers) if count > 1), None)
        # A row above that names an axis is a header, and gives the columns another meaning.
        if at is not None and not any(_AXIS_WORD.search(row.text[:500]) for row in rows[:at]):
            columns = {field: column for column, field in enumerate(_EAGLE)}
            return Table(rows[:at], _EAGLE, columns, [_as_eagle(row) for row in rows[at:]])
    raise BadInput(
        f"{path}: not a placement file; it needs a header like {','.join(_NEEDED.values())}"
    )


def _as_eagle(row: Row) -> Row:
    """The value may be empty or hold spaces."""
    if len(row.cells) == len(_EAGLE) and row.cells[-1]:
        return row
    *value, package = [cell for cell in row.cells[4:] if cell] or [""]
    return Row(row.line, [*row.cells[:4], " ".join(value), package])


def _placements(path: Path, sheet: Sheet, table: Table) -> list[Placement]:
    source = f"{path}, sheet {sheet.name}" if sheet.name else str(path)
    remarks = table.above + [row for row in table.rows if _is_remark(table, row)]
    rows = [row for row in table.rows if not _is_remark(table, row)]
    units = {axis: _stated_units(source, table, axis, remarks) for axis in "xy"}
    units = {axis: units[axis] or units["x"] or units["y"] for axis in "xy"}
    if angle := re.search(r"angle\s*=\s*(?!deg)(\w+)|\((rad\w*)\)", _text(remarks, table), re.I):
        raise BadInput(f"{source}: unknown unit '{angle[1] or angle[2]}'; give angles in degrees")
    numbers = [_number_in(table.cell(row, axis)) or ("", "") for row in rows for axis in "xy"]
    mark = _decimal_mark([digits for digits, _ in numbers])
    in_cells = {unit.lower() for _, unit in numbers if unit}
    side = _side_of_file(remarks, [sheet.name, path.name])
    placements = []
    for row in rows:
        where = f"{source}, line {row.line}"
        _check_row(where, table, row)
        x, y = (_length_mm(where, table, row, axis, units[axis], in_cells, mark) for axis in "xy")
        placements.append(
            Placement(
                table.cell(row, "part"),
                x,
                y,
                _rotation_deg(where, table.cell(row, "rotation")),
                _side(where, table, row) or side,
                table.cell(row, "package"),
                table.cell(row, "value"),
                do_not_fit.is_fitted(table, row, where),
            )
        )
    if not (units["x"] or in_cells or "unit" in table.columns):
        _check_like_millimetres(source, placements)
    return placements


def _text(remarks: Iterable[Row], table: Table) -> str:
    return "\n".join([*(row.text for row in remarks), table.header[table.columns["rotation"]]])


def _is_remark(table: Table, row: Row) -> bool:
    placed = any(_number_in(table.cell(row, axis)) for axis in "xy")
    return bool(re.match(r"total\b" if placed else r"#|//|[-=_ ]+$|(total|end)\b", row.text, re.I))


def _check_row(where: str, table: Table, row: Row) -> None:
    if any(row.cells[len(table.header) :]):
        raise BadInput(f"{where}: more cells than headings; quote the cells that hold a separator")
    if not table.cell(row, "part"):
        raise BadInput(f"{where}: the part has no designator")
    if any("\n" in cell and len(re.findall(r"[,;\t] ?-?\d", cell)) > 2 for cell in row.cells):
        raise BadInput(f"{where}: a quotation mark above is never closed, and swallows rows")


def _stated_units(source: str, table: Table, axis: str, remarks: Sequence[Row]) -> float | None:
    """Millimetres per unit, by the heading or else the banner."""
    heading = table.header[table.columns[axis]]
    bare = re.sub(
        r"pos(ition)?|loc(ation)?|coord(inate)?|mid|cent(er|re|roid)|ref|sym", "", key(heading)
    )
    bracketed = re.search(r"[(\[](?:in )?(.+?)[)\]]", heading)
    after_axis = re.sub(f"^{axis}(in(?=mm|mil|cm|um|inch))?", "", bare)
    if unit := bracketed[1] if bracketed else after_axis:
        return _mm_per(f"{source}, column '{heading}'", unit)
    stated = {
        _mm_per(f"{source}, line {row.line}", match[1])
        for row in remarks
        if (match := _UNIT_LINE.search(row.text))
    }
    if len(stated) > 1:
        raise BadInput(f"{source}: it states more than one unit; give each section a file")
    return stated.pop() if stated else None


def _mm_per(where: str, unit: str) -> float:
    for spellings, factor in _MM_PER_UNIT.items():
        if re.fullmatch(spellings, unit.strip(), re.I):
            return factor
    raise BadInput(f"{where}: unknown unit '{unit}'; use mm, cm, um, mil or inch")


def _number_in(cell: str) -> tuple[str, str] | None:
    """The digits and the unit."""
    plain = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}\b)|^'", "", cell.replace("\u2212", "-"))
    match = _NUMBER.fullmatch(plain)
    return (match[1], match[2].strip()) if match else None


def _last_mark(digits: str) -> str:
    return max(".,", key=digits.rfind)


def _decimal_mark(numbers: Sequence[str]) -> str | None:
    """None unless some number shows it: `1,234` could be either."""
    marks = {
        _last_mark(digits)
        for digits in numbers
        if re.search("[.,]", digits)
        and not any(re.fullmatch(_GROUPED.format(mark), digits) for mark in ".,")
    }
    return marks.pop() if len(marks) == 1 else None


def _to_float(where: str, digits: str, mark: str) -> float:
    other = "," if mark == "." else "."
    if re.fullmatch(_GROUPED.format(other), digits.partition(mark)[0]):
        digits = digits.replace(other, "")
    try:
        return float(digits.replace(mark, "."))
    except ValueError:
        raise BadInput(f"{where}: '{digits}' is not a number") from None


def _length_mm(
    where: str,
    table: Table,
    row: Row,
    axis: str,
    stated: float | None,
    in_cells: set[str],
    mark: str | None,
) -> float:
    cell = table.cell(row, axis)
    if not (number := _number_in(cell)):
        raise BadInput(
            f"{where}: {axis.upper()} of '{table.cell(row, 'part')}' is '{cell}', not a number"
        )
    digits, unit = number[0], number[1] or table.cell(row, "unit")
    if not (unit or stated) and in_cells - {"mm"} and digits.strip("0.,"):
        raise BadInput(f"{where}: '{cell}' has no unit, unlike other cells; add it")
    factor = _mm_per(where, unit) if unit else stated or 1.0
    if factor >= 1:
        # No board is thousands of millimetres long.
        mark = _last_mark(digits)
    elif mark is None and re.fullmatch(_GROUPED.format(","), digits):
        raise BadInput(
            f"{where}: the comma in '{cell}' may mark decimals or thousands; use a point"
        )
    length_mm = _to_float(where, digits, mark or _last_mark(digits)) * factor
    if abs(length_mm) > MAX_COORDINATE_MM:
        raise BadInput(
            f"{where}: '{cell}' is over the limit of {MAX_COORDINATE_MM} mm; "
            "state the unit in the heading, as in 'X (mil)'"
        )
    return round(length_mm, 6) + 0.0


def _rotation_deg(where: str, cell: str) -> float:
    number = _number_in(re.sub(r"^[MS]*R", "", cell))
    if not number or not re.fullmatch(r"[°º]?|deg\w*\.?", number[1], re.I):
        raise BadInput(f"{where}: the rotation '{cell}' is not a number of degrees")
    return round(_to_float(where, number[0], _last_mark(number[0])) % 360, 6) % 360


def _side(where: str, table: Table, row: Row) -> Side | None:
    if "side" in table.columns:
        cell = table.cell(row, "side")
        for side, spellings in _SIDES.items():
            if re.fullmatch(spellings, re.sub(r"[\W_]", "", cell), re.I):
                return side
        raise BadInput(f"{where}: unknown side '{cell}'; write top or bottom")
    if "mirror" in table.columns:
        mirrored = table.cell(row, "mirror").lower() in ("m", "y", "yes", "true", "1")
        return "bottom" if mirrored else "top"
    return "bottom" if re.match("S?M", table.cell(row, "rotation")) else None


def _side_of_file(remarks: Sequence[Row], names: Sequence[str]) -> Side:
    stated = [m[1] for row in remarks if (m := re.search(r"\bside\s*:\s*(\S+)", row.text, re.I))]
    for name in [*stated, *names]:
        # The last word counts: `back_panel-top.csv`.
        for word in reversed(re.findall(r"[bf][._]cu|[a-z]+", name.lower())):
            if re.fullmatch("bot(tom)?(layer|side)?|btm|back|mnb|b.cu", word):
                return "bottom"
            if re.fullmatch("top(layer|side)?|front|mnt|f.cu", word):
                return "top"
    return "top"


def _spacings_mm(placements: Sequence[Placement]) -> Iterator[float]:
    for side in _SIDES:
        centres = list({(p.x_mm, p.y_mm) for p in placements if p.side == side})
        if len(centres) >= 6:
            yield float(np.median(KDTree(centres).query(centres, 2)[0][:, 1]))


def _check_like_millimetres(source: str, placements: Sequence[Placement]) -> None:
    """KiCad's CSV, for one, does not say which unit was chosen."""
    span = np.ptp([(p.x_mm, p.y_mm) for p in placements], axis=0).max() if placements else 0
    cramped = max(_spacings_mm(placements), default=1) < 0.35
    if cramped or span > 1300:
        raise BadInput(
            f"{source}: it states no unit, and in mm its parts would "
            f"{'overlap' if cramped else f'span {span:.0f} mm'}; "
            f"add a first line such as 'Units: {'inch' if cramped else 'mil'}'"
        )
