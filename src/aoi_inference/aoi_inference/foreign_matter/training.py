"""Trains MCFnet with weighted cross-entropy and Dice, and sets its limits on held-out cubes."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aoi_core.errors import BadInput
from aoi_core.geometry import Array
from aoi_inference.fitting import (
    OnStep,
    checkpoint_for,
    fingerprint,
    fit,
    revision_to_train,
    write_model,
)
from aoi_inference.foreign_matter import objects
from aoi_inference.foreign_matter.cubes import check_bands
from aoi_inference.foreign_matter.examples import Example
from aoi_inference.foreign_matter.model import KIND
from aoi_inference.foreign_matter.network import McfNet
from aoi_inference.foreign_matter.spectra import Spectra, pooled
from aoi_inference.foreign_matter.tiles import TILE_PX, probability_rows
from aoi_inference.torch_layers import as_tensor

BATCH, HELD_OUT, CLEAN_WEIGHT = 8, 5, 0.2
STRIP_LINES, SAMPLED_PX, MAX_PIXELS = 64, 100_000, 100_000_000
INVENTED_SIGMAS = (1.5, 10)
"""How far invented matter lies from the product."""
Labelled = tuple[Array, Array]
"""A cube's components, and its labels."""


def train(
    examples: Sequence[Example],
    classes: Sequence[str],
    folder: Path,
    *,
    steps: int,
    seed: int = 0,
    central: bool = True,
    fourier: bool = True,
    on_step: OnStep = lambda *_: None,
) -> Path:
    """Adds a revision to `folder`. With one class, it also learns matter that it was not shown."""
    revision = revision_to_train(folder, KIND)
    if len(examples) < 2 or sum(each.labels.size for each in examples) > MAX_PIXELS:
        raise BadInput(
            f"training takes two cubes or more, of up to {MAX_PIXELS // 10**6} Mpx in all"
        )
    held = range(len(examples) - 1, 0, -HELD_OUT)
    fitting = [each for number, each in enumerate(examples) if number not in held]
    spectra = fit_spectra(fitting, classes, seed)
    reduced = [(components_of(each, spectra), each.labels) for each in fitting]
    torch.manual_seed(seed)
    network = McfNet(spectra.channel_count, 1 + len(classes), central=central, fourier=fourier)
    file = spectra.as_bytes()
    content = fingerprint([file])
    with checkpoint_for(revision, content, steps, seed, central, fourier) as checkpoint:
        fit_network(network, reduced, spectra, len(classes), steps, seed, checkpoint, on_step)
        exported = nn.Sequential(network, nn.Softmax(1)).eval()
        seen = [
            (
                *predict(exported, spectra.channels(components_of(examples[n], spectra))),
                examples[n].labels,
            )
            for n in held
        ]
        threshold, areas = objects.best_limits(seen, len(classes))
        counts = Counter[str]()
        for labels, foreign, truth in seen:
            found = objects.objects_in(labels, foreign, threshold)
            counts += objects.tally(objects.large_enough(found, areas), truth)
        write_model(
            revision,
            exported,
            inputs={"tiles": torch.zeros((1, spectra.channel_count, TILE_PX, TILE_PX))},
            outputs=["probabilities"],
            free_axes=(0,),
            spectra=file,
            kind=KIND,
            threshold=threshold,
            classes=classes,
            least_area_px=areas,
            samples=len(examples),
            steps=steps,
            seed=seed,
            validation=objects.rates(counts),
        )
    return revision


def fit_spectra(examples: Sequence[Example], classes: Sequence[str], seed: int) -> Spectra:
    rng, first = np.random.default_rng(seed), examples[0].cube.cube
    pixels: list[list[Array]] = [[] for _ in range(1 + len(classes))]
    masks = [_without_mixed(each.labels) for each in examples]
    totals = sum(np.bincount(each[each >= 0], minlength=len(pixels)) for each in masks)
    names = "the clean product, over 3 px from any matter", *classes
    for name, total in zip(names, np.asarray(totals), strict=True):
        if total < 2:
            raise BadInput(f"the masks to train on show nothing of {name}; every fifth is held out")
    centre, local_means = None, []
    for each, labels in zip(examples, masks, strict=True):
        check_bands(each.cube.cube, first.values.shape[2], first.wavelengths_nm, of=first.name)
        for top in range(0, len(labels), STRIP_LINES):
            rows, own = each.cube.rows(top, top + STRIP_LINES), labels[top : top + STRIP_LINES]
            lots = rng.random(own.shape)
            for label, kept in enumerate(pixels):
                most = SAMPLED_PX / (len(classes) if label else 1)
                kept.append(
                    rows[chosen := (own == label) & (lots * np.asarray(totals)[label] < most)]
                )
                if not label and chosen.any():
                    centre = rows[own == 0].mean(axis=0) if centre is None else centre
                    local_means.append(pooled(rows - centre)[chosen])
    clean, *foreign = map(np.concatenate, pixels)
    return Spectra.fitted(clean, np.concatenate(local_means), foreign, first.wavelengths_nm)


