"""Keeps the cell's calibration: makes it, loads it, and checks that it still holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces import msg

from aoi_camera.calibration.procedure import calibrate, check_drift, one_picture
from aoi_camera.calibration.stored import Commissioning, load_calibration, save_calibration
from aoi_camera.calibration.target import focus_score
from aoi_cell.config import CellConfig
from aoi_cell.ros.scanner import Scanner, make_plan
from aoi_core.calibration import Calibration
from aoi_core.clock import Deadline
from aoi_core.errors import BadInput, Drifted, NotReady, Overdue
from aoi_core.geometry import Array, Box
from aoi_core.images import LIGHTS
from aoi_core.ros import qos
from aoi_core.ros.calls import Check, wait_until
from aoi_core.ros.messages import calibration_message
from aoi_core.scan import Progress, Window


@dataclass(frozen=True)
class _GraphRig:
    scanner: Scanner
    latest_tags: dict[str, msg.FrameTag]
    check: Check

    def shoot(
        self,
        stops_mm: Array,
        on_picture: Callable[[int, Array], object],
        *,
        exposure_us: Sequence[float],
        lit: bool = True,
    ) -> Sequence[float]:
        plan = make_plan(
            [Window(tuple(mm), Box(0, 0, 0, 0), np.eye(3)) for mm in stops_mm],
            None,
            purpose=msg.ScanPlan.CALIBRATE if lit else msg.ScanPlan.DARK_FIELD,
            exposure_us=np.array(exposure_us, float),
        )
        self.scanner.scan(plan, on_picture, self.check)
        tags = self.latest_tags
        if not wait_until(lambda: all(tags[light].scan_id == plan.scan_id for light in LIGHTS), 5):
            raise Overdue("camera: its tags did not arrive; check that it is running")
        return [tags[light].exposure_us for light in LIGHTS]


class Calibrator:
    def __init__(self, node: Any, config: CellConfig, scanner: Scanner) -> None:
        self._config, self._scanner = config, scanner
        self._tags = dict[str, msg.FrameTag].fromkeys(LIGHTS, msg.FrameTag())
        node.create_subscription(
            msg.FrameTag, "camera/tag", lambda tag: self._tags.update({tag.light: tag}), qos.EVENTS
        )
        self._publisher = node.create_publisher(msg.Calibration, "calibration", qos.LATCHED)
        self.in_force: Commissioning | None = None
        self._next_check = Deadline(0)
        self.drift = ""
        """What the last check found, if it failed."""

    def calibrate(self, check: Check, progress: Progress) -> tuple[Path, Commissioning]:
        self.in_force = None
        made = calibrate(self._rig(check), self._config, progress)
        revision = save_calibration(made, self._config.calibration.absolute())
        self._adopt(made)
        return revision, made

    def take_up_stored(self, check: Check) -> None:
        self.in_force = None
        # Should this check fail, each board repeats it, and is told why it cannot be inspected.
        self._adopt(self._load())
        self.check_now(check)

    def for_a_board(self, check: Check) -> Calibration:
        """Checks for drift when that is due. It stays due until a check is passed."""
        if not (stored := self.in_force):
            # A reset is no remedy where there is none to take up.
            self._load()
            raise NotReady("cell: waiting for a reset; check that it is clear, then `aoi reset`")
        if self._next_check.passed:
            try:
                check_drift(self._rig(check), self._config, stored)
            except Drifted as drift:
                self.drift = str(drift)
                raise
            self._next_check, self.drift = Deadline(self._config.drift_check_s), ""
        return stored.calibration

    def check_now(self, check: Check) -> None:
        self._next_check = Deadline(0)
        self.for_a_board(check)

    def focus(self, check: Check) -> float:
        # Someone is moving the camera, so the next board must not trust the scale.
        self._next_check = Deadline(0)
        return focus_score(one_picture(self._rig(check), self._config.target_mm, (0, 0, 0))[0])

    def look(self, start: str, step_mm: Array, check: Check) -> tuple[Array, Array]:
        """For setting up: where the stage then is, and the picture there."""
        config, shot = self._config, self._tags[LIGHTS[-1]]
        places = {"origin": config.board_origin_mm, "target": config.target_mm}
        places |= {"white_tile": config.white_tile_mm}
        places[""] = shot.stage_mm if shot.scan_id else config.board_origin_mm
        if start not in places or not np.isfinite(step_mm).all():
            raise BadInput("cell: jog by a number of mm, from origin, target, white_tile or here")
        x, y = (position_mm := places[start] + step_mm).tolist()
        exposure_us = self.in_force.calibration.exposure_us if self.in_force else (0, 0, 0)
        return position_mm, one_picture(self._rig(check), (x, y), exposure_us)[0]

    def _load(self) -> Commissioning:
        if not (stored := load_calibration(self._config.calibration)):
            raise NotReady("cell: not calibrated; run `aoi calibrate`")
        return stored

    def _adopt(self, commissioning: Commissioning) -> None:
        self.in_force, self._next_check = commissioning, Deadline(self._config.drift_check_s)
        self.drift = ""
        self._publisher.publish(calibration_message(commissioning.calibration))

    def _rig(self, check: Check) -> _GraphRig:
        return _GraphRig(self._scanner, self._tags, check)
