"""The camera node."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from aoi_interfaces.msg import Calibration, Fault, FrameTag
from aoi_interfaces.srv import Capture, RenderFrame
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from sensor_msgs.msg import CameraInfo, Image

from aoi_camera.basler import BaslerCamera
from aoi_camera.config import CameraConfig, Exposure
from aoi_core.clock import Deadline
from aoi_core.errors import BadInput, DeviceFault, Overdue
from aoi_core.geometry import Array
from aoi_core.images import LIGHTS
from aoi_core.ros import images, qos
from aoi_core.ros.calls import Remote, wait_for_listeners, wait_until
from aoi_core.ros.node import CellNode, run
from aoi_core.schema import validate


class CameraNode(CellNode[CameraConfig]):
    _camera: BaslerCamera | None = None
    _sending: Future[None] | None = None

    def __init__(self) -> None:
        super().__init__("camera", CameraConfig)
        self._in_use = threading.Lock()
        self._frames, self._sender = 0, ThreadPoolExecutor(1)
        self._images = self.create_publisher(Image, "camera/image_raw", qos.FRAMES)
        self._tags = self.create_publisher(FrameTag, "camera/tag", qos.EVENTS)
        self._infos = self.create_publisher(CameraInfo, "camera/camera_info", qos.EVENTS)
        # By ROS's convention, all zeros mean "not calibrated".
        self._info = CameraInfo(width=self.config.width, height=self.config.height)
        self.create_subscription(
            Calibration, "calibration", lambda new: setattr(self, "_info", new.camera), qos.LATCHED
        )
        if self.config.emulated:
            self._render = Remote(self, RenderFrame, "virtual_cell/render", owner="virtual cell")
        self.serve(Capture, "camera/capture", self._capture)
        self.create_timer(1.0, self._watch, MutuallyExclusiveCallbackGroup())

    def open(self) -> None:
        self._camera = BaslerCamera(self.config)

    def start(self) -> None:
        if self.config.free_run_hz:
            threading.Thread(target=self._run_free, daemon=True).start()

    def close(self) -> None:
        wait(filter(None, [self._sending]), self.config.frame_timeout_s)
        with self._in_use:
            if self._camera:
                self._camera.close()
            self._camera = None

    def details(self) -> dict[str, object]:
        camera = self._camera
        return {"frames": self._frames, "connected": bool(camera and camera.connected)}

    def _watch(self) -> None:
        if self.stopping or not (camera := self._camera) or camera.connected:
            return
        with self._in_use:
            try:
                if self._camera:
                    self._camera.reopen_if_lost()
                    self.last_fault = Fault()
            except DeviceFault as fault:
                if str(fault) != self.last_fault.reason:
                    self.report(fault)

    def _show_virtual(self, camera: BaslerCamera, exposure: Exposure) -> None:
        if self.config.emulated:
            rendered = self._render(
                exposure_us=float(exposure.exposure_us),
                gain_db=float(exposure.gain_db),
                timeout_s=self.config.frame_timeout_s,
                check=self.check_running,
            )
            camera.show_file(Path(rendered.path))

    def _run_free(self) -> None:
        wait_until(lambda: self.active, 5)
        while self.active and not self.stopping:
            # The emulator starts afresh with each file, and so keeps no rate of its own.
            due = Deadline(self.config.emulated / self.config.free_run_hz)
            if self.attempt(self._publish_next).code:
                due = Deadline(1)
            time.sleep(due.left_s)

    def _publish_next(self) -> None:
        with self._in_use:
            if not (camera := self._camera):
                return
            camera.reopen_if_lost()
            self._show_virtual(camera, self.config.green)
            stamp = self.get_clock().now()
            frame = camera.next_frame()
        stamp = stamp if self.config.emulated else self.get_clock().now()
        self._images.publish(images.to_message(frame, stamp.to_msg()))
        self._frames += 1

    def _capture(self, request: Any, reply: Any) -> None:
        tag = request.tag
        if self.config.free_run_hz:
            raise BadInput("camera: it runs free, and takes no trigger")
        if tag.light not in LIGHTS:
            raise BadInput(f"camera: no exposure for '{tag.light}'; use {', '.join(LIGHTS)}")
        exposure: Exposure = getattr(self.config, tag.light)
        if tag.exposure_us:
            asked = {"exposure_us": tag.exposure_us, "gain_db": exposure.gain_db}
            exposure = validate(Exposure, asked, source="camera")
        tag.exposure_us, tag.gain_db = float(exposure.exposure_us), float(exposure.gain_db)
        if tag.scan_id:
            # The composer subscribes to the tags first, and is discovered in that order.
            wait_for_listeners(self, self._images, ["composer", "recorder"], self.check_running)
            wait_for_listeners(self, self._tags, ["cell", "recorder"], self.check_running)
        with self._in_use:
            assert self._camera, "an active node is configured"
            self._camera.reopen_if_lost()
            self._show_virtual(self._camera, exposure)
            tag.stamp = self.get_clock().now().to_msg()
            frame = self._camera.capture(exposure)
        # The next ring, or the stage, need not wait for this one to be sent.
        before, self._sending = self._sending, self._sender.submit(self._publish, tag, frame)
        if before:
            if wait([before], self.config.frame_timeout_s).not_done:
                raise Overdue("camera: the last frame is still not sent; check the PC's load")
            before.result()

    def _publish(self, tag: FrameTag, frame: Array) -> None:
        image, info = images.to_message(frame, tag.stamp), self._info
        info.header = image.header
        self._tags.publish(tag)
        self._infos.publish(info)
        self._images.publish(image)
        self._frames += 1


def main() -> None:
    run(CameraNode, shared_memory_mb=64)


if __name__ == "__main__":
    main()
