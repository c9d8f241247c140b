"""Joins the flow to the contacts: those of the conveyor, and SMEMA's where a side has no Hermes."""

from collections.abc import Mapping
from dataclasses import replace

from aoi_line.config import ConveyorNodeConfig
from aoi_line.flow import Flow
from aoi_line.journal import Journal
from aoi_line.moves import Sense
from aoi_line.smema import SmemaInlet, SmemaOutlet


class Conveyor:
    def __init__(self, config: ConveyorNodeConfig, *, is_restart: bool = False) -> None:
        self._config = config
        self.flow = Flow(config, Journal(config.journal), is_restart=is_restart)
        self._inlet = None if config.hermes_before else SmemaInlet(config.machine_id)
        self._outlet = None if config.hermes_after else SmemaOutlet()
        self._done_s: float | None = None
        self._needs_reset, self._unreached = False, ""

    @property
    def hazard(self) -> str:
        return self._unreached or self.flow.hazard

    def miss(self, cause: str, now_s: float) -> None:
        """The module did not answer. One lost request is no reason to stop."""
        if self._done_s is None:
            self._unreached = cause
        elif now_s - self._done_s > self._config.watchdog_s:
            self.flow.lose_sight(f"{cause}; then reset")

    def done(self, now_s: float) -> None:
        """The module has the outputs."""
        self._done_s, self._unreached = now_s, ""

    def step(self, sense: Sense) -> None:
        drive, blind_s = self.flow.drive, sense.now_s - (self._done_s or sense.now_s)
        self._needs_reset = sense.cell.needs_reset
        if blind_s > self._config.watchdog_s:
            self.flow.lose_sight("the door went unwatched for a while; check the cell, then reset")
            return
        if self._inlet:
            sense = replace(sense, inlet=self._inlet.hear(sense.inputs, drive.inlet, sense.now_s))
        if self._outlet:
            sense = replace(sense, outlet=self._outlet.hear(sense.inputs, drive.outlet))
        self.flow.step(sense)

    def outputs(self) -> Mapping[str, bool]:
        drive = self.flow.drive
        return {
            "motor": drive.motor,
            "lower_stop": drive.lower_stop,
            "clamp": drive.clamp,
            "attention": self._needs_reset or drive.phase in ("stopped", "holding"),
            **(self._inlet.contacts(drive.inlet) if self._inlet else {}),
            **(self._outlet.contacts(drive.outlet) if self._outlet else {}),
        }
