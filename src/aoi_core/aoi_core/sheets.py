"""Rows of text from a workbook, a delimited file, or columns lined up with spaces."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from aoi_core.errors import BadInput, check_is_file

MAX_TABLE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 100_000_000
MAX_ROWS = 99_999
MAX_LINE_CHARACTERS = 50_000
MAX_COLUMNS = 702
HEADER_WITHIN_ROWS = 100

# Part lists are no language, and the library's statistics turn `µ` into `Á` or `Âµ`. With next
# to nothing to sample, it takes the first of these encodings that decodes the whole file.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FAR_CELL = re.compile(rb'c r="(?:[A-Z]{3}|[A-Z]+\d{6})')
_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_HEADING = re.compile(
    r'"[^"]*"|(?:(?:mid|ref|pad|cent\w\w) (?=[xy]\b))?\S+(?: [(\[]\w+[)\]])?', re.I
)
_BRACKETS = re.compile(r"[(\[](.*?)[)\]]")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))


@dataclass(frozen=True)
class Table:
    above: list[Row]
    header: list[str]
    columns: dict[str, int]
    rows: list[Row]

    def cell(self, row: Row, field: str) -> str:
        column = self.columns.get(field, len(row.cells))
        return row.cells[column] if column < len(row.cells) else ""


@dataclass(frozen=True)
class Sheet:
    name: str
    """Empty for a text file."""
    content: str | list[Row]

    def splits(self, *, trim: bool = True) -> Iterator[tuple[str, list[Row]]]:
        """Each delimiter, and the rows that it gives."""
        if isinstance(self.content, list):
            yield ",", self.content
            return
        for delimiter in "\t;,|":
            if delimiter in self.content:
                reader = csv.reader(
                    io.StringIO(self.content), delimiter=delimiter, skipinitialspace=trim
                )
                try:
                    yield delimiter, [Row(reader.line_num, cells) for cells in reader]
                except csv.Error:
                    continue

    def lines(self) -> Iterator[list[str]]:
        """A spreadsheet that opens lined-up text quotes it, pads it, and cuts it at commas."""
        for delimiter, rows in self.splits(trim=False):
            if delimiter != "|" and _spreadsheet_wrote(self.content, rows):
                yield [delimiter.join(row.cells).rstrip(delimiter) for row in rows]
        if isinstance(self.content, str):
            yield self.content.split("\n")


def _spreadsheet_wrote(content: str | list[Row], rows: list[Row]) -> bool:
    widths = {len(row.cells) for row in rows if row.cells}
    return len(widths) == 1 or isinstance(content, list) or '\n"' in content


def read_bytes(path: Path, limit: int) -> bytes:
    check_is_file(path)
    try:
        if path.stat().st_size > limit:
            raise BadInput(f"{path}: over the limit of {limit // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: cannot read it ({error.strerror})") from None


def read_sheets(path: Path) -> list[Sheet]:
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith((_ZIP, _OLE)):
        return _workbook(path, data)
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match):
        raise BadInput(f"{path}: neither text nor a workbook; save it as UTF-8 CSV or as xlsx")
    text = re.sub(r"\r\n?", "\n", str(match)).rstrip("\x1a")
    if text.count("\n") > MAX_ROWS:
        raise BadInput(f"{path}: over the limit of {MAX_ROWS} rows")
    if max(map(len, text.split("\n"))) > MAX_LINE_CHARACTERS:
        raise BadInput(f"{path}: over the limit of {MAX_LINE_CHARACTERS} characters a line")
    return [Sheet("", text)]


def _workbook(path: Path, data: bytes) -> list[Sheet]:
    try:
        if data.startswith(_ZIP):
            _check_workbook_size(path, zipfile.ZipFile(io.BytesIO(data)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, OSError) as error:
        raise BadInput(f"{path}: not a readable workbook ({error}); save it again") from None
    return [
        Sheet(name, [Row(n, list(map(_as_text, cells))) for n, cells in enumerate(grid, 1)])
        for name, grid in grids.items()
    ]


def _check_workbook_size(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise BadInput(f"{path}: over the limit of {MAX_UNPACKED_BYTES // 10**6} MB unpacked")
    # The library allocates every cell up to the farthest one.
    if any(_FAR_CELL.search(archive.read(n)) for n in archive.namelist() if "worksheets/" in n):
        raise BadInput(f"{path}: over the limit of {MAX_ROWS} rows, or wider than column ZZ")


def _as_text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def tidy(rows: Sequence[Row]) -> list[Row]:
    """Without empty rows, padding, or the `="007"` that keeps a spreadsheet from making numbers."""
    cleaned = (
        Row(
            line, [re.sub(r'^="(.*)"$', r"\1", cell.replace("\xa0", " ").strip()) for cell in cells]
        )
        for line, cells in rows
    )
    return [row for row in cleaned if any(row.cells)]


def words(line: str) -> list[str]:
    return [word.strip('"') for word in _WORD.findall(line)]


def key(heading: str) -> str:
    """`Center-X (mm)` is `centerx`."""
    return re.sub(r"[\W_]", "", _BRACKETS.sub("", heading[:100])).lower()


def columns_of(header: Sequence[str], fields: Mapping[str, str]) -> dict[str, int]:
    """`fields` gives each one's headings as patterns between spaces, the preferred one first."""
    keys, columns = [key(heading) for heading in header[:MAX_COLUMNS]], dict[str, int]()
    for field, patterns in fields.items():
        found = (i for p in patterns.split() for i, k in enumerate(keys) if re.fullmatch(p, k))
        if (column := next((i for i in found if i not in columns.values()), None)) is not None:
            columns[field] = column
    return columns


