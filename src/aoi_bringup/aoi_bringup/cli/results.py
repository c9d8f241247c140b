"""`aoi results`."""

from collections.abc import Iterable
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoi_bringup.cli.arguments import in_panel
from aoi_bringup.cli.output import JsonOption, Output
from aoi_core.errors import BadInput

if TYPE_CHECKING:
    from aoi_cell.records.store import Records
    from aoi_core.desk.records import Board

_FILTERS, _EXPORTS, _SHOWN = "Filters", "Exports", 50


def results(
    source: Annotated[
        str, typer.Argument(help="A cell's file or folder, a SQLite file, or a PostgreSQL URL.")
    ],
    serial: Annotated[str | None, in_panel(_FILTERS, "A barcode, a name or a scan ID.")] = None,
    verdict: Annotated[str | None, in_panel(_FILTERS, "pass, fail or error.")] = None,
    since: Annotated[str | None, in_panel(_FILTERS, "Such as 2026-03-01T06:00, local.")] = None,
    until: Annotated[str | None, in_panel(_FILTERS, "A day alone is included.")] = None,
    product: Annotated[str | None, in_panel(_FILTERS, "The recipe folder's name.")] = None,
    cell: Annotated[str | None, in_panel(_FILTERS, "One of those that share a server.")] = None,
    kind: Annotated[str | None, in_panel(_FILTERS, "With such a defect.", "--class")] = None,
    part: Annotated[str | None, in_panel(_FILTERS, "With a defect of this part.")] = None,
    last: Annotated[int | None, in_panel(_FILTERS, "Only the newest so many.")] = None,
    csv: Annotated[Path | None, in_panel(_EXPORTS, "A file with a row per defect.")] = None,
    html: Annotated[Path | None, in_panel(_EXPORTS, "A self-contained report.")] = None,
    images: Annotated[Path | None, in_panel(_EXPORTS, "A folder for overviews and crops.")] = None,
    archive: Annotated[bool, in_panel(_EXPORTS, "Keep their full pictures.", "--archive")] = False,
    as_json: JsonOption = False,
) -> None:
    """Look up stored boards, and export them."""
    from aoi_cell.records import exports, storage
    from aoi_cell.records.report import MAX_BOARDS, write_report
    from aoi_cell.records.search import Filter, find_boards

    if verdict and (verdict := verdict.lower()) not in ("pass", "fail", "error"):
        raise BadInput(f"--verdict {verdict}: expected pass, fail or error")
    if last is not None and not 0 < last < 10**9:
        raise BadInput("--last: expected a number of boards, from 1")
    for path, suffixes in ((csv, (".csv", ".txt")), (html, (".html", ".htm"))):
        if path and path.exists() and path.suffix.lower() not in suffixes:
            raise BadInput(f"{path}: exists, and is no {suffixes[0]} file; name another")
    times = _moment(since, is_end=False), _moment(until, is_end=True)
    wanted = Filter(serial, verdict, *times, product, cell, kind, part)
    opened, archive_folder = _open(source)
    with closing(opened) as records, Output(as_json) as output:

        def boards(newest: int | None = last) -> Iterable["Board"]:
            return find_boards(records, wanted, newest=newest)

        if archive and not archive_folder:
            raise BadInput("--archive needs the cell's file, which says where the archive is")
        if html:
            write_report(html, records, list(boards(min(last or 10**9, MAX_BOARDS + 1))))
        if csv:
            exports.write_csv(csv, exports.in_full(records, boards(), crops=False))
        if archive and archive_folder:
            for board in boards():
                try:
                    kept = storage.archive(records, board.scan_id, archive_folder)
                    output.say(f"Archived {board.board} as {kept}.")
                except BadInput as error:
                    output.status = 2
                    output.say(f"{board.board} ({board.scan_id}): {error}")
        if images:
            for stored in exports.in_full(records, boards(), crops=True):
                exports.write_pictures(images, stored)
        if as_json:
            for stored in exports.in_full(records, boards(), crops=False):
                output.line(exports.as_json(stored), "")
        else:
            _show(records, list(boards(last or _SHOWN)), output, in_detail=serial is not None)
        for path in filter(None, (csv, html, images)):
            output.say(f"Wrote {path}.")
    raise typer.Exit(output.status)


def _open(source: str) -> tuple["Records", Path | None]:
    """The records, and the archive's folder if that is known."""
    from aoi_bringup.stations import read_any_file
    from aoi_cell.records.database import database_url
    from aoi_cell.records.store import Records

    place, folder, archive = source, Path(), None
    if "://" not in source:
        if (path := Path(source)).is_dir():
            path = path / "records.sqlite"
        if path.suffix.lower() in (".yaml", ".yml"):
            cell, folder = read_any_file(path).cell, path.parent
            place, archive = cell.records, folder / cell.archive
        else:
            place, archive = str(path), path.with_name("archive")
    url = database_url(place, folder)
    if url.drivername == "sqlite" and not Path(url.database or "").exists():
        raise BadInput(f"{url.database}: no records here")
    return Records(place, folder), archive


def _moment(text: str | None, *, is_end: bool) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        return (moment + timedelta(days=is_end and len(text) <= 10)).astimezone()
    except (ValueError, OverflowError):
        raise BadInput(f"'{text}' is not a time; give 2026-03-01 or 2026-03-01T06:00") from None


def _show(records: "Records", boards: list["Board"], output: Output, *, in_detail: bool) -> None:
    from aoi_cell.records.review import calls_of
    from aoi_core.results import counted

    output.table(
        {
            "time": f"{board.inspected_at.astimezone():%Y-%m-%d %H:%M:%S}",
            "board": " ".join(dict.fromkeys([board.board, *board.serials])),
            "product": board.product,
            "verdict": board.verdict,
            "reviewed": board.reviewed,
            "calls": board.reason or board.calls,
            "not inspected": counted(board.not_inspected),
        }
        for board in boards
    )
    for board in boards if in_detail else ():
        output.say(
            f"Scan {board.scan_id}: recipe {board.recipe_revision}, model {board.model_revision}, "
            f"classifier {board.classifier_revision}, calibration {board.calibration_revision}"
        )
        for call in calls_of(records, board.scan_id)[:_SHOWN]:
            name = " ".join(filter(None, (call.part, call.kind, f"at {tuple(call.box)}")))
            output.say("  " + "; ".join([name, *map(str, call.why)]))
        for line in (*(f"not inspected: {each}" for each in board.not_inspected), *board.notes):
            output.say(f"  {line}")
    if len(boards) in (0, _SHOWN):
        output.say(f"These are the last {_SHOWN}; see --last." if boards else "No board matches.")
