"""What a person asks of the cell to set it up: focus, jog, calibrate, and photograph a board."""

import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aoi_interfaces.action import Calibrate, Photograph
from aoi_interfaces.msg import Measurement
from aoi_interfaces.srv import Focus, Jog, SetLight

from aoi_cell.config import CellNodeConfig
from aoi_cell.photographs import write_picture
from aoi_cell.ros.cycle import Cycle
from aoi_cell.ros.judge import Judge
from aoi_cell.ros.keeper import Keeper
from aoi_cell.ros.machine import Machine
from aoi_cell.ros.scanner import new_scan_id
from aoi_core.errors import BadInput, NotReady
from aoi_core.images import LIGHTS, encode_image, shrunk
from aoi_core.ros.actions import Goal, serve_action
from aoi_core.ros.calls import Remote
from aoi_core.ros.node import CellNode
from aoi_core.scan import Progress

JOG_PICTURE_PX = 1280


class SetUp:
    def __init__(
        self,
        node: CellNode[CellNodeConfig],
        machine: Machine,
        cycle: Cycle,
        judge: Judge,
        keeper: Keeper,
    ) -> None:
        self._node, self._machine, self._cycle = node, machine, cycle
        self._judge, self._keeper = judge, keeper
        self._light = Remote(node, SetLight, "light/set", owner="light")
        node.serve(Focus, "focus", self._focus)
        node.serve(Jog, "jog", self._jog)
        self._serve(Calibrate, "calibrate", self._calibrate)
        self._serve(Photograph, "photograph", self._photograph)

    def _serve(
        self, action: Any, name: str, handler: Callable[[Goal, Any, Progress], None]
    ) -> None:
        """Offer an action whose handler fills in the result or raises."""

        def execute(goal: Goal) -> Any:
            reply = action.Result()

            def progress(phase: str, done: int, total: int) -> None:
                goal.feedback(action.Feedback(phase=phase, done=done, total=total))

            def work() -> None:
                goal.check()
                handler(goal, reply, progress)

            reply.fault = self._node.attempt(work)
            goal.finish(reply.fault)
            return reply

        serve_action(self._node, action, name, execute)

    def _focus(self, request: Any, reply: Any) -> None:
        machine = self._machine
        with machine.alone():
            try:
                reply.score = machine.calibrator.focus(machine.check)
            except NotReady:
                machine.home(machine.check)
                reply.score = machine.calibrator.focus(machine.check)

    def _jog(self, request: Any, reply: Any) -> None:
        if request.light not in ("", *LIGHTS):
            raise BadInput(f"cell: no ring '{request.light}'; use {', '.join(LIGHTS)} or nothing")
        machine = self._machine
        with machine.alone():
            reply.position_mm, seen = machine.calibrator.look(
                request.start, request.step_mm, machine.check
            )
            self._light(light=request.light, timeout_s=self._node.config.service_timeout_s)
        seen = seen[..., LIGHTS.index(request.light)] if request.light else seen
        file = encode_image(shrunk(seen, JOG_PICTURE_PX)[0], ".jpg")
        reply.picture.format, reply.picture.data = "jpeg", array.array("B", file)

    def _calibrate(self, goal: Goal, reply: Any, progress: Progress) -> None:
        path, made = self._machine.calibrate(self._machine.check_of(goal), progress)
        reply.path = str(path)
        reply.measurements = [Measurement(name=n, value=v, unit=u) for n, v, u in made.measurements]

    def _photograph(self, goal: Goal, reply: Any, progress: Progress) -> None:
        request, check = goal.request, self._machine.check_of(goal)
        with self._machine.alone():
            calibration = self._machine.calibrator.for_a_board(check)
            if request.recipe:
                self._keeper.make_room(self._judge.recipe(Path(request.recipe)).board.area)
                picture = self._cycle.photograph(Path(request.recipe), calibration, progress, check)
            else:
                self._keeper.make_room(0)
                picture = self._cycle.survey(request.size_mm, calibration, progress, check)
        path = self._keeper.folder / f"taught/{new_scan_id()}.tif"
        write_picture(path, picture)
        reply.path, reply.um_per_px = str(path), calibration.mm_per_px * 1000
