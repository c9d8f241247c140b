"""The virtual cell: emulated controllers on ptys, and frames for Basler's emulator."""

import random
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import cv2
import numpy as np
from aoi_interfaces.srv import LoadBoard, RenderFrame, Upset

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.images import read_image, write_image
from aoi_core.ros.node import CellNode, run
from aoi_sim.config import VirtualCellConfig
from aoi_sim.devices.grbl import GrblEmulator
from aoi_sim.devices.lights import GardasoftEmulator, OptEmulator
from aoi_sim.devices.terminal import Terminal
from aoi_sim.line.plant import Piece
from aoi_sim.line.running import LINE_FAULTS, VirtualLine
from aoi_sim.world import World

DEVICE_FAULTS = ("lamp", "stage_alarm", "stage_cable", "light_cable", "stage_noise", "light_noise")
_picture = lru_cache(maxsize=4)(read_image)


class VirtualCellNode(CellNode[VirtualCellConfig]):
    _line: VirtualLine | None = None
    _laid: Piece | None = None
    _kept: dict[object, Path] | None = None

    def __init__(self) -> None:
        super().__init__("virtual_cell", VirtualCellConfig)
        self._grbl = GrblEmulator(self.config.travel_mm)
        self._lights = OptEmulator() if self.config.light_protocol == "opt" else GardasoftEmulator()
        self._world = World(self.config)
        self._in_use = threading.Lock()
        self._resources = ExitStack()
        self.serve(LoadBoard, "virtual_cell/load_board", self._load_board)
        self.serve(RenderFrame, "virtual_cell/render", self._render)
        self.serve(Upset, "virtual_cell/upset", self._upset)
        self._noise = random.Random(self.config.seed)

    def open(self) -> None:
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="aoi-frame-"))
        self._frame_file = Path(folder, "frame.bmp")
        if line := self.config.line:
            for path in line.boards:
                if not path.is_file():
                    raise BadInput(f"virtual.boards: {path} is not a file")
            self._line = self._resources.enter_context(VirtualLine(line))
            self._line.start()
        self._ports = {
            "stage": Terminal(self._grbl, self.config.stage_port),
            "light": Terminal(self._lights, self.config.light_port),
        }
        for terminal in self._ports.values():
            self._resources.callback(terminal.close)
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
        live = {"moving": self._grbl.is_moving, "lit": any(self._lights.percent.values())}
        return {**live, "belt": bool(self._line and self._line.plant.coils.get("motor"))}

    def _is_live(self) -> bool:
        return any(self.details().values())

    def _load_board(self, request: Any, reply: Any) -> None:
        image = read_image(_path(request.image))
        heights = _read_heights(_path(request.heights), image) if request.heights else None
        with self._in_use:
            self._world.lay_board(
                image, image_from_board=request.image_from_board.reshape(3, 3), height_um=heights
            )
            for path in (self._kept or {}).values():
                path.unlink()
            self._kept = {} if self.config.keep_frames and not self._line else None

    def _upset(self, request: Any, reply: Any) -> None:
        name, present = request.name, request.present
        device, _, kind = name.partition("_")
        if self._line and name in LINE_FAULTS:
            self._line.upset(name, present=present)
        elif name in LINE_FAULTS:
            raise BadInput(f"virtual cell: '{name}' needs a conveyor; see `aoi demo --line`")
        elif name not in DEVICE_FAULTS:
            known = ", ".join(DEVICE_FAULTS + (LINE_FAULTS if self._line else ()))
            raise BadInput(f"virtual cell: no fault '{name[:60]}'; there are {known}")
        elif name == "lamp":
            self._lights.burnt_out = (
                {self._noise.choice(self.config.ring_channels)} if present else set()
            )
        elif kind == "cable":
            self._ports[device].unplug() if present else self._ports[device].plug()
        elif kind == "noise" and present:
            self._ports[device].garble(self._noise.randbytes(self._noise.randrange(1, 200)))
        elif present:
            self._grbl.trip()

    def _follow_conveyor(self, piece: Piece | None) -> None:
        if piece is not self._laid:
            self._laid = piece
            self._world.take_board()
            if piece:
                self._world.lay_board(_picture(piece.picture), image_from_board=np.eye(3))
        if piece:
            piece.frames += 1

    def _render(self, request: Any, reply: Any) -> None:
        rings = [self._lights.shining.get(channel, 0) for channel in self.config.ring_channels]
        path, shot = self._frame_file, (self._grbl.move.end, *rings, request.exposure_us)
        with self._in_use:
            if self._kept is not None:
                path = self._kept.setdefault(shot, path.with_stem(f"kept_{len(self._kept)}"))
            reply.path = str(path)
            if self._kept and path.exists():
                return
            if self._line:
                self._follow_conveyor(self._line.plant.at_stop)
            view = self._world.view(self._grbl.move, time.monotonic())
            frame = self._world.optics.expose(view, rings, request.exposure_us, request.gain_db)
        write_image(path, frame)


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
