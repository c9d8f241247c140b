"""One command's use of a virtual cell, from its first board to its report."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from aoi_bringup.cli.output import Output
from aoi_bringup.ros.client import CellClient
from aoi_bringup.ros.running import running_cell
from aoi_bringup.virtual import virtual_cell_for
from aoi_cell.records import Records
from aoi_cell.report import write_report
from aoi_core.results import Result
from aoi_core.schema import write_yaml
from aoi_recipe.recipe import Recipe

CELL_FILE, REPORT = "virtual_cell.yaml", "report.html"


class VirtualRun(ExitStack):
    """The cell starts when first needed, and stops when the `with` block ends."""

    def __init__(
        self,
        recipe: Recipe,
        recipe_folder: Path,
        folder: Path,
        output: Output,
        seed: int,
        classifier: Path | None = None,
    ) -> None:
        super().__init__()
        self._cell = virtual_cell_for(recipe, recipe_folder, seed=seed, classifier=classifier)
        self._board, self._folder, self._output = recipe.board, folder, output
        self._client: CellClient | None = None
        self._scan_ids: list[str] = []

    def client(self) -> CellClient:
        if self._client is None:
            self._output.progress("Starting and calibrating the virtual cell")
            write_yaml(self._folder / CELL_FILE, self._cell)
            self._client = self.enter_context(running_cell(self._cell, self._folder)).client
        return self._client

    def inspect(self, name: str, skipped: Sequence[int] = ()) -> Result:
        result, scan_id = self.client().inspect(
            name, skipped=skipped, progress=self._output.scan_progress(name)
        )
        self._scan_ids.append(scan_id)
        return result

    def write_report(self) -> None:
        with closing(Records(self._folder / self._cell.cell.records)) as records:
            stored = [record for record in map(records.get, self._scan_ids) if record]
        write_report(self._folder / REPORT, stored, self._board)
        self._output.say(f"Report: {self._folder / REPORT}")
