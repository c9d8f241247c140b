"""Few-shot segmentation at 1 to 10 shots, beside prototypes and plain fine-tuning at five."""

import time
from functools import cache, partial

import numpy as np

from aoi_inference.backbone import fetch_weights, read_weights
from aoi_inference.few_shot.learner import fit_base_learner
from aoi_inference.few_shot.scoring import overlaps
from aoi_inference.few_shot.segmenter import Network, Segmenter
from aoi_inference.few_shot.transfer import load_network
from benchmarks.learning import mask_baselines
from benchmarks.learning.masks import SETS, SMT_FOLDS
from benchmarks.learning.runs import kept, parser_for, spread

BASELINES = {"Prototypes": mask_baselines.prototypes, "Fine-tuning": mask_baselines.fine_tuning}


@cache
def method(name: str):
    """What makes a segmenter from examples and a seed."""
    if name in BASELINES:
        return partial(BASELINES[name], read_weights(fetch_weights(print)))
    network = Network(load_network(name, say=print))
    return lambda shown, seed: Segmenter(network, fit_base_learner(network, shown, seed=seed)).mask


def episode(name: str, masked, shots: int, seed: int) -> list[float]:
    """The IoU of the defect and of the background, and the CPU seconds."""
    order, teach = np.random.default_rng(seed).permutation(len(masked.support)), method(name)
    start = time.process_time()
    find = teach([masked.support[n] for n in order[:shots]], seed)
    ious = overlaps((find(query.image), query.mask) for query in masked.queries)
    return [*ious, time.process_time() - start]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shots", type=int, nargs="+", default=[5, 1, 2, 3, 10])
    parser.add_argument("--model", default="resnet18", help="or vgg16, or a folder")
    arguments = parser.parse_args()
    sets = {name: list(load(arguments.development)) for name, load in SETS.items()}
    folds = [[c for c in sets["Rendered SMT"] if c.name in fold] for fold in SMT_FOLDS]
    columns = [*sets, "Mean", "With the background", "By SMT fold", "CPU s"]
    print(f"| Method | Shots | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 2) + "|")
    for shots in arguments.shots:
        for name in [arguments.model, *BASELINES][: None if shots == 5 else 1]:
            results = {
                c.name: [
                    kept(
                        arguments, partial(episode, name, c, shots, seed), name, c.name, shots, seed
                    )
                    for seed in range(arguments.seeds)
                ]
                for classes in sets.values()
                for c in classes
            }
            by_set, by_fold = (
                np.array([np.mean([results[c.name] for c in each], axis=0) for each in groups])
                for groups in (sets.values(), folds)
            )
            cells = [spread(each[:, 0]) for each in (*by_set, by_set.mean(axis=0))]
            cells.append(f"{100 * by_set[..., :2].mean():.1f}")
            cells.append(", ".join(f"{100 * each[:, 0].mean():.0f}" for each in by_fold))
            cells.append(f"{by_set[..., 2].mean():.0f}")
            print(f"| {name} | {shots} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