def _without_mixed(labels: Array) -> Array:
    """What lies beside matter is mixed with it, or is in its local mean."""
    near = cv2.dilate((labels > 0).astype(np.uint8), np.ones((7, 7), np.uint8))
    return np.where((labels == 0) & (near > 0), -1, labels)


def components_of(example: Example, spectra: Spectra) -> Array:
    cube = example.cube
    check_bands(
        cube.cube, len(spectra.mean), tuple(spectra.wavelengths_nm.tolist()), of="the first"
    )
    tops = range(0, cube.shape[0], STRIP_LINES)
    return np.concatenate([spectra.components_in(cube, top, top + STRIP_LINES) for top in tops])


def fit_network(
    network: nn.Module,
    cubes: Sequence[Labelled],
    spectra: Spectra,
    classes: int,
    steps: int,
    seed: int,
    checkpoint: Path,
    on_step: OnStep = lambda *_: None,
) -> None:
    cubes = [_padded(*cube) for cube in cubes]
    places = [np.argwhere(labels > 0) for _, labels in cubes]

    def loss_at(step: int, device: torch.device) -> Tensor:
        rng = np.random.default_rng([seed, step])
        tiles = [_tile(cubes[n], places[n], rng) for n in rng.integers(len(cubes), size=BATCH)]
        if classes == 1:
            tiles = [_with_invented_matter(*tile, spectra, rng) for tile in tiles]
        components, labels = map(np.stack, zip(*tiles, strict=True))
        logits = network(as_tensor(spectra.channels(components).transpose(0, 3, 1, 2), device))
        return matter_loss(logits, torch.tensor(labels, device=device).long())

    fit(network, loss_at, steps=steps, checkpoint=checkpoint, on_step=on_step, warm_up=50)


def matter_loss(logits: Tensor, labels: Tensor) -> Tensor:
    weights = torch.ones(logits.shape[1], device=logits.device)
    weights[0] = CLEAN_WEIGHT
    entropy = functional.cross_entropy(logits, labels, weights, ignore_index=-1)
    truth = functional.one_hot(labels + 1, logits.shape[1] + 1)[..., 2:].permute(0, 3, 1, 2)
    said = logits.softmax(1)[:, 1:] * (labels >= 0)[:, None]
    dice = (2 * (said * truth).sum() + 1) / (said.sum() + truth.sum() + 1)
    return entropy.nan_to_num() + 1 - dice


@torch.no_grad()
def predict(network: nn.Module, channels: Array) -> tuple[Array, Array]:
    def run(tiles: Array) -> Array:
        return network(torch.from_numpy(tiles)).numpy()

    size = channels.shape[:2]
    return objects.labelled(
        probability_rows(run, lambda start, end: channels[start:end], size), size
    )


def _padded(components: Array, labels: Array) -> Labelled:
    short = [(0, max(TILE_PX - side, 0)) for side in labels.shape]
    if not np.any(short):
        return components, labels
    return np.pad(components, [*short, (0, 0)], "symmetric"), np.pad(labels, short, "symmetric")


def _tile(cube: Labelled, places: Array, rng: np.random.Generator) -> Labelled:
    room = np.subtract(cube[1].shape, TILE_PX)
    y, x = rng.integers(room + 1)
    if len(places) and rng.random() < 0.7:
        y, x = np.clip(places[rng.integers(len(places))] - rng.integers(TILE_PX, size=2), 0, room)
    turns, step = int(rng.integers(4)), int(rng.choice((-1, 1)))
    components, labels = (
        np.rot90(a[y : y + TILE_PX, x : x + TILE_PX][::step], turns) for a in cube
    )
    return components.copy(), labels.copy()


def _with_invented_matter(
    components: Array, labels: Array, spectra: Spectra, rng: np.random.Generator
) -> Labelled:
    """Spots that differ from the product in a direction of their own."""
    for _ in range(rng.integers(3)):
        cover: Array = np.zeros(labels.shape, np.float32)
        centre, axes = rng.integers(TILE_PX, size=2).tolist(), rng.integers(1, 6, 2).tolist()
        cv2.ellipse(cover, centre, axes, rng.uniform(0, 180), 0, 360, 1, cv2.FILLED)
        labels[cover > 0] = 1
        change: Array = rng.standard_normal(spectra.projection.shape[1:])
        change[: spectra.kept] *= rng.uniform(0.5, 4)
        change *= np.exp(rng.uniform(*np.log(INVENTED_SIGMAS))) / np.linalg.norm(
            change @ spectra.pooling
        )
        cover = cv2.GaussianBlur(cover, (0, 0), 0.7)
        components[..., :-2] += cover[..., None] * change[: spectra.kept]
        components[..., -2] += cover**2 * np.square(change[spectra.kept :]).sum()
        components[..., -1] += pooled(cover) ** 2 * np.square(change @ spectra.pooling).sum()
    return components, labels
