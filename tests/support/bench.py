"""The virtual cell's optics and stage without ROS, for tests of the libraries."""

from pathlib import Path

import cv2
import numpy as np

from aoi_bringup.graph import virtual_machine
from aoi_bringup.virtual import virtual_cell_for
from aoi_camera.calibration.procedure import calibrate
from aoi_cell.finding import plan_board
from aoi_core.calibration import Corrector
from aoi_core.geometry import Box
from aoi_core.images import LIGHTS
from aoi_inspection.inspection import Inspection
from aoi_sim.devices.grbl import Move
from aoi_sim.world import World
from aoi_stage.planning import commands_mm


class Bench:
    def __init__(self, recipe, *, seed=0, frame_px=(1280, 1024), **settings):
        self.recipe = recipe
        file = virtual_cell_for(recipe, Path("unused"), seed=seed, frame_px=frame_px)
        self.config = file.cell.model_copy(update=settings)
        self.world = World(virtual_machine(file))
        self.exposure_us = [getattr(file.camera, light).exposure_us for light in LIGHTS]
        self.rings_percent = np.full(3, 100.0)
        self.cameras_px = []
        """Where the camera truly was, for every picture so far."""
        self._at = (0.0, 0.0)

    def frames(self, stage_mm, exposure_us, lit=True):
        move, self._at = Move(self._at, tuple(stage_mm), 0, 0), tuple(stage_mm)
        view = self.world.view(move, now=10)
        self.cameras_px.append(self.world.camera_px(move, now=10))
        rings = np.diag(self.rings_percent) * lit
        return [
            self.world.optics.expose(view, on, us, 0)
            for on, us in zip(rings, exposure_us, strict=True)
        ]

    def shoot(self, stops_mm, on_picture, *, exposure_us, lit=True):
        used_us = np.where(exposure_us, exposure_us, self.exposure_us)
        for index, stop in enumerate(stops_mm):
            on_picture(index, cv2.merge(self.frames(stop, used_us, lit)))
        return used_us

    def calibrate(self):
        self.commissioning = calibrate(self, self.config)
        self.calibration = self.commissioning.calibration
        self.corrector = Corrector(self.calibration)
        return self

    def pictures(self, windows):
        stops_mm, exposure_us = (
            commands_mm(windows, self.calibration.backlash_mm),
            self.calibration.exposure_us,
        )
        return [self.corrector.window(self.frames(stop, exposure_us)) for stop in stops_mm]

    def scan(self, image, *, height_um=None, image_from_board=None):
        """Lay a picture, find it, and return its windows with their pictures."""
        lay = np.eye(3) if image_from_board is None else image_from_board
        self.world.lay_board(image, image_from_board=lay, height_um=height_um)
        windows = plan_board(self.recipe, self.calibration, self.config, self.pictures)
        return list(zip(windows, self.pictures(windows), strict=True))

    def judge(self, shots, model):
        inspection = Inspection(self.recipe, model)
        for window, image in shots:
            inspection.take(
                inspection.look(image, window.image_from_board, window.core, search_px=24)
            )
        return inspection.result("board")


def moved(image, transform, margin=60):
    """The picture on a larger, dark canvas."""
    matrix = transform.copy()
    matrix[:2, 2] += margin
    size = Box.of(image).grown(margin).size
    return cv2.warpPerspective(image, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(9, 9, 9))
