"""The conveyor's logic and both Hermes ends against the virtual plant, in made-up time."""

import itertools
import random
from dataclasses import replace
from pathlib import Path

from defusedxml.ElementTree import fromstring

from aoi_line.config import ConveyorNodeConfig
from aoi_line.conveyor import Conveyor
from aoi_line.hermes.ends import Giver, Taker
from aoi_line.hermes.messages import Reader, encoded
from aoi_line.moves import Sense
from aoi_line.orders import Answer, CellView
from aoi_line.signals import Signals
from aoi_sim.line import neighbours
from aoi_sim.line.plant import Piece, Plant

TICK_S = 0.025
INPUTS = "emergency_stop_released", "door_closed", "entry", "in_place", "exit", "clamped"


def conveyor_config(journal, *, before=True, after=True, marks=True, **changes):
    """`before` and `after` are true for Hermes."""
    inputs = [
        *INPUTS,
        *["board_available", "failed_board"] * (not before),
        *["machine_ready"] * (not after),
    ]
    outputs = ["motor", "lower_stop", "clamp", *["machine_ready"] * (not before)]
    outputs += ["board_available", *["failed_board"] * marks] * (not after)
    return ConveyorNodeConfig.model_validate(
        {
            "host": "127.0.0.1",
            "inputs": {name: number for number, name in enumerate(inputs)},
            "outputs": {name: number for number, name in enumerate(outputs)},
            "hermes_before": before,
            "hermes_after": after,
            "journal": journal,
            "travel_s": 2,
            "gap_s": 0.05,
            "line": {"on_fail": "pass_on"},
        }
        | changes
    )


class Cable:
    """Delays the bytes, and cuts them anywhere."""

    def __init__(self, machine, kind, choices):
        self._machine, self._kind, self._choices = machine, kind, choices
        self.end, self.is_cut = None, False

    def step(self, wanted):
        if self.is_cut:
            self.end = None
            self._machine.disconnect()
            return Signals()
        if not self.end:
            self.end, self._reader, self._coming = self._kind("cell", 1), Reader(), b""
            self._machine.connect()
        self._coming += b"".join(self._machine.outbox)
        self._machine.outbox.clear()
        size = self._choices.randrange(600)
        chunk, self._coming = self._coming[:size], self._coming[size:]
        for body in self._reader.feed(chunk):
            self.end.receive(body)
        self.end.follow(wanted)
        while self.end.outbox and self._choices.random() < 0.7:
            self._machine.receive(fromstring(encoded(self.end.outbox.popleft()))[0])
        return self.end.heard


class Bench:
    """Its cell passes a board whose picture is named `good`, if that is what lies at the stop."""

    def __init__(self, config, kinds, *, seed=0, announce=lambda piece: {}):
        self.config, self.now_s, choices = config, 1.0, random.Random(seed)
        self.plant = plant = Plant(config.watchdog_s, config.width_mm)
        self.pieces = [
            Piece(n, Path(k), is_marked_failed=k == "marked") for n, k in enumerate(kinds, 1)
        ]
        self.left, self.orders, self.cables = [], [], {}
        self.cell, self.answer, self.trouble = CellView(True, False, "", "start", ""), None, ""
        self._ids, self._due_s = itertools.count(), 0

        def note(piece, told):
            self.left.append((piece, dict(told)))

        if config.hermes_before:
            before = neighbours.HermesBefore(plant, iter(self.pieces), announce)
            self.cables["upstream"] = Cable(before, Taker, choices)
        else:
            before = neighbours.SmemaBefore(plant, iter(self.pieces))
        if config.hermes_after:
            after = neighbours.HermesAfter(plant, note)
            self.cables["downstream"] = Cable(after, Giver, choices)
        else:
            after = neighbours.SmemaAfter(plant, note, has_good_contact=False)
        self._machines, self.conveyor = (before, after), Conveyor(config)
        self.is_frozen = False

    @property
    def flow(self):
        return self.conveyor.flow

    @property
    def qualities(self):
        return [{"1": "good", "2": "failed"}.get(told.get("FailedBoard")) for _, told in self.left]

    def restart(self, *, is_restart=True):
        self.conveyor = Conveyor(self.config, is_restart=is_restart)

    def reset(self):
        self.cell = replace(self.cell, reset_id=f"reset {next(self._ids)}")

    def tend(self):
        """As an operator: push back a second board that the cell names, and reset."""
        if "second board" in self.flow.drive.reason:
            self.plant.pieces[-1].front_mm = 0
            self.run(0.2)
        self.reset()

    def run(self, seconds, until=lambda: False):
        for _ in range(round(seconds / TICK_S)):
            if until():
                return True
            self.step()
        return until()

    def run_to(self, phase):
        assert self.run(60, lambda: self.flow.drive.phase == phase), self.flow.drive

    def step(self):
        self.now_s += TICK_S
        plant, drive = self.plant, self.flow.drive
        plant.step(TICK_S)
        for machine in self._machines:
            machine.step()
        inlet, outlet = (
            self.cables[side].step(own) if side in self.cables else Signals()
            for side, own in (("upstream", drive.inlet), ("downstream", drive.outlet))
        )
        if self.is_frozen:
            return
        self._inspect(drive.order)
        inputs = {
            name: on for name, on in plant.inputs().items() if name in self.config.inputs.wired()
        }
        self.conveyor.step(
            Sense(self.now_s, inputs, plant.width_mm, inlet, outlet, self.cell, self.answer)
        )
        wired = self.config.outputs.wired()
        plant.set_coils({name: on for name, on in self.conveyor.outputs().items() if name in wired})
        plant.target_width_mm = self.flow.drive.width_mm or plant.target_width_mm
        self.conveyor.done(self.now_s)
        if {"door", "emergency_stop"} & plant.faults:
            assert not plant.coils["motor"] and not plant.coils["clamp"]

    def _inspect(self, order):
        if not order:
            self.answer = None
        elif not self.orders or order is not self.orders[-1]:
            self.orders.append(order)
            self.answer, self._due_s = None, self.now_s + 0.2
        elif not self.answer and self.now_s > self._due_s:
            self.answer, piece = (
                Answer(order.key, reason=order.refusal, is_final=True),
                self.plant.at_stop,
            )
            if self.trouble:
                self.answer = Answer(order.key, reason=self.trouble)
            elif piece and not (order.refusal or self.config.line.pass_through):
                assert self.flow.drive.clamp
                assert order.board.board_id == piece.board_id or not self.config.hermes_before
                piece.frames += 1
                self.answer = replace(
                    self.answer, verdict="fail" if piece.picture.name == "bad" else "pass"
                )
