"""Lays out crops and masks as users give them, and has a cell learn."""

from aoi_interfaces.action import LearnClasses, LearnMasks, LearnUnknowns

from aoi_core.images import write_image
from aoi_core.ros.actions import LockedActionClient
from aoi_core.ros.calls import wait_for, wait_until

LEARNERS = {LearnMasks: "few_shot", LearnClasses: "incremental", LearnUnknowns: "open_set"}


def write_class(folder, pairs):
    """Of found crops and golden ones, which may be None."""
    (folder / "golden").mkdir(parents=True, exist_ok=True)
    for number, (found, golden) in enumerate(pairs):
        write_image(folder / f"{number}.png", found)
        if golden is not None:
            write_image(folder / "golden" / f"{number}.png", golden)
    return folder


def write_support(folder, pairs):
    """Of pictures and masks."""
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, (image, mask) in enumerate(pairs):
        write_image(folder / "images" / f"{number}.png", image)
        write_image(folder / "masks" / f"{number}.png", mask.astype("u1") * 255)
    return folder


def start_learning(client, kind, on_feedback=lambda _: None, **fields):
    """The goal's handle, and the future of its result."""
    action = LockedActionClient(client.node, kind, f"{LEARNERS[kind]}/learn")
    assert wait_until(action.server_is_ready, 20)
    sent = action.send_goal_async(kind.Goal(**fields), on_feedback)
    goal = wait_for(sent, what="learning", timeout_s=20)
    return goal, goal.get_result_async()


def outcome(future):
    return wait_for(future, what="learning", timeout_s=600).result
