"""The shared values to and from their messages."""

import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from aoi_interfaces import msg
from sensor_msgs.msg import CameraInfo, CompressedImage

from aoi_core import errors
from aoi_core.calibration import Calibration, Lens
from aoi_core.geometry import Array, Box, affine
from aoi_core.results import Crops, Defect, Exclusion, HeatMap, PartResult, Reason, Result
from aoi_core.ros import images
from aoi_core.scan import Window

HEAT_MAPS_SENT = 100
"""Of a board's first defects. A wrong board has thousands, which only the records hold."""
_ERRORS: dict[int, type[errors.AoiError]] = {
    msg.Fault.BAD_INPUT: errors.BadInput,
    msg.Fault.DEVICE: errors.DeviceFault,
    msg.Fault.OVERDUE: errors.Overdue,
    msg.Fault.NOT_INSPECTABLE: errors.NotInspectable,
    msg.Fault.NOT_READY: errors.NotReady,
    msg.Fault.CANCELLED: errors.Cancelled,
    msg.Fault.NOT_ALLOWED: errors.NotAllowed,
}


def fault_from(error: Exception) -> msg.Fault:
    codes = (code for code, kind in _ERRORS.items() if isinstance(error, kind))
    foreseen = isinstance(error, errors.AoiError)
    reason = str(error) if foreseen else f"internal error: {error!r}"
    return msg.Fault(code=next(codes, msg.Fault.INTERNAL), reason=reason)


def raise_fault(fault: msg.Fault) -> None:
    """Raise the error that another node reported, if it did."""
    if fault.code != msg.Fault.NONE:
        raise _ERRORS.get(fault.code, errors.AoiError)(fault.reason)


def calibration_message(calibration: Calibration) -> msg.Calibration:
    lens = calibration.lens
    camera = CameraInfo(
        width=lens.sensor.width,
        height=lens.sensor.height,
        distortion_model="plumb_bob",
        d=lens.distortion.tolist(),
        k=lens.matrix.ravel(),
        r=lens.tilt.ravel(),
        p=np.pad(lens.projection, ((0, 0), (0, 1))).ravel(),
    )
    return msg.Calibration(
        revision=calibration.revision,
        camera=camera,
        colour_shift=lens.colour_shift.ravel(),
        exposure_us=np.array(calibration.exposure_us, float),
        dark=images.to_message(calibration.dark),
        flat_gain=images.to_message(calibration.flat_gain),
        image_from_stage=calibration.image_from_stage[:2, :2].ravel(),
        backlash_mm=calibration.backlash_mm,
    )


def calibration_from(message: msg.Calibration) -> Calibration:
    camera = message.camera
    lens = Lens(
        sensor=Box(0, 0, camera.width, camera.height),
        focal_px=camera.k[0],
        distortion=np.array(camera.d),
        tilt=camera.r.reshape(3, 3),
        colour_shift=message.colour_shift.reshape(3, 3),
    )
    return Calibration(
        lens=lens,
        exposure_us=tuple(message.exposure_us.tolist()),
        dark=images.from_message(message.dark),
        flat_gain=images.from_message(message.flat_gain),
        image_from_stage=affine(message.image_from_stage.reshape(2, 2)),
        backlash_mm=message.backlash_mm,
    )


def window_message(window: Window, command_mm: Array) -> msg.PlannedWindow:
    return msg.PlannedWindow(
        stage_mm=np.array(window.stage_mm, float),
        command_mm=command_mm,
        core=np.array(window.core, np.int32),
        image_from_board=window.image_from_board[:2].ravel(),
    )


def window_from(message: msg.PlannedWindow) -> Window:
    rows = message.image_from_board.reshape(2, 3)
    return Window(
        tuple(message.stage_mm.tolist()),
        Box(*message.core.tolist()),
        affine(rows[:, :2], rows[:, 2]),
    )


