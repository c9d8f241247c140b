"""The models' services, seen as models."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from aoi_cell.ros.comparing import Comparers
from aoi_core.errors import NotInspectable
from aoi_core.geometry import Array
from aoi_core.results import Crops
from aoi_core.ros import images
from aoi_core.ros.calls import Check, Remote
from aoi_core.ros.messages import crop_message
from aoi_inference.incremental.classifier import Name
from aoi_inference.siamese.model import Answer, blank_answer
from aoi_inference.tuned_models import check_size, sha256_of

CROPS_PER_REQUEST = 32
PIXELS_PER_REQUEST = 400_000
"""Larger crops go fewer at a time, so that a request is answered well within its timeout."""
LOADING_S = 60
COLLECTED_PER_BOARD = CROPS_PER_REQUEST


class RemoteModel:
    """Bound to the revision that the service holds when a board begins."""

    def __init__(self, comparers: Comparers, *, timeout_s: float, check: Check) -> None:
        reply = comparers.own(timeout_s=timeout_s, check=check)
        self.threshold: float = reply.threshold
        self.revision: str = reply.model_revision
        self.classes: tuple[str, ...] = tuple(reply.classes)
        self._replies = partial(comparers.replies, timeout_s=timeout_s, check=check)
        self._network, self._network_sha256 = b"", ""

    def tuned(self, network: bytes) -> "RemoteModel":
        """The file goes only to a service that says that it lacks it."""
        check_size(network)
        model = copy.copy(self)
        model._network, model._network_sha256 = network, sha256_of(network)
        return model

    def compare(
        self, golden: Array, found: Array, rim_px: int = 0, variation: Array | None = None
    ) -> Answer:
        count, height, width = golden.shape[:3]
        answer = blank_answer(golden, len(self.classes)).without_rim(rim_px)
        step = min(CROPS_PER_REQUEST, max(1, PIXELS_PER_REQUEST // (height * width)))
        batches = [slice(n, n + step) for n in range(0, count, step)]
        stacks = {"golden": golden, "found": found, "variation": variation}
        about = {"crop_height": height, "rim_px": rim_px, "network_sha256": self._network_sha256}
        requests = [
            about
            | {
                name: images.to_message(stack[batch].reshape(-1, width, 3))
                for name, stack in stacks.items()
                if stack is not None
            }
            for batch in batches
        ]
        for number, reply in enumerate(
            self._replies(requests or [{}], self.revision, self._network)
        ):
            if reply.model_revision != self.revision:
                raise NotInspectable(
                    "siamese: the model changed during the board; inspect it again"
                )
            if count:
                log_odds, shares = (each[batches[number]] for each in answer)
                log_odds[:] = images.from_message(reply.log_odds).reshape(log_odds.shape)
                shares[:] = np.reshape(reply.shares, shares.shape)
        return answer


class RemoteNamer:
    """Bound to this revision, or with none to the one that is current when a board begins."""

    def __init__(
        self, classify: Remote, judge: Remote, *, revision: str, timeout_s: float, check: Check
    ) -> None:
        self._classify, self._judge = (
            partial(service, timeout_s=timeout_s, check=check) for service in (classify, judge)
        )
        self.revision: str = self._classify(revision=revision).revision
        self._judge(revision=self.revision)

    def __call__(self, crops: Sequence[Crops]) -> list[Name]:
        names = list[Name]()
        for start in range(0, len(crops), CROPS_PER_REQUEST):
            batch = [crop_message(each) for each in crops[start : start + CROPS_PER_REQUEST]]
            seen = self._classify(crops=batch, revision=self.revision)
            judged = self._judge(
                vectors=seen.vectors,
                paired=seen.paired,
                revision=self.revision,
                collect=batch if start < COLLECTED_PER_BOARD else [],
            )
            names += map(Name, seen.nearest, judged.novelty)
        return names


class RemoteFinder:
    """Of the classes that one revision of a recipe was taught from masks."""

    def __init__(self, segment: Remote, revision: Path, *, timeout_s: float, check: Check) -> None:
        segment_in = partial(segment, recipe=str(revision.absolute()), check=check)
        classes = segment_in(timeout_s=max(timeout_s, LOADING_S)).classes
        self._segment = partial(segment_in, timeout_s=timeout_s * len(classes))

    def __call__(self, image: Array, wanted: Array) -> tuple[Array, Array]:
        reply = self._segment(
            image=images.to_message(image), wanted=images.to_message(wanted.astype(np.uint8))
        )
        return images.from_message(reply.likeliest), images.from_message(reply.log_odds)
