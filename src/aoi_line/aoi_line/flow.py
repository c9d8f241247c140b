"""A board's way through the cell, and the stop that holds until someone resets it."""

from dataclasses import replace

from aoi_line.board import Board, Quality
from aoi_line.config import ConveyorNodeConfig
from aoi_line.journal import Journal
from aoi_line.moves import Crowded, Drive, Moves, Sense, Steps, Stop
from aoi_line.orders import RESET_AT_START, Answer, Order, order_for
from aoi_line.signals import Outcome, Signals

ATTEMPTS = 3


class Flow:
    def __init__(self, config: ConveyorNodeConfig, journal: Journal, *, is_restart: bool) -> None:
        self._config, self._journal = config, journal
        self._moves = Moves(config, journal)
        self._steps: Steps[None] | None = None
        self._reset_id: str | None = None
        self._stop_id: str | None = None
        self._is_released = False
        self.hazard, self.verdict, self.paused = "", "", False
        inside = journal.entry.board
        self._may_start = not (inside or is_restart or journal.is_damaged)
        may_be_inside = f"{inside.name} may be inside; " if inside else ""
        self.drive.reason = f"conveyor: {may_be_inside}check that it is safe, then reset"

    @property
    def drive(self) -> Drive:
        return self._moves.drive

    @property
    def board(self) -> Board | None:
        return self._journal.entry.board

    def step(self, sense: Sense) -> None:
        self._moves.read(sense)
        cell, self.hazard = sense.cell, ""
        if not sense.inputs["emergency_stop_released"]:
            self.lose_sight("the emergency stop is pressed; release it, then reset")
        elif not sense.inputs["door_closed"]:
            self.lose_sight("a door is open; shut it, then reset")
        elif cell.stop_id and self._stop_id not in (None, cell.stop_id):
            self._stop("stopped on request; reset to go on")
        elif not self._steps and self._is_reset(cell.reset_id):
            self._steps, self._may_start = self._run(), False
        if cell.reset_id is not None:
            self._reset_id, self._stop_id = cell.reset_id, cell.stop_id
        try:
            if self._steps:
                next(self._steps)
        except Stop as stop:
            self._stop(str(stop))
            if isinstance(stop, Crowded):
                self._journal.remember(is_crowded=True)

    def lose_sight(self, hazard: str) -> None:
        """Someone may be reaching in, or nobody can tell."""
        # A reset from before this moment does not count.
        self.hazard, self._reset_id = hazard, None
        self._stop(hazard)

    def release(self) -> str:
        """Lets the held board leave as failed, or says why not."""
        if self.drive.phase != "holding":
            return "no board is held"
        if not self._config.can_mark:
            return "the machine after would take it as good; take it out, then reset"
        self._is_released = True
        return ""

    def _is_reset(self, reset_id: str | None) -> bool:
        if reset_id == RESET_AT_START:
            return self._may_start
        return bool(reset_id) and self._reset_id not in (None, reset_id)

    def _stop(self, reason: str) -> None:
        def broken_off(own: Signals) -> Signals:
            outcome = own.outcome or (Outcome.INCOMPLETE if own.ticket else Outcome.UNDER_WAY)
            return replace(own, ready=False, outcome=outcome)

        inlet, outlet = map(broken_off, (self.drive.inlet, self.drive.outlet))
        self._moves.drive = Drive(reason=reason, inlet=inlet, outlet=outlet)
        self._steps, self._may_start, self.verdict = None, False, ""

    def _run(self) -> Steps[None]:
        """No verdict outlives a stop, since the board may have been touched."""
        moves, refusal = self._moves, ""
        if not (yield from moves.search()):
            refusal = "it was found on the conveyor, and nothing says which board it is"
        elif self._journal.entry.is_crowded:
            refusal = "a second board was beside it"
        elif self._journal.entry.past_stop:
            refusal = "the cell stopped while it was leaving"
        elif self._config.line.after_stop == "reject":
            refusal = "it was inside when the cell stopped"
        while True:
            if board := self.board:
                yield from self._send_on(board, (yield from self._inspect(board, refusal)))
            refusal = ""
            yield from moves.load((yield from self._await_board()))

    def _await_board(self) -> Steps[Board]:
        moves = self._moves
        yield
        if not self._config.hermes_before:
            yield from moves.set_width(None)
        while True:
            offer, cell = moves.sense.inlet, moves.sense.cell
            board = offer.board if offer.ready else None
            misfit = moves.misfit(board) if board else ""
            ready = cell.ready and not self.paused and not misfit
            # A SMEMA machine sets off as soon as it sees that the cell is ready.
            was_ready = self.drive.inlet.ready and not self._config.hermes_before
            if board and (ready or was_ready):
                yield from moves.set_width(board.width)
                if moves.sense.inlet == offer:
                    return board
            else:
                moves.check_empty()
                unlinked = "" if offer.link else "the machine before is not connected"
                paused = "paused; `aoi line CELL.yaml resume` goes on" if self.paused else ""
                moves.show("waiting", cell.reason or paused or misfit or unlinked)
                self.drive.inlet = Signals(offer.link, ready)
            yield

    def _inspect(self, board: Board, refusal: str) -> Steps[Answer]:
        moves, line = self._moves, self._config.line
        order = Order(board, refusal=refusal) if refusal else order_for(board, line)
        yield from moves.settle()
        if is_scanned := not (order.refusal or line.pass_through):
            yield from moves.clamp()
        for attempt in range(ATTEMPTS):
            asked = replace(order, key=f"{order.key}-{attempt}")
            while not ((answer := moves.sense.answer) and answer.key == asked.key):
                self._check_board(is_clamped=is_scanned)
                if moves.sense.cell.ready:
                    self.drive.order = asked
                waits_for = "" if self.drive.order == asked else moves.sense.cell.reason
                moves.show("inspecting", waits_for)
                yield
            self._check_board(is_clamped=is_scanned)
            if answer.is_final:
                self.verdict = answer.verdict
                if is_scanned:
                    yield from moves.unclamp()
                return answer
            reason = answer.reason
            # The cell needs a moment to learn what is wrong with it.
            yield from moves.until(lambda: not moves.sense.cell.ready, 2)
        raise Stop(f"{ATTEMPTS} inspections in a row broke off: {reason}; then reset")

    def _check_board(self, *, is_clamped: bool) -> None:
        self._moves.check_in_place()
        if is_clamped and self.drive.clamp and not self._moves.sense.inputs.get("clamped", True):
            raise Stop("conveyor: the clamp let go; check its air, then reset")

    def _send_on(self, board: Board, answer: Answer) -> Steps[None]:
        """A review counts as it stands, until the board has gone."""
        moves, config, self._is_released = self._moves, self._config, False

        def latest() -> Answer:
            heard = moves.sense.answer
            return heard if heard and heard.key == answer.key else answer

        def to_offer() -> Board | None:
            judged = _judged(board, latest(), passes_through=config.line.pass_through)
            is_decided = answer.verdict == "pass" or latest().review or self._is_released
            holds = config.line.on_fail == "hold" and not config.line.pass_through
            may_leave = config.can_mark or judged.failed_board == Quality.GOOD
            return judged if may_leave and (is_decided or not holds) else None

        def stands() -> bool:
            return latest().review == review

        while True:
            review = latest().review
            if offered := to_offer():
                if (yield from moves.unload(offered, stands)):
                    break
            else:
                moves.check_in_place()
                moves.show("holding", _why_held(board, latest(), can_release=config.can_mark))
                yield
        self.drive.order, self.verdict = None, ""


def _judged(board: Board, answer: Answer, *, passes_through: bool) -> Board:
    """As the machine after is told of it."""
    is_good = answer.verdict == "pass" or (answer.verdict, answer.review) == ("fail", "cleared")
    quality = Quality.UNKNOWN if passes_through else Quality.GOOD if is_good else Quality.FAILED
    units = ["pass" if is_good and each == "fail" else each for each in answer.sub_boards]
    return board.judged(quality, units, answer.serials, answer.unit_serials)


def _why_held(board: Board, answer: Answer, *, can_release: bool) -> str:
    remedy = "take it out and reset" + (", or release it as failed" if can_release else "")
    if answer.verdict == "error":
        return f"{board.name} was not inspected ({answer.reason}); {remedy}"
    if answer.verdict == "fail" and not answer.review:
        return f"{board.name} failed; review its calls, or {remedy}"
    return f"{board.name} is a failed board; {remedy}"
