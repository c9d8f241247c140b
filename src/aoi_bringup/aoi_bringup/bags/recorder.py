"""The black box of the last boards, and the whole recording if one is asked for."""

import itertools
import re
import shutil
from contextlib import suppress
from pathlib import Path

from aoi_bringup.bags.config import RecorderConfig
from aoi_bringup.bags.topics import RESULT
from aoi_bringup.bags.writing import (
    Definitions,
    Part,
    check_new_bag,
    keep_revisions,
    write_metadata,
)
from aoi_core.errors import BadInput, NotReady
from aoi_core.files import link_or_copy
from aoi_core.revisions import KEPT, kept_recipe
from aoi_inference.incremental.revisions import revision_in_force
from aoi_inference.open_set.collection import time_stamp
from aoi_inference.siamese.model import SHIPPED

GB = 10**9
PARTS_A_BOX = 8
"""A file ends with its board, or at this share of the black box's size."""


class Recorder:
    """Each frame is written once: the black box links to the recording's files."""

    def __init__(self, config: RecorderConfig, definitions: Definitions) -> None:
        self._config, self._definitions = config, definitions
        self._box, self._numbers = config.folder.absolute() / "current", itertools.count(1)
        self._held, self._recorded = list[Part](), list[Part]()
        self._open: Part | None = None
        self._classifiers = dict[str, Path]()
        if config.record:
            check_new_bag(config.record)
            config.record.mkdir(parents=True, exist_ok=True)
            write_metadata(config.record, [], definitions)
        if any(self._box.glob("*.mcap")):
            # It may show why the cell stopped.
            shutil.rmtree(last_run := self._box.with_name("last_run"), ignore_errors=True)
            self._box.rename(last_run)
        self._box.mkdir(parents=True, exist_ok=True)

    def write(self, topic: str, data: bytes) -> None:
        part = self._part()
        try:
            part.write(topic, data)
        except OSError:
            # What is whole in the file stays readable, and the next message begins another.
            with suppress(OSError, BadInput):
                self.end_part()
            raise
        if topic == RESULT or part.size > self._config.max_gb * GB / PARTS_A_BOX:
            self.end_part()

    def keep(self, recipe: Path, recipe_revision: str, classifier_revision: str) -> None:
        """Copies what a board is inspected with, where that is on this machine."""
        config, part = self._config, self._part()
        found = {kept_recipe(recipe_revision): recipe}
        found[KEPT / "model"] = config.model or SHIPPED
        with suppress(BadInput):
            place = KEPT / "classifier" / f"{len(self._classifiers) + 1:04d}"
            source = revision_in_force(config.classifier, classifier_revision)
            found[self._classifiers.setdefault(classifier_revision, place)] = source
        part.revisions |= {place: source for place, source in found.items() if source.is_dir()}
        for bag in filter(None, (config.record, self._box)):
            keep_revisions(bag, part.revisions)

    def end_part(self) -> None:
        part, self._open = self._open, None
        if not part:
            return
        self._held.append(part)
        self._drop_oldest()
        part.close()
        if self._config.record:
            self._recorded.append(part)
            write_metadata(self._config.record, self._recorded, self._definitions)
        write_metadata(self._box, self._held, self._definitions)

    def save(self, *, for_an_error: bool) -> Path:
        self.end_part()
        if not self._held:
            raise NotReady("the black box is empty, since nothing has been scanned yet")
        bag = self._box.with_name(f"{time_stamp()}_{'error' if for_an_error else 'requested'}")
        for part in self._held:
            link_or_copy(part.path, bag / part.path.name)
            keep_revisions(bag, {place: self._box / place for place in part.revisions})
        write_metadata(bag, self._held, self._definitions)
        self._drop_oldest_errors()
        return bag

    def _part(self) -> Part:
        if not self._open:
            name, record = f"part_{next(self._numbers):06d}.mcap", self._config.record
            self._open = Part((record or self._box).absolute() / name, self._definitions)
            if record:
                try:
                    (self._box / name).hardlink_to(self._open.path)
                except OSError:
                    (self._box / name).symlink_to(self._open.path)
        return self._open

    def _drop_oldest(self) -> None:
        config, held = self._config, self._held
        while len(held) > 1 and (
            sum(map(_is_a_board, held[1:])) >= config.boards
            or sum(part.size for part in held) > config.max_gb * GB
            or len(held) > 100 * config.boards
        ):
            (self._box / held[0].path.name).unlink(missing_ok=True)
            for place in held.pop(0).revisions:
                if not any(place in part.revisions for part in held):
                    shutil.rmtree(self._box / place, ignore_errors=True)

    def _drop_oldest_errors(self) -> None:
        saved = (p for p in self._box.parent.iterdir() if re.fullmatch(r"\d+T\d+_error", p.name))
        total = 0
        for age, bag in enumerate(sorted(saved, reverse=True)):
            total += sum(file.stat().st_size for file in bag.rglob("*"))
            if age and total > self._config.errors_gb * GB:
                shutil.rmtree(bag)


def _is_a_board(part: Part) -> bool:
    """A refusal is a result alone."""
    return 0 < part.counts[RESULT] < part.counts.total()
