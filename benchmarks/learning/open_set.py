"""Rejecting classes that were left out, beside maximum softmax, energy and nearest neighbour."""

import numpy as np

from aoi_inference.backbone import fetch_weights, read_weights
from aoi_inference.incremental.classifier import Classifier
from aoi_inference.incremental.learning import learn, untaught
from aoi_inference.incremental.scoring import separation
from aoi_inference.open_set.grouping import grouped
from benchmarks.learning.class_baselines import crops_of, flat, plain_scores
from benchmarks.learning.runs import parser_for, results, spread
from tests.support.crops import CLASSES

UNLABELLED_A_CLASS = 50


def run(development: bool, seed: int, fold: int) -> tuple[dict, list]:
    """By method and class left out: AUROC, FPR95, and the known and unknown crops rejected.
    Then, by class left out, how well it is grouped.
    """
    gone = np.random.default_rng(seed).permutation(len(CLASSES))[2 * fold : 2 * fold + 2]
    train, test = crops_of("train", seed), crops_of("development" if development else "test")
    if development:
        pool = [train[name].pop() for name in CLASSES for _ in range(len(train[name]) // 3)]
    else:
        pool = flat(each[:UNLABELLED_A_CLASS] for each in crops_of("development", seed).values())[0]
    known = {name: train[name] for number, name in enumerate(CLASSES) if number not in gone}
    asked, truth = flat(test[name] for name in CLASSES)
    alone = learn(untaught(read_weights(fetch_weights(print))), known, seed=seed)
    ours = {"With unlabelled crops": learn(alone, {}, pool, seed=seed), "Without": alone}
    _, vectors, paired = Classifier(alone).nearest(asked)
    novelties = {name: each.novelty(vectors, paired) for name, each in ours.items()}
    novelties |= plain_scores(alone.weights, list(known.values()), asked)
    is_known = ~np.isin(truth, gone)
    scores = {
        name: [
            [
                *separation(each[is_known], each[truth == n]),
                np.mean(each[is_known] > 0),
                np.mean(each[truth == n] > 0),
            ]
            for n in gone
        ]
        for name, each in novelties.items()
    }
    groups = [truth[group] for group in grouped(ours["With unlabelled crops"], vectors, paired)]
    return scores, [grouping(groups, n) for n in gone]


def grouping(groups: list[np.ndarray], label: int) -> list[float]:
    """Of the group with most of a class: its purity, and its share of the class's unknowns."""
    counts = [(group == label).sum() for group in groups]
    return [max(counts) / len(groups[np.argmax(counts)]), max(counts) / max(sum(counts), 1)]


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    seeds = range(arguments.seeds)
    done = results(arguments, run, [(seed, fold) for seed in seeds for fold in range(5)])
    runs = [[done[seed, fold][0] for fold in range(5)] for seed in seeds]
    print(
        "| Method | AUROC | FPR95, % | Known rejected, % | Unknown rejected, % |\n"
        + "|---" * 5
        + "|"
    )
    for number, name in enumerate(runs[0][0]):
        area, *rates = np.mean([[fold[name] for fold in folds] for folds in runs], axis=(1, 2)).T
        # The baselines have no threshold of their own.
        cells = [spread(area, 1, 3), *map(spread, rates[: 3 if number < 2 else 1])]
        print(f"| {name} | {' | '.join([*cells, '', ''][:4])} |")
    purity, share = np.mean([groups for _, groups in done.values()], axis=(0, 1))
    print(f"A new class's main group is {purity:.0%} pure, and has {share:.0%} of its unknowns.")


if __name__ == "__main__":
    main()
