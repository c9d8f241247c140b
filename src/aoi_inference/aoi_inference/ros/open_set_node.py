"""The service that tells unknown defects and collects crops, and the action that groups them."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces.action import LearnUnknowns
from aoi_interfaces.srv import JudgeNovelty

from aoi_core.errors import BadInput
from aoi_core.ros.actions import serve_learning
from aoi_core.ros.node import CellNode, run
from aoi_inference import jobs
from aoi_inference.config import LearningConfig
from aoi_inference.incremental.classifier import Knowledge
from aoi_inference.incremental.crops import Crop
from aoi_inference.incremental.revisions import revision_id, revision_in_force
from aoi_inference.incremental.store import load_knowledge
from aoi_inference.open_set.collection import collect


class OpenSetNode(CellNode[LearningConfig]):
    def __init__(self) -> None:
        super().__init__("open_set", LearningConfig)
        self.serve(JudgeNovelty, "open_set/judge", self._judge)
        job = partial(jobs.learn_unknowns, self.config)
        serve_learning(self, LearnUnknowns, lambda _: job, self.config.timeout_s)

    def close(self) -> None:
        _load.cache_clear()

    def _judge(self, request: Any, reply: Any) -> None:
        revision = revision_in_force(self.config.classifier, request.revision)
        knowledge, paired = _load(revision, revision_id(revision)), np.array(request.paired, bool)
        shape = len(paired), knowledge.views[0].statistics.means.shape[1]
        if len(request.vectors) != np.prod(shape) or paired.any() >= len(knowledge.views):
            raise BadInput("open_set: these vectors are not from this revision of the classifier")
        reply.novelty = knowledge.novelty(np.reshape(request.vectors, shape), paired).tolist()
        if files := [(bytes(each.found.data), bytes(each.golden.data)) for each in request.collect]:
            # One that cannot be read would stop all later learning.
            for pair in files:
                Crop.from_files(*pair)
            try:
                collect(self.config.unlabelled, files, self.config.max_unlabelled)
            except (OSError, BadInput) as error:
                self.get_logger().warning(f"the crops were not collected: {error}")


@lru_cache(maxsize=2)
def _load(revision: Path, _: str) -> Knowledge:
    return load_knowledge(revision)


def main() -> None:
    run(OpenSetNode)


if __name__ == "__main__":
    main()
