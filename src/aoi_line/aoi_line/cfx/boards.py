"""What the MES is told about a board."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from aoi_core.results import NOT_INSPECTED
from aoi_line.cfx.envelope import Json, Message, stable_id, timestamp

_UNITS_INSPECTED = "CFX.Production.TestAndInspection.UnitsInspected"
_RESULTS = {"pass": "Passed", "fail": "Failed", "skipped": "Skipped"}
_WORK_RESULTS = {"Passed": "Completed", "Failed": "Failed", "Skipped": "Skipped"}
_UNIT_STATUSES = {"Passed": "Pass", "Skipped": "Skip"}
_UNVERIFIED = "NotVerifiedYet"
_VERIFICATIONS = {"confirmed": "DefectConfirmed", "cleared": "DefectRejected"}
_CATEGORIES = {
    "bridge": "Short",
    "fillet": "SolderDefect",
    "foreign_object": "Contamination",
    "missing": "ComponentMissing",
    "reversed": "WrongPolarity",
    "rotated": "ComponentRotated",
    "shifted": "ComponentShifted",
    "short": "Short",
    "tombstone": "Tombstone",
    "unreadable_barcode": "WrongCode",
    "wrong_part": "WrongComponent",
}


@dataclass(frozen=True)
class Call:
    kind: str
    score: float
    part: str = ""
    board_mm: tuple[float, ...] = ()
    """x0, y0, x1, y1, if known."""
    decision: str = ""


@dataclass(frozen=True, kw_only=True)
class InspectedBoard:
    scan_id: str
    name: str
    verdict: str
    began_s: float
    ended_s: float
    reason: str = ""
    is_cancelled: bool = False
    line_id: str = ""
    product: str = ""
    recipe_revision: str = ""
    serials: tuple[str, ...] = ()
    unit_serials: tuple[str, ...] = ()
    sub_boards: tuple[str, ...] = ()
    calls: tuple[Call, ...] = ()

    @property
    def result(self) -> str:
        if self.verdict in ("pass", "fail"):
            return _RESULTS[self.verdict]
        if self.is_cancelled:
            return "Aborted"
        return "Skipped" if self.reason.startswith(NOT_INSPECTED) else "Error"

    @property
    def identifier(self) -> str:
        own_serials = (each for each in self.serials if each not in self.unit_serials)
        return next(filter(None, (*own_serials, self.name, self.line_id)), self.scan_id)


@dataclass(frozen=True)
class _Unit:
    identifier: str
    position: int
    result: str


def work_messages(board: InspectedBoard, *, handle: str) -> list[Message]:
    """The same board always gives the same messages, whatever has been decided since."""
    units = _units(board)
    work = {
        "TransactionID": stable_id(board.scan_id),
        "PrimaryIdentifier": board.identifier,
        "HermesIdentifier": board.line_id or None,
        "UnitCount": len(units),
    }
    started = work | {
        "Units": [_position(unit) for unit in units],
        "RecipeName": board.product,
        "Revision": board.recipe_revision,
    }
    completed = work | {
        "Result": _WORK_RESULTS.get(board.result, "Aborted"),
        # A unit without a status reads as `Pass`.
        "Units": [_position(u) | {"Status": _UNIT_STATUSES.get(u.result, "Fail")} for u in units],
    }
    inspected = _Findings(board, is_reviewed=False).body(handle)
    steps = (
        ("CFX.Production.WorkStarted", started, board.began_s),
        (_UNITS_INSPECTED, inspected, board.ended_s),
        ("CFX.Production.WorkCompleted", completed, board.ended_s),
    )
    return [Message(name, body, at_s, stable_id(board.scan_id, name)) for name, body, at_s in steps]


def review_message(board: InspectedBoard, *, handle: str) -> Message:
    body = _Findings(board, is_reviewed=True).body(handle)
    return Message(_UNITS_INSPECTED, body, unique_id=stable_id(board.scan_id, "review"))


def _units(board: InspectedBoard) -> list[_Unit]:
    is_judged = board.result in ("Passed", "Failed")
    results = [_RESULTS.get(s, "Error") if is_judged else board.result for s in board.sub_boards]
    serials = dict(enumerate(board.unit_serials))
    return [
        _Unit(serials.get(n) or board.identifier, n + 1, result)
        for n, result in enumerate(results or [board.result])
    ]


def _position(unit: _Unit) -> Json:
    return {"UnitIdentifier": unit.identifier, "PositionNumber": unit.position}


def _region(board_mm: Sequence[float]) -> Json | None:
    if not any(board_mm) or not all(map(math.isfinite, board_mm)):
        return None
    x0, y0, x1, y1 = (round(value, 3) for value in board_mm)
    outline = [{"X": x, "Y": y} for x, y in ((x1, y0), (x1, y1), (x0, y1), (x0, y0))]
    return {"StartPointX": x0, "StartPointY": y0, "RegionSegments": outline}


class _Findings:
    """Writes `UnitsInspected`. Position 0 stands for the panel."""

    def __init__(self, board: InspectedBoard, *, is_reviewed: bool) -> None:
        self._board, self._is_reviewed = board, is_reviewed
        self._places = [self._place(call) for call in board.calls]

    def body(self, handle: str) -> Json:
        board = self._board
        panel = _Unit(board.identifier, 0, board.result)
        return {
            "TransactionId": stable_id(board.scan_id),
            "InspectionMethod": "AOI",
            "SamplingInformation": {"SamplingMethod": "NoSampling"},
            "Inspector": {"OperatorIdentifier": handle, "ActorType": "Robot"},
            "RecipeName": board.product,
            "RecipeRevision": board.recipe_revision,
            "InspectedUnits": [
                self._inspected(unit) | {"UnitPositionNumber": unit.position}
                for unit in _units(board)
            ],
            "InspectedPanel": self._inspected(panel) if board.sub_boards else None,
        }

    def _place(self, call: Call) -> tuple[int, str]:
        """The position and the designator: `R5#2` is R5 of sub-board 2, and `R5` that of 1."""
        if not self._board.sub_boards:
            return 1, call.part
        for position, state in reversed(list(enumerate(self._board.sub_boards, start=1))):
            name = call.part.removesuffix(f"#{position}")
            if state == "fail" and name and (name != call.part or position == 1):
                return position, name
        return 0, call.part

    def _inspected(self, unit: _Unit) -> Json:
        board = self._board
        own = [n for n, (position, _) in enumerate(self._places) if position == unit.position]
        verification = self._verification_of(unit, own)
        inspection = {
            "UniqueIdentifier": stable_id(board.scan_id, "inspection", str(unit.position)),
            "InspectionName": "AOI",
            "InspectionStartTime": timestamp(board.began_s),
            "InspectionEndTime": timestamp(board.ended_s),
            "Comments": f"scan {board.scan_id}",
            "Result": unit.result,
            "Verification": verification,
            "Error": board.reason or None,
            "DefectsFound": [self._defect(number) for number in own],
        }
        return {
            "UnitIdentifier": unit.identifier,
            "OverallResult": unit.result,
            "Verification": verification,
            "Inspections": [inspection],
        }

    def _verification(self, number: int) -> str:
        decision = self._board.calls[number].decision if self._is_reviewed else ""
        return _VERIFICATIONS.get(decision, _UNVERIFIED)

    def _verification_of(self, unit: _Unit, own: list[int]) -> str:
        """A call on the panel may lie on any failed sub-board, so it must agree too."""
        if unit.result != "Failed":
            return _UNVERIFIED
        every = list(range(len(self._places)))
        sure = own if unit.position else every
        if "DefectConfirmed" in map(self._verification, sure):
            return "DefectConfirmed"
        possible = sure + [n for n in every if not self._places[n][0]]
        found = set(map(self._verification, possible or every))
        return found.pop() if len(found) == 1 else _UNVERIFIED

    def _defect(self, number: int) -> Json:
        call, (_, designator) = self._board.calls[number], self._places[number]
        return {
            "UniqueIdentifier": stable_id(self._board.scan_id, "defect", str(number)),
            "DefectCode": call.kind,
            "DefectCategory": _CATEGORIES.get(call.kind, "Miscellaneous"),
            "ComponentOfInterest": {"ReferenceDesignator": designator} if designator else None,
            "RegionOfInterest": _region(call.board_mm),
            "ConfidenceLevel": max(1.0, min(100.0, round(100 * call.score, 1))),
            "Verification": self._verification(number),
        }
