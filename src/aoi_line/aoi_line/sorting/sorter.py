"""From a belt's frames to each object's one picture to be judged, and to the gate."""

from dataclasses import dataclass

from aoi_core.geometry import Array
from aoi_line.sorting.config import BeltConfig
from aoi_line.sorting.gallery import Gallery
from aoi_line.sorting.gate import Gate
from aoi_line.sorting.tracking import Track, Tracker
from aoi_line.sorting.weave import Weave

DARK_LEVEL = 6


@dataclass(frozen=True)
class Candidate:
    track: Track
    crop: Array | None
    """None if it was never whole and clear of the others."""


class Sorter:
    def __init__(self, config: BeltConfig) -> None:
        least_side_px = config.min_size_mm and config.min_size_mm / config.mm_per_px
        self._config = config
        self.tracker = Tracker(least_side_px=least_side_px, heading=config.heading)
        self._gallery, self._weave, self._offered = Gallery(), Weave(), set[Track]()
        self.gate: Gate | None = None
        self.tracks: list[Track] = []
        self.backwards_px, self._is_lit = 0.0, True

    @property
    def trouble(self) -> str:
        segmenter = self.tracker.segmenter
        if segmenter and self.backwards_px > max(segmenter.view[2:]) / 4:
            return "the belt runs against belt.direction; correct one of them, then reset"
        return "" if self._is_lit else "the belt cannot be seen; check the lamp and the exposure"

    def step(self, frame: Array, time_s: float) -> list[Candidate]:
        """Each object is given once: when it has passed the middle, or else when it has gone."""
        config, tracker = self._config, self.tracker
        step = tracker.step(frame, time_s)
        assert tracker.segmenter
        view, self.tracks = tracker.segmenter.view, step.tracks
        self._is_lit = tracker.segmenter.is_lit and bool(frame[::16, ::16].mean() > DARK_LEVEL)
        self.backwards_px = max(self.backwards_px - ((step.shift or 0) / config.heading).real, 0)
        # A gate that hears nothing rejects everything.
        if config.gate and not self.trouble:
            self.gate = self.gate or Gate(config, view)
            by_weave = self._weave.shift(tracker.segmenter, step.shift)
            shift = step.shift if by_weave is None else by_weave
            if step.shift is None and by_weave is not None:
                tracker.hear_of(by_weave)
            self.gate.observe(step, shift, tracker.velocity, time_s)
        waiting = [track for track in step.tracks if track not in self._offered]
        self._gallery.add(frame, waiting)
        due = [
            track
            for track in waiting
            if self._gallery.has(track)
            and ((track.box.centre - view.centre) / config.heading).real > 0
        ]
        due += [track for track in step.ended if track not in self._offered]
        self._offered = (self._offered | {*due}) - {*step.ended}
        return [Candidate(track, next(iter(self._gallery.take(track)), None)) for track in due]
