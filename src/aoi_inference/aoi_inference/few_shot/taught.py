"""Classes that were taught from masks, with all that it takes to find them again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from aoi_core.geometry import Array
from aoi_core.schema import Schema
from aoi_inference.few_shot.support import Example
from aoi_inference.resnet import Weights

Finder: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""From a picture and its wanted pixels to each pixel's likeliest class, and its log-odds."""


class BaseLearner(NamedTuple):
    weights: Weights
    scale: float
    """At which pictures are looked at."""
    area_px: float
    """Of a typical taught defect."""
    peak: float = 0
    """The typical one's highest log-odds."""


class About(Schema):
    name: str
    scale: float
    area_px: float
    peak: float
    seed: int
    pictures: tuple[str, ...]
    found: tuple[int, int]
    """So many of so many examples."""

    def is_enough(self, area_px: int, log_odds: float) -> bool:
        """For a call, beside the typical taught defect."""
        return area_px >= 0.15 * self.area_px and log_odds >= 0.4 * self.peak


@dataclass(frozen=True)
class TaughtClass:
    about: About
    weights: Weights
    examples: tuple[Example, ...]
    """Confirmed defects, which no later revision may lose."""

    @property
    def learner(self) -> BaseLearner:
        return BaseLearner(self.weights, self.about.scale, self.about.area_px, self.about.peak)


@dataclass(frozen=True)
class TaughtClasses:
    network: Weights
    classes: tuple[TaughtClass, ...]

    def named(self, name: str) -> TaughtClass | None:
        return next((c for c in self.classes if c.about.name.casefold() == name.casefold()), None)

    def finder(self) -> Finder:
        from aoi_inference.few_shot.segmenter import Network, Segmenter, likeliest

        network = Network(self.network)
        return partial(likeliest, [Segmenter(network, each.learner) for each in self.classes])

    def as_arrays(self) -> dict[str, Array]:
        arrays = {f"network/{name}": values for name, values in self.network.items()}
        for number, each in enumerate(self.classes):
            arrays |= {f"{number}/learner/{name}": values for name, values in each.weights.items()}
            for n, example in enumerate(each.examples):
                arrays[f"{number}/example/{n:03d}"] = np.dstack([example.image, example.mask])
        return {name: np.ascontiguousarray(values) for name, values in arrays.items()}

    @classmethod
    def from_arrays(cls, about: Sequence[About], arrays: Weights) -> "TaughtClasses":
        def under(prefix: str) -> dict[str, Array]:
            return {
                n.removeprefix(prefix): arrays[n] for n in sorted(arrays) if n.startswith(prefix)
            }

        def examples(number: int) -> tuple[Example, ...]:
            stacks = under(f"{number}/example/").values()
            return tuple(Example(stack[..., :3].copy(), stack[..., 3] > 0) for stack in stacks)

        classes = (TaughtClass(a, under(f"{n}/learner/"), examples(n)) for n, a in enumerate(about))
        return cls(under("network/"), tuple(classes))
