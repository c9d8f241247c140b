"""The virtual belt: frames for Basler's emulator, and a gate behind a Modbus I/O module."""

import json
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from aoi_interfaces.srv import RenderFrame
from pymodbus.simulator import DataType, SimData, SimDevice

from aoi_core.clock import Deadline
from aoi_core.images import grey, write_image
from aoi_core.modbus import ModbusServer
from aoi_core.ros.node import CellNode, run
from aoi_sim.belt import VirtualBelt, drive
from aoi_sim.config import VirtualBeltConfig

TICK_S, WATCHDOG_S, USUAL_PX_S = 0.01, 2, 150


class VirtualBeltNode(CellNode[VirtualBeltConfig]):
    def __init__(self) -> None:
        super().__init__("virtual_cell", VirtualBeltConfig)
        self._belt = VirtualBelt(self.config.seed, self.config.count, size_px=self.config.frame_px)
        self._lock, self._resources = threading.Lock(), ExitStack()
        self._coils, self._watchdog = dict[int, bool](), Deadline(0)
        self._is_watched = False
        self.serve(RenderFrame, "virtual_cell/render", self._render)

    def open(self) -> None:
        folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="aoi-frame-"))
        self._frame_file, config = Path(folder, "frame.bmp"), self.config
        if config.io_port:
            count = (max(config.running, *config.reject) // 16 + 1) * 16
            bits = [SimData(0, values=[False] * count, datatype=DataType.BITS)]
            word = [SimData(0, datatype=DataType.REGISTERS)]
            device = SimDevice(0, (bits, bits, word, word), action=self._on_request)
            self._resources.callback(ModbusServer(device, "127.0.0.1", config.io_port).close)
        threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        self._resources.close()

    async def _on_request(
        self, function: int, _: int, address: int, __: int, ___: Any, values: Any
    ) -> None:
        if values and function in (5, 15):
            self._coils = self._coils | dict(enumerate(values, address))
            self._watchdog = Deadline(WATCHDOG_S)

    def _run(self) -> None:
        config = self.config
        speeds = drive(self.config.seed, usual_px=USUAL_PX_S)
        last_s = time.monotonic()
        speed_px_s, change = 0.0, Deadline(0)
        while not self.stopping:
            time.sleep(TICK_S)
            if change.passed:
                (speed_px_s, _), change = next(speeds), Deadline(0.04)
            coils, now_s = {} if self._watchdog.passed else self._coils, time.monotonic()
            runs = coils.get(config.running) if config.io_port else self._is_watched
            with self._lock:
                by_px = speed_px_s * min(now_s - last_s, 5 * TICK_S) if runs else 0
                passed, last_s = self._belt.advance(by_px, end_px=config.gate_px), now_s
            for item in passed:
                lane = int(len(config.reject) * item.y_px / config.frame_px[1])
                is_rejected = bool(config.reject and coils.get(config.reject[lane]))
                with config.ledger.open("a", encoding="utf-8") as ledger:
                    row = {"number": item.number, "kind": item.kind, "rejected": is_rejected}
                    print(json.dumps(row), file=ledger)

    def _render(self, request: Any, reply: Any) -> None:
        with self._lock:
            frame, self._is_watched = self._belt.frame(), True
        write_image(self._frame_file, grey(frame[..., ::-1].copy()))
        reply.path = str(self._frame_file)


def main() -> None:
    run(VirtualBeltNode)


if __name__ == "__main__":
    main()
