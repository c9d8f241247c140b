"""Results on stdout, for people or as JSON; progress and everything else on stderr."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol, Self, TypeVar

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from aoi_core.results import Result

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
_STATUS = {"pass": 0, "fail": 1, "error": 2}
_STYLE = {"pass": "bold green", "fail": "bold red", "error": "bold yellow"}
_BOXES_SHOWN = 3


class Counted(Protocol[T_co]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[T_co]: ...


def printable(text: str) -> str:
    """File names may hold control characters, and bytes that are not text."""
    return "".join(character if character.isprintable() else "\ufffd" for character in text)


def board_name(path: Path) -> str:
    return printable(path.name)


class Output:
    def __init__(self, as_json: bool, *, boards: Iterable[str] = ()) -> None:
        """Each of `boards` gets a result, even if the command breaks down before its turn."""
        self.status = 0
        self.as_json, self._owed = as_json, list(boards)
        self._name_width = max(map(len, ["Board", *self._owed]))
        self._stdout = Console(highlight=False, soft_wrap=True)
        self._stderr = Console(stderr=True, highlight=False, soft_wrap=True, markup=False)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=self._stderr,
            transient=True,
            redirect_stdout=False,
            disable=not self._stderr.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)
        self._has_header = False

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Exception) and self.as_json:
            from aoi_core.results import Result

            for board in self._owed.copy():
                self.result(Result.error(board, str(error)))
        self._hide_bar()

    def progress(self, doing: str, done: int = 0, total: int = 0) -> None:
        if total:
            self._bar.update(self._task, description=doing, completed=done, total=total)
        else:
            self._begin(doing, None)

    def share(self, doing: str, done: float) -> None:
        self.progress(doing, round(1000 * done), 1000)

    def counter(self, doing: str, total: int) -> Callable[[], None]:
        """Start a bar, and return what advances it."""
        # A task that has once finished keeps its clock stopped.
        self._begin(doing, total or None)
        return lambda: self._bar.advance(self._task)

    def counted(self, doing: str, items: Counted[T]) -> Iterator[T]:
        advance = self.counter(doing, len(items))
        for item in items:
            yield item
            advance()

    def scan_progress(self, board: str) -> Callable[[str, int, int], None]:
        return lambda phase, done, total: self.progress(f"{board}: {phase}", done, max(total, 1))

    def say(self, message: str) -> None:
        self._stderr.print(printable(message))

    def result(self, result: "Result", more: Mapping[str, object] | None = None) -> None:
        self.status = max(self.status, _STATUS[result.verdict])
        del self._owed[:1]
        self._hide_bar()
        if self.as_json:
            print(json.dumps({**result.as_json(), **(more or {})}), flush=True)
        else:
            self._row(result)
        for note in result.notes:
            self.say(f"{result.board}: {note}")
        self._bar.start()

    def line(self, values: dict[str, object], for_people: str) -> None:
        self._hide_bar()
        print(json.dumps(values) if self.as_json else for_people, flush=True)

    def scores(self, values: Mapping[str, object]) -> None:
        """People get those that are single numbers."""
        plain = (f"{key:<14} {each}" for key, each in values.items() if not isinstance(each, dict))
        self.line(dict(values), "\n".join(plain))

    def table(self, rows: Iterable[dict[str, object]]) -> None:
        """Rows that are not boards. The first one's keys are the columns."""
        self._hide_bar()
        table = Table(box=None, pad_edge=False)
        for row in rows:
            if self.as_json:
                print(json.dumps(row))
                continue
            for name in [] if table.columns else row:
                table.add_column(name.capitalize(), overflow="fold")
            cells = list(row.values())[: len(table.columns)]
            table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in cells))
        if table.columns:
            self._stdout.print(table, soft_wrap=False)

    def refused(self, error: Exception) -> dict[str, object]:
        """Tell of one file that cannot be used, and give what its row gains."""
        self.status = 2
        self.say(str(error))
        return {"error": str(error)}

    def _begin(self, doing: str, total: int | None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(doing, total=total)

    def _hide_bar(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _row(self, result: "Result") -> None:
        from aoi_core.results import UNNAMED, counted

        if not self._has_header:
            self._has_header = True
            header = f"{'Board':<{self._name_width}}  Verdict  Score  Defects"
            self._stdout.print(Text(header, "bold"))
        places = [
            " ".join(filter(None, (d.part, None if d.kind == UNNAMED else d.kind)))
            + f" at ({d.box.centre[0]:.0f}, {d.box.centre[1]:.0f})"
            + f" [{'; '.join(map(str, d.why))}]" * bool(d.why)
            for d in result.defects
        ]
        more = " ..." if len(places) > _BOXES_SHOWN else ""
        shown = ", ".join(place.strip() for place in places[:_BOXES_SHOWN])
        found = f"{len(places)}: {shown}{more}" if places else "none"
        if result.serials:
            found += f"; serial {' '.join(serial or '?' for serial in result.serials)}"
        if result.sub_boards:
            found += f"; sub-boards {' '.join(result.sub_boards)}"
        if result.not_inspected:
            found += f"; not inspected: {counted(result.not_inspected)}"
        self._stdout.print(
            Text.assemble(
                f"{printable(result.board):<{self._name_width}}  ",
                (f"{result.verdict:<7}", _STYLE[result.verdict]),
                f"  {result.score:5.2f}  {printable(result.reason or found)}",
            )
        )
