"""The virtual cell's optics and stage without ROS, for tests of the libraries."""

from pathlib import Path

import cv2
import numpy as np

from aoi_bringup.graph import virtual_machine
from aoi_bringup.virtual import virtual_cell_for
from aoi_camera.calibration import calibrate, flat_gain, target_steps_mm
from aoi_cell.finding import plan_board
from aoi_cell.inspection import Inspection
from aoi_core.geometry import Box
from aoi_lighting.composition import ScanComposer
from aoi_sim.devices.grbl import Move
from aoi_sim.world import World


class Bench:
    def __init__(self, recipe, *, seed=0, frame_px=(1280, 1024)):
        self.recipe = recipe
        self.file = virtual_cell_for(recipe, Path("unused"), seed=seed, frame_px=frame_px)
        self.config = self.file.cell
        self.world = World(virtual_machine(self.file))
        self._at = (0.0, 0.0)

    def shoot(self, stage_mm, gain=None):
        move, self._at = Move(self._at, tuple(stage_mm), 0, 0), tuple(stage_mm)
        view = self.world.view(move, now=10)
        composer = ScanComposer(timeout_s=60)
        composer.open(gain)
        for light, rings in zip(("red", "green", "blue"), 100 * np.eye(3), strict=True):
            exposure = getattr(self.file.camera, light)
            composer.add(0, light, self.world.optics.expose(view, rings, exposure.exposure_us, 0))
        [(_, image)] = composer.finished()
        return image

    def calibrate(self):
        config, mm_per_px = self.config, self.config.um_per_px / 1000
        white = self.shoot(config.white_tile_mm)
        gain = flat_gain(white, white_level=config.white_level)
        steps = target_steps_mm(Box.of(white), mm_per_px=mm_per_px)
        views = [self.shoot(step + config.target_mm) for step in steps]
        self.calibration = calibrate(gain, views, steps, nominal_mm_per_px=mm_per_px)
        return self

    def pictures(self, windows):
        return [self.shoot(window.stage_mm, self.calibration.flat_gain) for window in windows]

    def scan(self, image, *, height_um=None, image_from_board=None):
        """Lay a picture, find it, and return its windows with their pictures."""
        lay = np.eye(3) if image_from_board is None else image_from_board
        self.world.lay_board(image, image_from_board=lay, height_um=height_um)
        windows = plan_board(self.recipe, self.calibration, self.config, self.pictures)
        return list(zip(windows, self.pictures(windows), strict=True))

    def judge(self, shots, model):
        inspection = Inspection(self.recipe, model)
        for window, image in shots:
            inspection.add(image, window.image_from_board, window.core, search_px=24)
        return inspection.result("board")


def moved(image, transform, margin=60):
    """The picture on a larger, dark canvas."""
    matrix = transform.copy()
    matrix[:2, 2] += margin
    size = Box.of(image).grown(margin).size
    return cv2.warpPerspective(image, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(9, 9, 9))
