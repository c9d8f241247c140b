"""Ten real classes, two at a time, beside joint training, iCaRL and nearest neighbours."""

import numpy as np

from aoi_inference.backbone import fetch_weights, read_weights
from aoi_inference.incremental.classifier import Classifier
from aoi_inference.incremental.learning import learn, untaught
from aoi_inference.incremental.release import check_nothing_lost
from benchmarks.learning.class_baselines import crops_of, flat, icarl, nearest_neighbours
from benchmarks.learning.runs import parser_for, results, spread
from tests.support.crops import CLASSES, ETCHED


def run(development: bool, seed: int) -> dict[str, list[float]]:
    """By method, the accuracy on DeepPCB's classes, on the solder classes, and on all."""
    order = [CLASSES[n] for n in np.random.default_rng(seed).permutation(len(CLASSES))]
    train, test = crops_of("train", seed), crops_of("development" if development else "test")
    taught, (asked, truth) = [train[name] for name in order], flat(test[name] for name in order)
    blank = knowledge = untaught(read_weights(fetch_weights(print)))
    for step in range(0, len(order), 2):
        new = learn(knowledge, {name: train[name] for name in order[step : step + 2]}, seed=seed)
        if step:
            check_nothing_lost(knowledge, new)
        knowledge = new
    assert all(knowledge.weights[name].shape == w.shape for name, w in blank.weights.items())
    joint = learn(blank, {name: train[name] for name in order}, seed=seed)
    answers = {
        name: np.array([order.index(kind) for kind in Classifier(each).nearest(asked).classes])
        for name, each in (("Two at a time", knowledge), ("Joint training", joint))
    }
    answers["iCaRL"] = icarl(blank.weights, taught, asked, seed)
    answers |= nearest_neighbours(blank.weights, taught, asked)
    is_etched, accuracies = np.isin(order, ETCHED), {}
    for name, answer in answers.items():
        right = np.array([(answer[truth == n] == n).mean() for n in range(len(order))])
        accuracies[name] = [right[is_etched].mean(), right[~is_etched].mean(), right.mean()]
    return accuracies


def main() -> None:
    arguments = parser_for(__doc__).parse_args()
    runs = list(results(arguments, run, [(seed,) for seed in range(arguments.seeds)]).values())
    print("| Method | DeepPCB | Solder | All ten |\n|---|---|---|---|")
    for name in runs[0]:
        print(
            f"| {name} | {' | '.join(map(spread, np.transpose([each[name] for each in runs])))} |"
        )


if __name__ == "__main__":
    main()
