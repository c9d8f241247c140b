"""The virtual cell: emulated controllers on ptys, and frames for Basler's emulator."""

import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np
from aoi_interfaces.srv import LoadBoard, RenderFrame

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import read_image, write_image
from aoi_core.ros.node import CellNode, run
from aoi_sim.config import VirtualCellConfig
from aoi_sim.devices.grbl import GrblEmulator
from aoi_sim.devices.lights import GardasoftEmulator, OptEmulator
from aoi_sim.devices.terminal import Terminal
from aoi_sim.world import World


class VirtualCellNode(CellNode[VirtualCellConfig]):
    def __init__(self) -> None:
        super().__init__("virtual_cell", VirtualCellConfig)
        self._grbl = GrblEmulator(self.config.travel_mm)
        self._lights = OptEmulator() if self.config.light_protocol == "opt" else GardasoftEmulator()
        self._world = World(self.config)
        self._in_use = threading.Lock()
        self._resources = ExitStack()
        self.serve(LoadBoard, "virtual_cell/load_board", self._load_board)
        self.serve(RenderFrame, "virtual_cell/render", self._render)

    def open(self) -> None:
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="aoi-frame-"))
        self._frame_file = Path(folder, "frame.bmp")
        self._resources.callback(Terminal(self._grbl, self.config.stage_port).close)
        self._resources.callback(Terminal(self._lights, self.config.light_port).close)
        if self.config.board:
            self._world.lay_board(read_image(self.config.board), image_from_board=np.eye(3))

    def close(self) -> None:
        self._resources.close()

    def make_safe(self) -> None:
        """Real controllers outlive their drivers, and so get to hear "stop" and "off"."""
        deadline = time.monotonic() + 1
        while self._is_live() and time.monotonic() < deadline:
            time.sleep(0.02)
        state = "LEFT RUNNING" if self._is_live() else "stage still, lights off"
        self.get_logger().info(state)

    def details(self) -> dict[str, object]:
        return {"moving": self._grbl.is_moving, "lit": any(self._lights.percent.values())}

    def _is_live(self) -> bool:
        return any(self.details().values())

    def _load_board(self, request: Any, reply: Any) -> None:
        image = read_image(_path(request.image))
        heights = _read_heights(_path(request.heights), image) if request.heights else None
        with self._in_use:
            self._world.lay_board(
                image, image_from_board=request.image_from_board.reshape(3, 3), height_um=heights
            )

    def _render(self, request: Any, reply: Any) -> None:
        rings = [self._lights.percent.get(channel, 0) for channel in self.config.ring_channels]
        with self._in_use:
            view = self._world.view(self._grbl.move, time.monotonic())
            frame = self._world.optics.expose(view, rings, request.exposure_us, request.gain_db)
        write_image(self._frame_file, frame)
        reply.path = str(self._frame_file)


def _path(quoted: str) -> Path:
    return Path(unquote(quoted, errors="surrogateescape"))


def _read_heights(path: Path, image: Array) -> Array:
    heights = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)
    if heights is None or heights.shape != image.shape[:2]:
        raise BadInput(f"{path}: not a picture of heights of the same size as the board's")
    return heights


def main() -> None:
    run(VirtualCellNode)


if __name__ == "__main__":
    main()
