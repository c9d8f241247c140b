"""What a bag holds."""

from typing import NamedTuple

NAMESPACE = "replay"
"""Not the cell's, so that a bag that is played never reaches a cell at work, or its line."""
SCAN, FRAME, TAG, RESULT = "scan", "camera/image_raw", "camera/tag", "result"
TYPES = {
    SCAN: "aoi_interfaces/msg/ScanEvent",
    TAG: "aoi_interfaces/msg/FrameTag",
    "camera/camera_info": "sensor_msgs/msg/CameraInfo",
    FRAME: "sensor_msgs/msg/Image",
    RESULT: "aoi_interfaces/msg/BoardResult",
}


class Definition(NamedTuple):
    text: str
    type_hash: str
