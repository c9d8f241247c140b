"""The service that finds each defect's nearest class, and the action that adds classes."""

import array
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from aoi_interfaces.action import LearnClasses
from aoi_interfaces.srv import Classify

from aoi_core.errors import BadInput
from aoi_core.ros.actions import serve_learning
from aoi_core.ros.node import CellNode, run
from aoi_inference import jobs
from aoi_inference.config import LearningConfig
from aoi_inference.incremental.classifier import Classifier
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.revisions import revision_id, revision_in_force
from aoi_inference.incremental.store import load_knowledge

MAX_CROPS = 64


class IncrementalNode(CellNode[LearningConfig]):
    _revision = ""

    def __init__(self) -> None:
        super().__init__("incremental", LearningConfig)
        self.serve(Classify, "incremental/classify", self._classify)
        serve_learning(self, LearnClasses, self._job, self.config.timeout_s)

    def open(self) -> None:
        self._classifier("")

    def close(self) -> None:
        _load.cache_clear()

    def details(self) -> dict[str, object]:
        return {"classifier": self._revision}

    def _classifier(self, wanted: str) -> Classifier:
        revision = revision_in_force(self.config.classifier, wanted)
        self._revision = revision_id(revision)
        return _load(revision, self._revision)

    def _classify(self, request: Any, reply: Any) -> None:
        if len(request.crops) > MAX_CROPS:
            raise BadInput(f"incremental: the limit is {MAX_CROPS} crops a request")
        classifier = self._classifier(request.revision)
        reply.revision = classifier.knowledge.revision
        if crops := [
            Crop.from_files(bytes(c.found.data), bytes(c.golden.data)) for c in request.crops
        ]:
            reply.nearest, vectors, paired = classifier.nearest(crops)
            reply.vectors, reply.paired = array.array("f", vectors.tobytes()), paired.tolist()

    def _job(self, goal: Any) -> Any:
        folders, confirmed = (list(map(Path, each)) for each in (goal.folders, goal.confirmed))
        return partial(jobs.learn_classes, self.config, folders, confirmed)


@lru_cache(maxsize=2)
def _load(revision: Path, _: str) -> Classifier:
    return Classifier(load_knowledge(revision))


def main() -> None:
    run(IncrementalNode)


if __name__ == "__main__":
    main()
