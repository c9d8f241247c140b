"""The machines before and after the virtual cell. They share no code with the cell's protocols."""

from collections.abc import Callable, Iterator, Mapping
from xml.etree.ElementTree import Element, tostring

from aoi_sim.line.plant import BOARD_MM, Piece, Plant

Told = Callable[[Piece, Mapping[str, str]], None]
"""Gets each board that has arrived, with the Hermes attributes that were given for it."""


class Machine:
    def __init__(self, plant: Plant) -> None:
        self._plant, self.outbox = plant, list[bytes]()
        self._is_linked = self._is_finished = self._is_stopped = False
        self._moving = ""

    def step(self) -> None:
        raise NotImplementedError

    def connect(self) -> None:
        """A Hermes connection has opened."""

    def disconnect(self) -> None:
        self._is_linked, self._moving, self.outbox = False, "", []

    def receive(self, body: Element) -> None:
        """A Hermes message has come."""

    def _say(self, name: str, **attributes: object) -> None:
        root = Element("Hermes")
        root.append(Element(name, {key: str(value) for key, value in attributes.items()}))
        self.outbox.append(tostring(root))

    def _describe(self, name: str) -> None:
        self._say("ServiceDescription", MachineId=name, LaneId=1, Version="1.5")


class Before(Machine):
    def __init__(self, plant: Plant, pieces: Iterator[Piece]) -> None:
        super().__init__(plant)
        self._pieces = pieces
        self._piece: Piece | None = None

    def _is_gone(self) -> bool:
        piece = self._piece
        return not piece or piece not in self._plant.pieces or piece.front_mm > BOARD_MM

    def _fetch(self) -> Piece | None:
        if self._is_gone():
            self._piece = next(self._pieces, None)
            self._plant.pieces.extend(filter(None, [self._piece]))
        return self._piece


class SmemaBefore(Before):
    _pause = 0

    def step(self) -> None:
        if self._piece and self._is_gone():
            self._piece, self._pause = None, 20
        self._pause = max(self._pause - 1, 0)
        piece = None if self._pause else self._fetch()
        is_failed = bool(piece and piece.is_marked_failed)
        self._plant.contacts |= {"board_available": bool(piece), "failed_board": is_failed}
        self._plant.contacts["good_board"] = bool(piece) and not is_failed
        self._plant.runs_before = bool(piece and self._plant.coils.get("machine_ready"))


class HermesBefore(Before):
    def __init__(
        self,
        plant: Plant,
        pieces: Iterator[Piece],
        announce: Callable[[Piece], Mapping[str, object]],
    ) -> None:
        super().__init__(plant, pieces)
        self._announce, self._offered = announce, ""

    def disconnect(self) -> None:
        super().disconnect()
        self._offered = ""

    def receive(self, body: Element) -> None:
        if body.tag == "ServiceDescription":
            self._is_linked = True
            self._describe("virtual machine before")
        elif body.tag == "StartTransport":
            self._moving, self._is_finished, self._is_stopped = body.attrib["BoardId"], False, False
            if self._moving != self._offered:
                self._finish(1)
            self._offered = ""
        elif body.tag == "StopTransport":
            self._is_stopped = True

    def step(self) -> None:
        if self._moving and not self._is_finished and (self._is_gone() or self._is_stopped):
            self._finish(3 if self._is_gone() else 2)
        if self._is_finished and self._is_stopped:
            self._moving = ""
        if self._offered and self._is_gone():
            self._offered = ""
            self._say("RevokeBoardAvailable")
        if self._is_linked and not (self._moving or self._offered) and (piece := self._fetch()):
            self._offered, quality = piece.board_id, 1 + piece.is_marked_failed
            known = {"BoardId": piece.board_id, "BoardIdCreatedBy": "virtual machine before"}
            self._say(
                "BoardAvailable",
                **known,
                FailedBoard=quality,
                FlippedBoard=1,
                **self._announce(piece),
            )
        self._plant.runs_before = bool(self._moving) and not self._is_finished

    def _finish(self, state: int) -> None:
        self._is_finished = True
        self._say("TransportFinished", TransferState=state, BoardId=self._moving)


class After(Machine):
    def __init__(self, plant: Plant, told: Told) -> None:
        super().__init__(plant)
        self._told, self._known = told, dict[str, str]()
        plant.on_arrival = self._arrive

    def step(self) -> None:
        """Without a protocol, it takes whatever comes."""
        self._plant.runs_after = True

    def _arrive(self, piece: Piece) -> None:
        self._told(piece, self._known)
        self._known = {}


class SmemaAfter(After):
    def __init__(self, plant: Plant, told: Told, *, has_good_contact: bool) -> None:
        super().__init__(plant, told)
        self._has_good_contact = has_good_contact

    def step(self) -> None:
        coils, is_ready = self._plant.coils, "blocked" not in self._plant.faults
        self._plant.contacts["machine_ready"] = is_ready
        self._plant.runs_after = is_ready and bool(coils.get("board_available"))
        if self._plant.runs_after:
            is_good = (
                coils.get("good_board") if self._has_good_contact else not coils.get("failed_board")
            )
            self._known = {"FailedBoard": "1" if is_good else "2"}


class HermesAfter(After):
    _is_ready = False
    _offer: dict[str, str] | None = None

    def connect(self) -> None:
        self._describe("virtual machine after")

    def disconnect(self) -> None:
        super().disconnect()
        self._is_ready, self._offer = False, None

    def receive(self, body: Element) -> None:
        if body.tag == "ServiceDescription":
            self._is_linked = True
        elif body.tag in ("BoardAvailable", "RevokeBoardAvailable") and not self._moving:
            self._offer = body.attrib or None
        elif body.tag == "TransportFinished":
            self._is_finished = True
            self._stop(int(body.attrib["TransferState"]))

    def step(self) -> None:
        if self._is_finished and self._is_stopped:
            self._moving = ""
        if self._is_linked and not self._moving:
            if self._is_ready != (is_ready := "blocked" not in self._plant.faults):
                self._is_ready = is_ready
                if is_ready:
                    self._say("MachineReady", FailedBoard=0)
                else:
                    self._say("RevokeMachineReady")
            if self._is_ready and self._offer:
                self._known, self._offer, self._is_ready = self._offer, None, False
                self._moving = self._known["BoardId"]
                self._is_finished = self._is_stopped = False
                self._say("StartTransport", BoardId=self._moving)
        self._plant.runs_after = bool(self._moving) and not self._is_stopped

    def _arrive(self, piece: Piece) -> None:
        super()._arrive(piece)
        self._stop(3)

    def _stop(self, state: int) -> None:
        if self._moving and not self._is_stopped:
            self._is_stopped = True
            self._say("StopTransport", TransferState=state, BoardId=self._moving)
