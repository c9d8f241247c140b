"""The ring-light node."""

from typing import Any

from aoi_interfaces.srv import SetLight

from aoi_core.clock import Deadline
from aoi_core.errors import BadInput
from aoi_core.images import LIGHTS
from aoi_core.ros.node import CellNode, run
from aoi_lighting.config import LightConfig
from aoi_lighting.controllers import RingLight


class LightNode(CellNode[LightConfig]):
    _rings: RingLight | None = None

    def __init__(self) -> None:
        super().__init__("light", LightConfig)
        self._off_at = Deadline(0)
        self.serve(SetLight, "light/set", self._set)
        self.create_timer(0.5, self._turn_off_if_forgotten)

    def open(self) -> None:
        self._rings = RingLight(self.config)

    def make_safe(self) -> None:
        if self._rings:
            self._rings.show(None)

    def close(self) -> None:
        rings, self._rings = self._rings, None
        if rings:
            rings.close()

    def details(self) -> dict[str, object]:
        lit = sorted(self._rings.maybe_on.copy()) if self._rings else []
        return {"port": self.config.port, "on": " ".join(lit)}

    def _set(self, request: Any, reply: Any) -> None:
        if request.light and request.light not in LIGHTS:
            raise BadInput(f"light: no ring '{request.light}'; use {', '.join(LIGHTS)} or nothing")
        assert self._rings, "an active node is configured"
        self._off_at = Deadline(self.config.max_on_s)
        self._rings.show(request.light or None)

    def _turn_off_if_forgotten(self) -> None:
        if self._rings and self._rings.maybe_on and self._off_at.passed:
            self.attempt(self.make_safe)


def main() -> None:
    run(LightNode)


if __name__ == "__main__":
    main()
