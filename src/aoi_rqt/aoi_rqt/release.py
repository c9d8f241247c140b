"""The recipe view's draft: its changes, what they would have done, and their release."""

from collections.abc import Callable

from qtpy.QtWidgets import QWidget

from aoi_core.desk import recipes
from aoi_core.desk.recipes import RecipeSheet, Trial
from aoi_core.geometry import Box
from aoi_rqt.recipe_tools import Give
from aoi_rqt.widgets import Table, button, card, confirm, label, number, row

_WHAT = {"lost": "⚠ Loses", "gone": "No longer calls", "new": "Newly calls", "renamed": "Now names"}


class ReleasePanel(QWidget):
    def __init__(self, give: Give, show: Callable[[str, Box | None], object]) -> None:
        super().__init__()
        self._give, self._places = give, list[tuple[str, Box | None]]()
        self._trial: Trial | None = None
        self.changes, self.outcome = Table(""), Table("Board", "Verdict", "Change", wide=2)
        self.outcome.on_choice(lambda index: show(*self._places[index]))
        self.summary, self.boards = label("", "", wrap=True), number(10, 1, 100, "boards")
        self.drop = button("Drop the last", lambda: give(recipes.DropEdit))
        self.discard = button("Discard", self._discard)
        self.try_out = button("Try", lambda: give(recipes.Try, boards=int(self.boards.value())))
        self.release = button("Release", self._release, "primary")
        trying = row((self.summary, 1), self.boards, self.try_out, self.release)
        self.setLayout(
            row(
                (card("Draft", (self.changes, 1), row(self.drop, self.discard)), 2),
                (card("What it would have done", (self.outcome, 1), trying), 5),
            )
        )

    def show_sheet(self, sheet: RecipeSheet, *, may_act: bool) -> None:
        self._trial = trial = sheet.trial
        self.changes.show_rows([(words[0].upper() + words[1:],) for words in sheet.draft])
        rows, self._places = [], []
        for board in sorted(trial.boards if trial else (), key=lambda each: not each.changes):
            verdict = " → ".join(dict.fromkeys((board.before, board.after)))
            told: list[tuple[str, Box | None]] = [
                (f"{_WHAT[c.what]} {c.text}", c.box) for c in board.changes
            ]
            for words, box in told or [(board.reason or "None", None)]:
                rows.append((board.board, verdict, words))
                self._places.append((board.scan_id, box))
        self.outcome.show_rows(rows)
        self.summary.setText(_summary(sheet))
        for each in (self.drop, self.try_out):
            each.setEnabled(may_act and bool(sheet.draft))
        self.discard.setEnabled(may_act and bool(sheet.draft or sheet.good_boards))
        self.release.setEnabled(may_act and bool(trial))

    def _discard(self) -> None:
        question = "Discard this draft, and the good boards scanned for it?"
        confirm(self, question, lambda: self._give(recipes.Discard))

    def _release(self) -> None:
        if not (trial := self._trial):
            return
        if trial.warning:
            question = f"{trial.warning}. Release it all the same?"
            confirm(
                self,
                question,
                lambda: self._give(recipes.Release, trial=trial.id, despite_losses=True),
            )
        else:
            self._give(recipes.Release, trial=trial.id)


def _summary(sheet: RecipeSheet) -> str:
    if not (trial := sheet.trial):
        return "Try the draft on stored boards before releasing it." * bool(sheet.draft)
    if not trial.boards:
        return "No stored board has a picture to try it on."
    changed = sum(board.before != board.after for board in trial.boards)
    outcome = trial.warning or "no confirmed defect is lost"
    return f"On {len(trial.boards)} board(s), {changed} verdict(s) change; {outcome}."
