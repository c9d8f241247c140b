"""Runs anomalib's PatchCore, in an environment of its own: `python patchcore.py FOLDER...`.

Each folder has `good/` and `test/`, with equally large PNG files. It gains `patchcore.npz`, with
an anomaly map and a score for each test picture in the order of their names.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from PIL import Image

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def batch_of(path: Path) -> torch.Tensor:
    levels = (np.asarray(Image.open(path), np.float32) / 255 - MEAN) / DEVIATION
    return torch.from_numpy(levels).permute(2, 0, 1)[None]


@torch.no_grad()
def run(model: PatchcoreModel, folder: Path) -> None:
    good = sorted((folder / "good").iterdir())
    model.train()
    for path in good:
        model(batch_of(path))
    # A coreset would only make it quicker, and choosing one takes over 17 GB here.
    model.memory_bank = torch.vstack(model.embedding_store)
    model.embedding_store.clear()
    model.eval()
    answers = [model(batch_of(path)) for path in sorted((folder / "test").iterdir())]
    np.savez(
        folder / "patchcore.npz",
        maps=[answer.anomaly_map[0, 0].numpy() for answer in answers],
        scores=[answer.pred_score.item() for answer in answers],
    )


if __name__ == "__main__":
    patchcore = PatchcoreModel(layers=["layer2", "layer3"], backbone="wide_resnet50_2")
    for name in sys.argv[1:]:
        run(patchcore, Path(name))