def find_table(sheet: Sheet, fields: Mapping[str, str], *, needed: set[str]) -> Table | None:
    """The rows under the first header that has the `needed` fields."""
    lone = None
    for _, raw in sheet.splits():
        for at, row in enumerate(tidy(raw[:HEADER_WITHIN_ROWS])):
            if needed <= columns_of(row.cells, fields).keys():
                table = _table(tidy(raw), at, fields)
                if len(table.columns) > 1:
                    return table
                lone = lone or table
    for lines in sheet.lines():
        for at, line in enumerate(lines[:HEADER_WITHIN_ROWS]):
            headings = list(_HEADING.finditer(re.sub(r"^\s*#+", lambda m: " " * len(m[0]), line)))
            header = [heading[0].strip('"') for heading in headings]
            columns = columns_of(header, fields)
            # A title may well hold one heading's word.
            if needed <= columns.keys() and (len(columns) > 1 or len(header) == 1):
                above = [Row(n, [text]) for n, text in enumerate(lines[:at], 1)]
                below = enumerate(lines[at + 1 :], at + 2)
                rows = [Row(n, _lined_up(text, headings)) for n, text in below if text != line]
                return Table(tidy(above), header, columns, tidy(rows))
    return lone


def _table(rows: list[Row], at: int, fields: Mapping[str, str]) -> Table:
    header = rows[at].cells
    below = [row for row in rows[at + 1 :] if row.cells != header]
    # Cut at its spaces by a spreadsheet, a header has more cells than the rows under it.
    if header[0] == "#" and below and not below[0].cells[0].isdigit():
        header = header[1:]
    if "Mid" in header:
        header = _HEADING.findall(rows[at].text)
        last = len(header) - 1
        below = [Row(n, [*cells[:last], " ".join(cells[last:]).strip()]) for n, cells in below]
    return Table(rows[:at], header, columns_of(header, fields), below)


def _lined_up(line: str, headings: Sequence[re.Match[str]]) -> list[str]:
    """Where cells are empty or hold spaces, a word belongs to the heading above it."""
    found = list(_WORD.finditer(line))
    if line.lstrip().startswith("#"):
        return [line]
    if len(found) == len(headings):
        return words(line)
    cells = [""] * len(headings)
    for word in found:
        under = [min(word.end(), h.end()) - max(word.start(), h.start()) for h in headings]
        begun = sum(heading.start() <= word.start() for heading in headings)
        column = under.index(max(under)) if max(under) > 0 else max(begun - 1, 0)
        cells[column] += " " + word[0].strip('"')
    if len(found) > len(headings) and not all(cells[:-1]):
        # A long name has pushed the line out of its columns.
        plain, last = words(line), len(headings) - 1
        return [*plain[:last], " ".join(plain[last:])]
    return cells
