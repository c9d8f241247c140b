"""The belt station: follows each object, has it judged once, stores that, and works the gate."""

import queue
import threading
import time
from contextlib import closing, suppress
from functools import partial
from typing import Any

import numpy as np
from aoi_interfaces.msg import BeltObject, BeltObjects, WindowTag
from aoi_interfaces.srv import Vote
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from sensor_msgs.msg import Image

from aoi_cell.config import BeltNodeConfig
from aoi_cell.records.store import Provenance
from aoi_cell.ros.station import StationNode
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError, DeviceFault, NotInspectable
from aoi_core.geometry import Array, Box
from aoi_core.images import encode_image, shrunk
from aoi_core.results import Crops, Defect, Result
from aoi_core.ros import images, qos
from aoi_core.ros.calls import Remote
from aoi_core.ros.messages import reasons_from
from aoi_core.ros.node import run
from aoi_line.io_module import IoModule
from aoi_line.sorting.config import GateConfig
from aoi_line.sorting.marking import marked
from aoi_line.sorting.sorter import Candidate, Sorter

VOTE_S, GATE_S, REWRITE_S, PREVIEW_S, BLIND_S = 2, 0.005, 0.2, 0.2, 2
MAX_WAITING = 100
"""With more objects waiting to be judged, the belt is told to stop."""


class BeltNode(StationNode[BeltNodeConfig]):
    def __init__(self) -> None:
        super().__init__(BeltNodeConfig)
        self._sorter, self._lock = Sorter(self.config.belt), threading.Lock()
        self._waiting, self._verdicts = queue.SimpleQueue[Candidate](), dict[int, str]()
        self._next_preview, self._frame_due, self._next_room = Deadline(0), Deadline(0), Deadline(0)
        self._gate_trouble, self._began = "", time.strftime("%Y%m%d-%H%M%S")
        self._vote = Remote(self, Vote, "ensemble/vote", owner="ensemble")
        self._objects = self.create_publisher(BeltObjects, "belt/objects", qos.EVENTS)
        self._previews = self.create_publisher(Image, "window/image", qos.GLIMPSES)
        self._tags = self.create_publisher(WindowTag, "window/tag", qos.EVENTS)
        group = MutuallyExclusiveCallbackGroup()
        self.create_subscription(
            Image, "camera/image_raw", self._on_frame, qos.FRAMES, callback_group=group
        )

    def start(self) -> None:
        super().start()
        if gate := self.config.belt.gate:
            threading.Thread(target=self._work_gate, args=(gate,), daemon=True).start()

    def reset(self) -> None:
        super().reset()
        self._sorter.backwards_px = 0

    def trouble(self) -> str:
        blind = "camera: no frames come; see its log" if self._frame_due.passed else ""
        is_late = self._waiting.qsize() > MAX_WAITING
        late = "objects come faster than they are judged" if is_late else ""
        return super().trouble() or blind or self._sorter.trouble or late or self._gate_trouble

    def work(self) -> None:
        if self._next_room.passed:
            self._next_room = Deadline(5)
            with suppress(AoiError):
                self.keeper.make_room(0)
        try:
            candidate = self._waiting.get(timeout=0.2)
        except queue.Empty:
            return
        name = f"{self._began}-{candidate.track.id}"
        judge = partial(self._judged, name, candidate.crop)
        verdict = self.inspect(name, self.config.belt.model, judge).verdict
        with self._lock:
            self._verdicts[candidate.track.id] = verdict
            if verdict == "pass" and self._sorter.gate:
                self._sorter.gate.let_pass(candidate.track)

    def _judged(self, name: str, crop: Array | None, provenance: Provenance) -> Result:
        if crop is None:
            raise NotInspectable("it was never seen whole and apart from the others")
        provenance.board_px = list(crop.shape[1::-1])
        provenance.overview = encode_image(crop, ".jpg")
        reply = self._vote(crop=images.to_message(crop), timeout_s=VOTE_S)
        provenance.model_revision = reply.revision
        # Loose parts have no golden picture, and a vote has no mask.
        blank = encode_image(np.zeros(crop.shape[:2], np.uint8))
        crops, why = Crops(blank, encode_image(crop), blank), reasons_from(reply.why)
        defect = Defect(Box.of(crop), reply.score, reply.defect_class, crops, why=why)
        return Result(name, reply.score, () if reply.good else (defect,))

    def _on_frame(self, message: Image) -> None:
        if not self.active:
            return
        frame, stamp = images.from_message(message), message.header.stamp
        with self._lock:
            for candidate in self._sorter.step(frame, _on_steady_clock(stamp)):
                self._waiting.put(candidate)
            tracks, verdicts = self._sorter.tracks, self._verdicts
            self._verdicts = {
                track.id: verdicts[track.id] for track in tracks if track.id in verdicts
            }
        self._frame_due, scale = Deadline(BLIND_S), self.config.belt.mm_per_px
        middle = complex(message.width, message.height) / 2
        objects = [
            BeltObject(
                id=track.id,
                position_mm=_pair(scale * (track.box.centre - middle)),
                size_mm=[scale * float(track.box.width), scale * float(track.box.height)],
                verdict=verdicts.get(track.id, ""),
            )
            for track in tracks
            if not track.is_cut
        ]
        velocity = _pair(scale * self._sorter.tracker.velocity)
        self._objects.publish(BeltObjects(stamp=stamp, velocity_mm_s=velocity, objects=objects))
        if self._next_preview.passed and self._previews.get_subscription_count():
            self._next_preview = Deadline(PREVIEW_S)
            self._previews.publish(
                images.to_message(shrunk(marked(frame, tracks, verdicts), 800)[0], stamp)
            )
            self._tags.publish(WindowTag(stamp=stamp))

    def _work_gate(self, config: GateConfig) -> None:
        written, rewrite = dict[str, bool](), Deadline(0)
        with self.job(), closing(IoModule(config, key="belt.gate", outputs=config.wired())) as io:
            while not self.stopping and (self.active or not written):
                time.sleep(GATE_S)
                with self._lock:
                    gate = self._sorter.gate
                    lanes = gate.firing(time.monotonic()) if gate else range(len(config.reject))
                on = {str(lane): True for lane in lanes} | {"running": not self.trouble()}
                if on != written or rewrite.passed:
                    try:
                        io.write(on)
                        written, rewrite, self._gate_trouble = on, Deadline(REWRITE_S), ""
                    except DeviceFault as fault:
                        if written.get("running") and not self.stopped:
                            self.stopped = "the gate did not answer, so check what has passed it"
                            self.report(fault)
                        self._gate_trouble = str(fault)
                        time.sleep(REWRITE_S)
            with suppress(DeviceFault):
                io.write({})


def _on_steady_clock(stamp: Any) -> float:
    return time.monotonic() - max(time.time() - stamp.sec - stamp.nanosec / 1e9, 0)


def _pair(vector: complex) -> list[float]:
    return [vector.real, vector.imag]


def main() -> None:
    run(BeltNode, shared_memory_mb=16)


if __name__ == "__main__":
    main()
