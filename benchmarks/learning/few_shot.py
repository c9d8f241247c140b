"""Few-shot segmentation at 1 to 10 shots, beside prototypes and plain fine-tuning at five."""

from functools import cache, partial

import numpy as np

from aoi_inference.backbone import fetch_weights, read_weights
from aoi_inference.few_shot.learner import fit_base_learner
from aoi_inference.few_shot.scoring import overlaps
from aoi_inference.few_shot.segmenter import Network, Segmenter
from aoi_inference.few_shot.transfer import load_network
from benchmarks.learning import mask_baselines
from benchmarks.learning.masks import SETS, SMT_FOLDS
from benchmarks.learning.runs import parser_for, results, spread

BASELINES = {"Prototypes": mask_baselines.prototypes, "Fine-tuning": mask_baselines.fine_tuning}


@cache
def method(name: str):
    """What makes a segmenter from examples and a seed."""
    if name in BASELINES:
        return partial(BASELINES[name], read_weights(fetch_weights(print)))
    network = Network(load_network(name, say=print))
    return lambda shown, seed: Segmenter(network, fit_base_learner(network, shown, seed=seed)).mask


@cache
def classes(development: bool) -> dict[str, dict]:
    """By set and name."""
    return {name: {c.name: c for c in load(development)} for name, load in SETS.items()}


def episode(development: bool, name: str, shots: int, among: str, kind: str, seed: int):
    """The IoU of the defect and of the background."""
    masked = classes(development)[among][kind]
    order = np.random.default_rng(seed).permutation(len(masked.support))
    find = method(name)([masked.support[n] for n in order[:shots]], seed)
    return overlaps((find(query.image), query.mask) for query in masked.queries)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--shots", type=int, nargs="*", default=[1, 2, 3, 5, 10])
    parser.add_argument("--others", nargs="*", default=[*BASELINES], help="or models, at 5 shots")
    arguments = parser.parse_args()
    rows = [("resnet18", n) for n in arguments.shots] + [(name, 5) for name in arguments.others]
    sets, seeds = classes(arguments.development), range(arguments.seeds)
    kinds = [(among, kind) for among in sets for kind in sets[among]]
    done = results(arguments, episode, [(*r, *k, s) for r in rows for k in kinds for s in seeds])

    def mean(row: tuple, among: str, kinds) -> np.ndarray:
        return np.mean([[done[*row, among, kind, seed] for seed in seeds] for kind in kinds], 0)

    columns = [*sets, "Mean", "With the background", "By SMT fold"]
    print(f"| Method | Shots | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 2) + "|")
    for row in rows:
        by_set = np.array([mean(row, *each) for each in sets.items()])
        by_fold = (mean(row, "Rendered SMT", fold)[:, 0].mean() for fold in SMT_FOLDS)
        cells = [spread(each[:, 0]) for each in (*by_set, by_set.mean(axis=0))]
        cells += [f"{100 * by_set.mean():.1f}", ", ".join(f"{100 * x:.0f}" for x in by_fold)]
        print(f"| {row[0]} | {row[1]} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
