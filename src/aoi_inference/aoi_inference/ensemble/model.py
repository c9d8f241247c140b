"""A trained ensemble, and its vote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_core.results import Reason
from aoi_inference.incremental.crops import Crop
from aoi_inference.runtime import OnnxModel, current_model

KIND = "ensemble"
SPLIT = "split_vote"


@dataclass(frozen=True)
class Vote:
    kind: str
    """What most members say."""
    agreeing: int
    members: int
    is_good: bool
    """Every member says so."""
    is_flawed: bool
    """Most say that it is not."""
    doubt: float
    """The members' mean probability that it is not good."""
    why: tuple[Reason, ...] = ()
    """Empty for a good object."""

    @property
    def defect_class(self) -> str:
        return self.kind if self.is_flawed else SPLIT

    @property
    def score(self) -> float:
        """As a board's: it fails from 0.5."""
        return min(self.doubt, 0.499) if self.is_good else max(self.doubt, 0.5)


class EnsembleModel(OnnxModel):
    def __init__(self, folder: Path) -> None:
        super().__init__(current_model(folder), kind=KIND, threads=1)
        self.classes, self.good = self.manifest.classes, self.manifest.good

    def check_sorts(self) -> None:
        if not self.good:
            raise BadInput("the ensemble has no good class; train it with --good")

    def probabilities(self, pictures: Sequence[Array]) -> Array:
        """By picture, member and class. The pictures are RGB or grey, of any size."""
        coloured = (cv2.cvtColor(p, cv2.COLOR_GRAY2RGB) if p.ndim == 2 else p for p in pictures)
        crops = np.stack([Crop.of(picture).found for picture in coloured]).transpose(0, 3, 1, 2)
        batches = np.split(crops, range(64, len(crops), 64))
        return np.concatenate([self.run(crops=each.astype(np.float32))[0] for each in batches])

    def votes(self, pictures: Sequence[Array]) -> list[Vote]:
        return [vote_of(each, self.classes, self.good) for each in self.probabilities(pictures)]


def vote_of(probabilities: Array, classes: Sequence[str], good: str | None) -> Vote:
    counts = np.bincount(probabilities.argmax(1), minlength=len(classes))
    mean, members = probabilities.mean(0), len(probabilities)
    best = int(np.argmax(counts + 0.5 * mean))
    doubt = 1 - float(mean[classes.index(good)]) if good else 1.0
    is_good = classes[best] == good and counts[best] == members
    against = members - (counts[classes.index(good)] if good else 0)
    why = () if is_good else (Reason("votes_against", against, 1, f"of {members} networks"),)
    return Vote(
        classes[best], int(counts[best]), members, bool(is_good), classes[best] != good, doubt, why
    )


def scores(votes: Mapping[str, Sequence[Vote]], good: str | None) -> dict[str, float]:
    """`votes` are by true class. The last two are the station's, which rejects a split vote."""
    every = [(name.casefold(), vote) for name, own in votes.items() for vote in own]
    result = {"accuracy": np.mean([vote.kind.casefold() == name for name, vote in every])}
    if good:
        fine, flawed = ([v for name, v in every if (name == good.casefold()) == k] for k in (1, 0))
        if flawed:
            result["recall"] = np.mean([vote.kind != good for vote in flawed])
            result["escapes"] = np.mean([vote.is_good for vote in flawed])
        if fine:
            result["false_rejects"] = np.mean([not vote.is_good for vote in fine])
    return {key: round(float(value), 4) for key, value in result.items()}