def timing_messages(seconds: Mapping[str, float]) -> list[msg.Timing]:
    return [msg.Timing(step=step, seconds=value) for step, value in seconds.items()]


def timings_from(messages: Iterable[msg.Timing]) -> dict[str, float]:
    return {timing.step: timing.seconds for timing in messages}


def reason_message(reason: Reason) -> msg.Reason:
    return msg.Reason(**vars(reason))


def reasons_from(messages: Iterable[msg.Reason]) -> tuple[Reason, ...]:
    return tuple(Reason(each.check, each.value, each.limit, each.unit) for each in messages)


def defect_messages(defects: Sequence[Defect]) -> list[msg.Defect]:
    return [
        _defect_message(defect if rank < HEAT_MAPS_SENT else replace(defect, heat_map=None))
        for rank, defect in enumerate(defects)
    ]


def _defect_message(defect: Defect) -> msg.Defect:
    message = msg.Defect(
        box=np.array(defect.box, np.int32),
        defect_class=defect.kind,
        score=float(defect.score),
        part=defect.part or "",
        region=defect.region or "",
        why=list(map(reason_message, defect.why)),
    )
    if heat_map := defect.heat_map:
        message.heat_map.box = np.array(heat_map.box, np.int32)
        message.heat_map.png = array.array("B", heat_map.png)
    return message


def _defect_from(message: msg.Defect) -> Defect:
    heat_map = message.heat_map
    return Defect(
        Box(*message.box.tolist()),
        message.score,
        message.defect_class,
        part=message.part or None,
        region=message.region or None,
        why=reasons_from(message.why),
        heat_map=HeatMap(Box(*heat_map.box.tolist()), bytes(heat_map.png))
        if heat_map.png
        else None,
    )


def exclusion_message(exclusion: Exclusion) -> msg.Exclusion:
    return msg.Exclusion(**vars(exclusion) | {"box": np.array(exclusion.box, np.int32)})


def _exclusion_from(message: msg.Exclusion) -> Exclusion:
    return Exclusion(message.what, message.name, Box(*message.box.tolist()), message.reason)


def crop_message(crops: Crops) -> msg.Crop:
    found, golden = (
        CompressedImage(format="png", data=array.array("B", file))
        for file in (crops.found, crops.golden)
    )
    return msg.Crop(found=found, golden=golden)


def part_message(part: PartResult) -> msg.PartResult:
    # rclpy sends nonsense for a number that is not a Python float.
    rotation_deg, max_offset_mm, max_rotation_deg = (
        np.nan if number is None else float(number)
        for number in (part.rotation_deg, part.max_offset_mm, part.max_rotation_deg)
    )
    return msg.PartResult(
        part=part.part,
        present=bool(part.present),
        offset_mm=np.array(part.offset_mm or (np.nan, np.nan), float),
        rotation_deg=rotation_deg,
        max_offset_mm=max_offset_mm,
        max_rotation_deg=max_rotation_deg,
        faults=part.faults,
    )


def _part_from(message: msg.PartResult) -> PartResult:
    def known(number: float) -> float | None:
        return None if np.isnan(number) else number

    return PartResult(
        message.part,
        message.present,
        None if np.isnan(message.offset_mm).any() else tuple(message.offset_mm.tolist()),
        known(message.rotation_deg),
        known(message.max_offset_mm),
        known(message.max_rotation_deg),
        tuple(message.faults),
    )


def result_from(message: msg.BoardResult) -> Result:
    if message.verdict in ("pass", "fail"):
        result = Result(
            message.board,
            message.score,
            tuple(map(_defect_from, message.defects)),
            parts=tuple(map(_part_from, message.parts)),
            serials=tuple(message.serials),
            sub_boards=tuple(message.sub_boards),
        )
    else:
        result = Result.error(message.board, message.fault.reason or "the cell gave no verdict")
    not_inspected = tuple(map(_exclusion_from, message.not_inspected))
    return replace(result, notes=tuple(message.notes), not_inspected=not_inspected)
