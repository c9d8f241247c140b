"""Adds classes to what a classifier knows, from their crops and its own memory."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from aoi_core.background import Progress
from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.incremental.adapting import Trainer
from aoi_inference.incremental.classifier import Knowledge, View
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.embedding import ADAPTED, FUSION, Embedder, adapted_width
from aoi_inference.incremental.memory import HELD_OUT, Kept, held_out_of, herded
from aoi_inference.incremental.samples import Samples
from aoi_inference.incremental.statistics import Statistics
from aoi_inference.open_set.calibration import Labelled, calibrated
from aoi_inference.resnet import Weights
from aoi_inference.torch_layers import TorchLayers, as_arrays, as_tensors, best_device

MAX_CLASSES, MAX_UNLABELLED = 100, 2000
SAMPLES_A_CROP, SAMPLES_A_CLASS, MAX_SAMPLES = 6, (200, 1000), 12_000
FIRST_STEPS_A_CLASS, FIRST_STEPS = 50, (200, 800)


def untaught(backbone: Weights) -> Knowledge:
    """The adapted stage begins as a copy of the third, and takes no notice of golden crops."""
    weights = {name: values for name, values in backbone.items() if "layer4" not in name}
    weights |= {n.replace("layer3", ADAPTED): v for n, v in weights.items() if "layer3" in n}
    width = len(weights["layer2.1.conv2.bias"])
    weights[f"{FUSION}.weight"] = np.zeros((width, 2 * width, 1, 1))
    weights[f"{FUSION}.bias"] = np.zeros(width)
    return Knowledge({name: values.astype(np.float16) for name, values in weights.items()})


def sorted_out(
    old: Knowledge, classes: Mapping[str, Sequence[Crop]]
) -> tuple[tuple[str, ...], list[Kept], list[Kept]]:
    """All class names, the crops to learn from, and those to hold out."""
    names, fresh, held_out = list(old.classes), list[Kept](), list[Kept]()
    labels = old.labels_by_digest()
    checks = {each.crop.digest for each in old.memory if each.role == "held_out"}
    for name, crops in classes.items():
        if name.casefold() not in (known := [each.casefold() for each in names]):
            names.append(name)
        label = [*known, name.casefold()].index(name.casefold())
        for crop in crops:
            if (other := labels.get(crop.digest, label)) != label:
                raise BadInput(
                    f"{crop.source}: the model has this picture as {names[other]}, "
                    f"so it would have two labels; remove it from {name}"
                )
        new = [crop for crop in crops if crop.digest not in old.seen]
        if label >= len(old.classes) and len(new) < 2:
            raise BadInput(
                f"the class {name} has only one picture, or copies of one; give two, better five"
            )
        room = HELD_OUT - sum(k.label == label and k.role == "held_out" for k in old.memory)
        aside = held_out_of(new, room)
        held_out += [Kept(crop, label, "held_out") for crop in aside]
        now_paired = (
            crop
            for crop in crops
            if crop.golden is not None and old.seen.get(crop.digest) == (label, False)
            if crop.digest not in checks
        )
        fresh += [Kept(c, label, "exemplar") for c in (*new, *now_paired) if c not in aside]
    if len(names) > MAX_CLASSES:
        raise BadInput(f"a classifier has at most {MAX_CLASSES} classes")
    return tuple(names), fresh, held_out


def learn(
    old: Knowledge,
    classes: Mapping[str, Sequence[Crop]],
    unlabelled: Sequence[Crop] = (),
    *,
    seed: int = 0,
    progress: Progress = lambda *_: None,
    is_trained: bool = False,
) -> Knowledge:
    """With `is_trained`, the network has seen these classes already, and stays as it is."""
    names, fresh, held_out = sorted_out(old, classes)
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    weights, statistics = old.weights, [view.statistics for view in old.views]
    exemplars = [each for each in old.memory if each.role == "exemplar"]
    if fresh:
        lesson = _Lesson(old, exemplars, fresh, len(names), rng, progress)
        weights = weights if is_trained or len(names) == 1 else lesson.train()
        statistics, exemplars = lesson.sum_up(weights)
    memory = (*exemplars, *(each for each in old.memory if each.role != "exemplar"), *held_out)
    progress("Setting what is unknown", 0)
    seen = {k.crop.digest: (k.label, k.crop.golden is not None) for k in (*fresh, *held_out)}
    new = Knowledge(weights, names, (), memory, seen={**old.seen, **seen})
    return replace(new, views=_views(new, statistics, unlabelled, rng))


class _Lesson:
    def __init__(
        self,
        old: Knowledge,
        exemplars: Sequence[Kept],
        fresh: Sequence[Kept],
        classes: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        progress("Reading the crops' features", 0)
        self._old, self._rng, self._progress, self._classes = old, rng, progress, classes
        self._all, self._weights = [*exemplars, *fresh], as_tensors(old.weights, best_device())
        self._labels = np.array([each.label for each in self._all])
        self._is_fresh = np.arange(len(self._all)) >= len(exemplars)
        self._has_golden = np.array([each.crop.golden is not None for each in self._all])
        which = []
        for label in range(classes):
            own = rng.permutation(np.flatnonzero(self._labels == label))
            count = min(
                np.clip(SAMPLES_A_CROP * len(own), *SAMPLES_A_CLASS), MAX_SAMPLES // classes
            )
            which.append(np.resize(own[np.argsort(~self._is_fresh[own], kind="stable")], count))
        crops = [each.crop for each in self._all]
        self._samples = Samples.of(TorchLayers(self._weights), crops, np.concatenate(which), rng)

    def train(self) -> Weights:
        done = 0.0

        def on_step(share: float) -> None:
            nonlocal done
            self._progress("Learning", done := done + share)

        labels = self._labels[self._samples.crops]
        trainer = Trainer(self._weights, self._samples, labels, self._rng, on_step)
        if self._old.classes:
            learned = trainer.aggregate()
        else:
            steps = np.clip(FIRST_STEPS_A_CLASS * self._classes, *FIRST_STEPS)
            learned = trainer.fine_tune(int(steps))
        return {**self._old.weights, **as_arrays(learned)}

    def sum_up(self, weights: Weights) -> tuple[list[Statistics], list[Kept]]:
        """The statistics by view, and the exemplars to keep."""
        self._progress("Summing up the classes", 0)
        before, after = TorchLayers(self._weights), TorchLayers(as_tensors(weights, best_device()))
        statistics, exemplars = list[Statistics](), list[Kept]()
        for paired in (False, True)[: 1 + bool(self._has_golden.any())]:
            counted = self._has_golden if paired else np.ones(len(self._all), bool)
            chosen = np.flatnonzero(counted[self._samples.crops])
            crops = self._samples.crops[chosen]
            vectors = self._samples.vectors(after, chosen, paired=paired)
            labels, is_fresh = self._labels[crops], self._is_fresh[crops]
            shown = np.unique(crops[is_fresh])
            counts = np.bincount(self._labels[shown], minlength=self._classes)
            both = Statistics.of(vectors[is_fresh], labels[is_fresh], counts)
            for view in self._old.views[paired:][:1]:
                earlier = self._samples.vectors(before, chosen, paired=paired)
                # A new class has no exemplars to mend its drift by, but shows the drift's slope.
                tags = np.where(is_fresh, self._classes, labels)
                both = view.statistics.carried_over(earlier, vectors, tags).joined(both)
            statistics.append(both)
            exemplars = exemplars or self._exemplars(crops, vectors)
        return statistics, exemplars

    def _exemplars(self, crops: Array, vectors: Array) -> list[Kept]:
        exemplars = []
        for label in range(self._classes):
            own = np.unique(crops[self._labels[crops] == label])
            means = np.array([vectors[crops == crop].mean(axis=0) for crop in own])
            exemplars += [self._all[crop] for crop in own[herded(means)]]
        return exemplars


def _views(
    new: Knowledge,
    statistics: Sequence[Statistics],
    unlabelled: Sequence[Crop],
    rng: np.random.Generator,
) -> tuple[View, ...]:
    embed, views = Embedder(new.weights, threads=torch.get_num_threads()), []
    known = new.labels_by_digest()
    pool = [crop for crop in unlabelled if crop.digest not in known]
    pool = [pool[n] for n in np.sort(rng.permutation(len(pool))[:MAX_UNLABELLED])]
    for paired, each in enumerate(statistics):
        shown = [k for k in new.memory if each.counts[k.label]]
        shown = [k for k in shown if not paired or k.crop.golden is not None]
        if not shown:
            break
        strangers = [crop for crop in pool if not paired or crop.golden is not None]
        vectors = embed([*(k.crop for k in shown), *strangers], paired=bool(paired))
        labelled = Labelled(
            vectors[: len(shown)],
            np.array([k.label for k in shown]),
            np.array([k.role != "exemplar" for k in shown]),
        )
        width = adapted_width(new.weights)
        views.append(View(each, *calibrated(each, labelled, vectors[len(shown) :], width, rng)))
    return tuple(views)
