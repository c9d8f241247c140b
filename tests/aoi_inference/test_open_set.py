import numpy as np
import torch

from aoi_core.images import encode_image, pictures_in
from aoi_inference.incremental.scoring import separation
from aoi_inference.incremental.statistics import Statistics
from aoi_inference.open_set.calibration import Labelled, calibrated
from aoi_inference.open_set.collection import collect
from aoi_inference.open_set.transport import OUTLIER, UNDECIDED, assign, verdicts


def test_transport_fills_clusters_evenly_and_moves_the_doubtful():
    sure, doubtful = [[9.0, 0.0]] * 10, [[1.2, 1.0]] * 30
    assert assign(torch.tensor(sure + doubtful)).tolist() == [0] * 10 + [1] * 30


def test_a_cluster_lends_the_class_that_dominates_it():
    labels, clusters = np.array([0, 0, 1]), np.array([0, 0, 2, 0, 1, 1, 2, 2])
    votes = np.array([OUTLIER, OUTLIER, OUTLIER, 0, 0])
    assert verdicts(clusters, labels, votes, 2).tolist() == [0, OUTLIER, OUTLIER, *[UNDECIDED] * 2]


def test_unlabelled_crops_sharpen_the_rejection_and_known_ones_still_pass():
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    centres = rng.normal(0, 0.03, (4, 64))
    centres[3] = centres[0] + rng.normal(0, 0.018, 64)

    def drawn(labels):
        crops = centres[labels] + rng.normal(0, 0.02, (len(labels), 64))
        return (crops[:, None] + rng.normal(0, 0.005, (len(labels), 4, 64))).astype("f4")

    labels, truth = np.repeat([0, 1, 2], 40), np.repeat([0, 1, 2, 3], 200)
    labelled = Labelled(drawn(labels), labels, np.arange(120) % 2 == 0)
    statistics = Statistics.of(labelled.vectors[1::2].mean(1), labels[1::2], np.full(3, 20))
    asked, areas = drawn(truth).mean(1), []
    for pool in (drawn(truth)[:0], drawn(truth[::3])):
        discriminant, judge = calibrated(statistics, labelled, pool, 64, rng)
        novelty = judge.novelty(asked, discriminant.distances(asked))
        assert np.mean(novelty[truth < 3] <= 0) > 0.9
        areas.append(separation(novelty[truth < 3], novelty[truth == 3])[0])
    assert areas[1] > max(areas[0] + 0.02, 0.95)


def test_the_collection_keeps_the_newest_and_never_deletes_other_files(tmp_path):
    files = [encode_image(np.full((8, 8, 3), n, np.uint8)) for n in range(6)]
    (tmp_path / "0 mine.png").write_bytes(files[0])
    collect(tmp_path, [(file, file) for file in files], limit=2)
    assert [path.read_bytes() for path in pictures_in(tmp_path)] == [files[0], *files[4:]]
    assert [path.read_bytes() for path in pictures_in(tmp_path / "golden")] == files[4:]
