"""The stage node."""

from typing import Any

from aoi_interfaces.srv import Command, MoveStage

from aoi_core.ros.node import CellNode, run
from aoi_stage.config import StageConfig
from aoi_stage.grbl import GrblStage


class StageNode(CellNode[StageConfig]):
    _stage: GrblStage | None = None

    def __init__(self) -> None:
        super().__init__("stage", StageConfig)
        self.serve(Command, "stage/home", lambda *_: self._opened().home())
        self.serve(Command, "stage/stop", lambda *_: self._opened().stop())
        self.serve(MoveStage, "stage/move", self._move)

    def open(self) -> None:
        self._stage = GrblStage(self.config)

    def make_safe(self) -> None:
        if self._stage:
            self._stage.stop()

    def close(self) -> None:
        if self._stage:
            self._stage.close()
        self._stage = None

    def details(self) -> dict[str, object]:
        return {"port": self.config.port, "homed": bool(self._stage and self._stage.homed)}

    def _opened(self) -> GrblStage:
        assert self._stage, "an active node is configured"
        return self._stage

    def _move(self, request: Any, reply: Any) -> None:
        reply.position_mm = list(self._opened().move_to(*request.target_mm.tolist()))


def main() -> None:
    run(StageNode)


if __name__ == "__main__":
    main()
