"""Bills of materials."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from aoi_core.errors import BadInput
from aoi_core.sheets import MAX_ROWS, Table, find_table, read_sheets
from aoi_recipe.cad import do_not_fit
from aoi_recipe.cad.placement import DESCRIBING_FIELDS

_FIELDS = DESCRIBING_FIELDS | do_not_fit.FIELDS
_FIELDS["part"] = (
    r"(part)?designators? (part)?ref(erence)?(des(ignators?)?|s)? parts locations? part"
)
_THROUGH = r"(?:[-~\u2013\u2014]|\.{2,3}|…)"
_RANGE = re.compile(rf"(\D+)(\d{{1,9}}){_THROUGH}(\D*)(\d{{1,9}})")


@dataclass(frozen=True)
class BomItem:
    package: str
    value: str
    fitted: bool


def read_bom(path: Path, *, known: Collection[str] = ()) -> dict[str, BomItem]:
    """By designator. One that is `known`, such as `U1-2`, is never taken for a range."""
    items, any_table = dict[str, BomItem](), False
    for sheet in read_sheets(path):
        if not (table := find_table(sheet, _FIELDS, needed={"part"})):
            continue
        any_table = True
        for where, cell, item in _items(path, table, omitted=_is_omit_title(sheet.name)):
            for name in _designators(where, cell, known):
                if items.setdefault(name, item).fitted != item.fitted:
                    raise BadInput(f"{where}: {name} is listed both as fitted and as not fitted")
                if len(items) > MAX_ROWS:
                    raise BadInput(f"{where}: over the limit of {MAX_ROWS} parts")
    if not any_table:
        raise BadInput(f"{path}: not a BOM; it needs a column 'Designator' or 'Reference'")
    return items


def _is_omit_title(text: str) -> bool:
    return bool(do_not_fit.PHRASE.search(text))


def _items(path: Path, table: Table, *, omitted: bool) -> Iterator[tuple[str, str, BomItem]]:
    for row in table.rows:
        where, names = f"{path}, line {row.line}", table.cell(row, "part")
        if row.text == row.cells[0] and _is_omit_title(row.text) and not re.search(r"\d", row.text):
            omitted = True
        elif any(row.cells[len(table.header) :]):
            raise BadInput(f"{where}: more cells than headings; quote each list of designators")
        elif names and not re.fullmatch("totals?:?", names, re.I):
            fitted = not omitted and do_not_fit.is_fitted(table, row, where)
            item = BomItem(table.cell(row, "package"), table.cell(row, "value"), fitted)
            yield where, names, item


def _designators(where: str, cell: str, known: Collection[str]) -> Iterator[str]:
    closed_up = re.sub(rf"(?<=\d) *({_THROUGH}) *(?=\w)", r"\1", cell)
    for name in [cell] if cell in known else re.findall(r"[^\s,;\uff0c\u3001]+", closed_up):
        span = None if name in known else _RANGE.fullmatch(name)
        if not span or span[3] not in ("", span[1]):
            yield name
        elif int(span[2]) <= int(span[4]):
            numbers = range(int(span[2]), int(span[4]) + 1)
            yield from (f"{span[1]}{number:0{len(span[2])}}" for number in numbers)
        elif span[3]:
            raise BadInput(f"{where}: the range {name} runs backwards")
        else:
            yield name
