"""The service that finds a recipe's classes that were taught from masks, and the action for it."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from aoi_interfaces.action import LearnMasks
from aoi_interfaces.srv import Segment

from aoi_core.errors import BadInput
from aoi_core.ros import images
from aoi_core.ros.actions import serve_learning
from aoi_core.ros.node import CellNode, run
from aoi_inference.config import LearningConfig
from aoi_inference.few_shot.taught import Finder

MAX_SIDE_PX = 1024


class FewShotNode(CellNode[LearningConfig]):
    """Most recipes have no such class, so what it takes is only loaded on the first request."""

    def __init__(self) -> None:
        super().__init__("few_shot", LearningConfig)
        self.serve(Segment, "few_shot/segment", self._segment)
        serve_learning(self, LearnMasks, self._job, self.config.timeout_s)

    def close(self) -> None:
        _load.cache_clear()

    def _segment(self, request: Any, reply: Any) -> None:
        from aoi_recipe.store import current_revision, revision_id

        revision = current_revision(Path(request.recipe))
        reply.classes, finder = _load(revision, revision_id(revision))
        if request.image.height:
            image = images.from_message(request.image)
            wanted = np.ones(image.shape[:2], bool)
            if request.wanted.height:
                wanted = images.from_message(request.wanted) > 0
            if (
                image.shape != (*wanted.shape, 3)
                or not 0 < min(wanted.shape) <= max(wanted.shape) <= MAX_SIDE_PX
            ):
                raise BadInput(f"few_shot: give rgb8 of up to {MAX_SIDE_PX} px, and mono8 as large")
            reply.likeliest, reply.log_odds = map(images.to_message, finder(image, wanted))

    def _job(self, goal: Any) -> Any:
        from aoi_recipe.few_shot import MaskLesson, add_class_for_a_goal

        support, backbone = Path(goal.support), self.config.backbone
        lesson = MaskLesson(goal.defect_class, support, goal.label or None, backbone=backbone)
        return partial(add_class_for_a_goal, Path(goal.recipe), lesson)


@lru_cache(maxsize=1)
def _load(revision: Path, _: str) -> tuple[list[str], Finder]:
    from aoi_recipe.store import load_taught

    if not (taught := load_taught(revision)):
        raise BadInput(f"{revision}: it was taught no class from masks")
    return [each.about.name for each in taught.classes], taught.finder()


def main() -> None:
    run(FewShotNode)


if __name__ == "__main__":
    main()
