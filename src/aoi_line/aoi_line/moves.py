"""The conveyor's moves. Each is a generator that yields once for every reading of the inputs."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias, TypeVar

from aoi_core.errors import AoiError
from aoi_line.board import Board, Quality
from aoi_line.config import ConveyorNodeConfig
from aoi_line.journal import Entry, Journal
from aoi_line.orders import Answer, CellView, Order
from aoi_line.signals import Outcome, Signals, new_token

T = TypeVar("T")
Steps: TypeAlias = Generator[None, None, T]
WIDTH_TOLERANCE_MM = 0.5
RELINK_S, REOFFER_S = 10, 1.5
"""After a broken handover: the wait for the machine before, and then for its offer."""
_CLEAR_IT = "clear the conveyor, then reset"


class Stop(Exception):
    """Everything stands until someone resets the cell."""


class Crowded(Stop):
    """There is more than one board."""


@dataclass(frozen=True)
class Sense:
    now_s: float = 0
    inputs: Mapping[str, bool] = field(default_factory=dict)
    width_mm: float | None = None
    inlet: Signals = field(default_factory=Signals)
    outlet: Signals = field(default_factory=Signals)
    cell: CellView = field(default_factory=CellView)
    answer: Answer | None = None


@dataclass
class Drive:
    phase: str = "stopped"
    reason: str = ""
    motor: bool = False
    lower_stop: bool = False
    clamp: bool = False
    width_mm: float | None = None
    inlet: Signals = field(default_factory=Signals)
    outlet: Signals = field(default_factory=Signals)
    order: Order | None = None


@dataclass
class Sensor:
    """Looks past the slots in a board."""

    covered: bool = False
    arrivals: int = 0
    _clear_at_s: float = 0

    def read(self, covered: bool, now_s: float, gap_s: float) -> None:
        if covered:
            self.arrivals += not self.covered
            self._clear_at_s = now_s + gap_s
        self.covered = covered or now_s < self._clear_at_s


class Moves:
    def __init__(self, config: ConveyorNodeConfig, journal: Journal) -> None:
        self._config, self._journal = config, journal
        self.sense, self.drive = Sense(), Drive()
        self.entry, self.in_place, self.exit = Sensor(), Sensor(), Sensor()

    def read(self, sense: Sense) -> None:
        self.sense = sense
        for name in ("entry", "in_place", "exit"):
            getattr(self, name).read(sense.inputs[name], sense.now_s, self._config.gap_s)

    def show(self, phase: str, reason: str = "") -> None:
        self.drive.phase, self.drive.reason = phase, reason

    def until(self, done: Callable[[], object], timeout_s: float) -> Steps[bool]:
        end_s = self.sense.now_s + timeout_s
        while not done():
            if self.sense.now_s >= end_s:
                return False
            yield
        return True

    def note(self, entry: Entry) -> Steps[None]:
        """With the belt standing. It does not move on until the entry is on disk."""
        while entry != self._journal.entry:
            try:
                self._journal.write(entry)
            except (AoiError, OSError) as error:
                self.drive.reason = f"{error}; check the disk"
                self.drive.inlet = replace(self.drive.inlet, ready=False)
                yield
            else:
                self.drive.reason = ""

    def check_alone(self) -> None:
        if self.entry.covered:
            raise Crowded(f"conveyor: a second board is at the entry; {_CLEAR_IT}")

    def check_in_place(self) -> None:
        self.check_alone()
        if not (self._journal.entry.past_stop or self.in_place.covered):
            raise Stop(f"conveyor: the board has left the stop; {_CLEAR_IT}")

    def check_empty(self) -> None:
        if self.entry.covered or self.in_place.covered or self.exit.covered:
            raise Stop("conveyor: a board that nobody announced is on it; take it off, then reset")

    def search(self) -> Steps[bool]:
        """Brings a board that is inside to a sensor. False if the journal does not know it."""
        self.show("searching")
        known, config = self._journal.entry, self._config
        if known.board and not known.past_stop and not self.exit.covered:
            if self.in_place.covered or (yield from self._load_the_rest(known.board)):
                return True
        else:
            self.drive.lower_stop = known.past_stop
            self.drive.motor = True
            found = yield from self.until(
                lambda: self.exit.covered or (self.in_place.covered and not known.past_stop),
                config.travel_s,
            )
            self.drive.motor = False
            if found:
                board = known.board or Board.new(config.machine_id, width=config.width_mm)
                self.drive.lower_stop = past_stop = self.exit.covered
                yield from self._amend(board=board, past_stop=past_stop)
                return known.board is not None
            if self.entry.covered or self.in_place.covered:
                raise Stop(f"conveyor: a board is stuck; {_CLEAR_IT}")
        self.drive.lower_stop = False
        yield from self.note(Entry())
        return True

    def misfit(self, board: Board) -> str:
        """Why the rails cannot take it."""
        config, width_mm = self._config, board.width
        if not (width_mm and config.width_mm):
            return ""
        least, most = config.width_axis.range_mm if config.width_axis else [config.width_mm] * 2
        if least - WIDTH_TOLERANCE_MM <= width_mm <= most + WIDTH_TOLERANCE_MM:
            return ""
        return (
            f"conveyor: {board.name} is {width_mm:g} mm wide, which the rails cannot take; "
            "remove it from the machine before"
        )

    def set_width(self, width_mm: float | None) -> Steps[None]:
        target_mm = width_mm or self._config.width_mm

        def is_set() -> bool:
            self.check_empty()
            return abs((self.sense.width_mm or 0) - (target_mm or 0)) <= WIDTH_TOLERANCE_MM / 2

        if self._config.width_axis and not is_set():
            self.show("setting_width")
            self.drive.width_mm = target_mm
            if not (yield from self.until(is_set, self._config.width_s)):
                raise Stop(f"conveyor: the rails did not reach {target_mm:g} mm; free them, reset")
            self.drive.width_mm = None

    def load(self, board: Board) -> Steps[None]:
        """Ends with the board at the stop, or with no board in the journal."""
        yield from self.note(Entry(board=board))
        arrivals, outcome = self.entry.arrivals, (yield from self._take(board))
        never_came = outcome == Outcome.NOT_STARTED and self.entry.arrivals == arrivals
        if outcome != Outcome.COMPLETE and (
            never_came or not (yield from self._load_the_rest(board))
        ):
            yield from self.note(Entry())

    def _take(self, board: Board) -> Steps[Outcome]:
        """One attempt at a handover."""
        drive, link, ticket = self.drive, self.sense.inlet.link, new_token()
        self.show("loading")
        drive.inlet, drive.motor = Signals(link, True, board, ticket), True
        earlier, outcome = self.entry.arrivals - self.entry.covered, Outcome.COMPLETE

        def is_over() -> bool:
            nonlocal outcome
            if self.entry.arrivals > earlier + 1:
                raise Crowded(f"conveyor: a second board followed {board.name}; {_CLEAR_IT}")
            heard = self.sense.inlet
            if heard.ticket == ticket and heard.board and not self._config.hermes_before:
                self._take_mark(heard.board)
            if self.in_place.covered or (self.entry.arrivals > earlier and not self.entry.covered):
                drive.inlet = replace(drive.inlet, ready=False, outcome=Outcome.COMPLETE)
            elif heard.link != link or (heard.ticket == ticket and heard.outcome.is_broken_off):
                outcome = heard.outcome if heard.link == link else Outcome.INCOMPLETE
                drive.inlet = replace(drive.inlet, ready=False, outcome=outcome)
            return self.in_place.covered or outcome != Outcome.COMPLETE

        if not (yield from self.until(is_over, 2 * self._config.travel_s)):
            raise Stop(f"conveyor: jam, {board.name} did not reach the stop; {_CLEAR_IT}")
        drive.motor = False
        return outcome

    def _take_mark(self, heard: Board) -> None:
        """SMEMA's verdict may come after its offer."""
        known = self._journal.entry.board
        if known and heard.failed_board == Quality.FAILED != known.failed_board:
            self._journal.remember(board=known.judged(Quality.FAILED))

    def _amend(self, **changes: object) -> Steps[None]:
        yield from self.note(self._journal.entry.model_copy(update=changes))

    def _load_the_rest(self, board: Board) -> Steps[bool]:
        """After a broken handover, the board may be on either machine, or on both."""

        def offered_again() -> Board | None:
            if not (offer := self.sense.inlet).ready or not offer.board:
                return None
            if not self._config.hermes_before:
                return self._journal.entry.board if self.entry.covered else None
            return offer.board if offer.board.board_id == board.board_id else None

        while True:
            self.show("loading", f"the handover of {board.name} broke off; waiting to resume it")
            yield
            if (yield from self.until(lambda: self.sense.inlet.link, RELINK_S)):
                # Some machines offer a board only to one that is ready. SMEMA's would set off.
                self.drive.inlet = Signals(self.sense.inlet.link, self._config.hermes_before)
                yield from self.until(lambda: self.sense.inlet.ready, REOFFER_S)
            if not (again := offered_again()):
                break
            yield from self._amend(board=again)
            if (yield from self._take(again)) == Outcome.COMPLETE:
                return True
        self.show("searching")
        self.drive.inlet, self.drive.motor = Signals(self.sense.inlet.link), True
        found = yield from self.until(lambda: self.in_place.covered, self._config.travel_s)
        self.drive.motor = False
        if not found and self.entry.covered:
            raise Stop(f"conveyor: jam, {board.name} is stuck at the entry; {_CLEAR_IT}")
        return found

    def settle(self) -> Steps[None]:
        """Before the belt runs again, which could draw a second board out of sight."""
        yield from self.until(lambda: not self.entry.covered, self._config.gap_s)
        self.check_alone()

    def clamp(self) -> Steps[None]:
        config = self._config
        self.show("clamping")
        self.drive.motor = True
        yield from self.until(lambda: False, config.seat_s)
        self.drive.motor = False
        yield from self._move_clamp(shut=True)

    def unclamp(self) -> Steps[None]:
        yield from self._move_clamp(shut=False)

    def _move_clamp(self, *, shut: bool) -> Steps[None]:
        config = self._config
        if config.outputs.clamp is not None:
            self.drive.clamp = shut
            moved = yield from self.until(
                lambda: self.sense.inputs.get("clamped") == shut, config.clamp_s
            )
            if not moved and config.inputs.clamped is not None:
                did_not = "shut" if shut else "open"
                raise Stop(f"conveyor: the clamp did not {did_not}; check its air, then reset")

    def unload(self, board: Board, verdict_stands: Callable[[], bool]) -> Steps[bool]:
        """Offers the board, as often as it takes, until it has gone. False if it is kept back."""
        drive, earlier = self.drive, self.exit.arrivals - self.exit.covered
        at_stop, used = self.in_place.arrivals, drive.outlet.ticket

        def has_gone() -> bool:
            self.check_in_place()
            if self.in_place.arrivals > at_stop:
                raise Crowded(f"conveyor: a second board follows {board.name}; {_CLEAR_IT}")
            heard = self.sense.outlet
            is_taken = self._journal.entry.past_stop and heard.ticket == used
            is_out = self.exit.arrivals > earlier or (
                is_taken and heard.outcome == Outcome.COMPLETE
            )
            return is_out and not (self.exit.covered or self.in_place.covered)

        def is_broken_off() -> bool:
            heard = self.sense.outlet.on(drive.outlet.link)
            return heard.ticket != drive.outlet.ticket or heard.outcome.is_broken_off

        while not has_gone():
            asked = self.sense.outlet
            if not verdict_stands():
                drive.outlet = Signals(asked.link)
                # A start that was meant for this offer must not meet the next.
                yield from self.until(lambda: False, REOFFER_S)
                return False
            self.show("offering", "" if asked.link else "the machine after is not connected")
            drive.outlet = Signals(asked.link, True, board)
            if asked.ticket not in ("", used) and not asked.outcome:
                yield from self._amend(past_stop=True)
                self.show("unloading")
                drive.outlet = Signals(asked.link, True, board, used := asked.ticket)
                drive.lower_stop = True
                drive.motor = not is_broken_off()
                if not (
                    yield from self.until(
                        lambda: has_gone() or is_broken_off(), 2 * self._config.travel_s
                    )
                ):
                    raise Stop(f"conveyor: jam, {board.name} did not leave; {_CLEAR_IT}")
                drive.motor = False
                yield from self.until(has_gone, self._config.gap_s)
                outcome = Outcome.COMPLETE if has_gone() else Outcome.INCOMPLETE
                drive.outlet = replace(drive.outlet, ready=False, outcome=outcome)
            yield
        drive.outlet, drive.lower_stop = replace(drive.outlet, ready=False), False
        yield from self.note(Entry())
        return True
