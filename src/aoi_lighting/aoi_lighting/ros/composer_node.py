"""The composer: three mono frames in, one corrected colour window out."""

from aoi_interfaces.msg import Calibration, FrameTag, ScanEvent, WindowTag
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from sensor_msgs.msg import Image

from aoi_core.calibration import Corrector
from aoi_core.errors import AoiError
from aoi_core.ros import images, qos
from aoi_core.ros.calls import wait_for_listeners
from aoi_core.ros.messages import calibration_from
from aoi_core.ros.node import CellNode, run
from aoi_core.ros.tagged import subscribe_tagged
from aoi_lighting.composition import ScanComposer
from aoi_lighting.config import ComposerConfig

_SCANS_KEPT = 4


class ComposerNode(CellNode[ComposerConfig]):
    _corrector: Corrector | None = None

    def __init__(self) -> None:
        super().__init__("composer", ComposerConfig)
        self._scans: dict[str, ScanComposer] = {}
        self._images = self.create_publisher(Image, "window/image", qos.WINDOWS)
        self._tags = self.create_publisher(WindowTag, "window/tag", qos.EVENTS)
        group = MutuallyExclusiveCallbackGroup()
        self.create_subscription(
            ScanEvent, "scan", self._on_event, qos.EVENTS, callback_group=group
        )
        subscribe_tagged(
            self,
            images="camera/image_raw",
            image_qos=qos.FRAMES,
            tags="camera/tag",
            tag_type=FrameTag,
            on_pair=self._on_frame,
            group=group,
        )
        self.create_timer(0.25, self._publish_finished, group)

    def _scan(self, scan_id: str) -> ScanComposer:
        if scan_id not in self._scans:
            self._scans[scan_id] = ScanComposer(timeout_s=self.config.frame_timeout_s)
        if len(self._scans) > _SCANS_KEPT:
            del self._scans[next(iter(self._scans))]
        return self._scans[scan_id]

    def _corrector_for(self, calibration: Calibration) -> Corrector | None:
        if not calibration.revision:
            return None
        if not self._corrector or self._corrector.revision != calibration.revision:
            self._corrector = Corrector(calibration_from(calibration))
        return self._corrector

    def _on_event(self, event: ScanEvent) -> None:
        def follow() -> None:
            for publisher in () if event.closed else (self._images, self._tags):
                wait_for_listeners(self, publisher, ("stitcher", "cell"), self.check_running)
            scan = self._scan(event.plan.scan_id)
            scan.open(self._corrector_for(event.plan.calibration))
            if event.fault.code:
                del self._scans[event.plan.scan_id]
            elif event.closed:
                scan.expect(len(event.plan.windows))

        if self.active:
            self.attempt(follow)
            self._publish_finished()

    def _on_frame(self, tag: FrameTag, image: Image) -> None:
        # A frame shot by hand belongs to no scan.
        if self.active and tag.scan_id:
            scan = self._scan(tag.scan_id)
            self.attempt(lambda: scan.add(tag.window, tag.light, images.from_message(image)))
            self._publish_finished()

    def _publish_finished(self) -> None:
        for scan_id, scan in self._scans.items():
            for window, outcome in scan.finished():
                stamp = self.get_clock().now().to_msg()
                tag = WindowTag(stamp=stamp, scan_id=scan_id, window=window)
                if isinstance(outcome, AoiError):
                    tag.fault = self.report(outcome)
                else:
                    self._images.publish(images.to_message(outcome, stamp))
                self._tags.publish(tag)


def main() -> None:
    run(ComposerNode, shared_memory_mb=128)


if __name__ == "__main__":
    main()
