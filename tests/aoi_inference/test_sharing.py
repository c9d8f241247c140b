import threading
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoi_core.errors import BadInput, Cancelled, NotReady, Overdue
from aoi_core.ros.calls import carry_on, wait_until
from aoi_inference import sharing
from aoi_inference.sharing import SLOTS, Workers

FAILURES = {"busy": NotReady, "late": Overdue, "broken": BadInput}


def asking_of(kinds, asked):
    def asking(name):
        def ask(check):
            asked.append(name)
            if kinds[name] in FAILURES:
                raise FAILURES[kinds[name]](kinds[name])
            return SimpleNamespace(
                model_revision="new" if kinds[name] == "changed" else "a", by=name
            )

        return ask

    return asking


@given(st.lists(st.sampled_from(["well", "other model", "changed", *FAILURES]), max_size=6))
def test_only_a_well_worker_with_the_model_answers_and_one_does_if_there_is_any(listed):
    kinds, asked, losses = {f"w{n}": kind for n, kind in enumerate(listed)}, [], []
    workers = Workers(losses.append)
    for name, kind in kinds.items():
        workers.heard(name, "b" if kind == "other model" else "a", 0)
    reply = workers.ask("a", asking_of(kinds, asked), carry_on)
    assert (reply and kinds[reply.by]) == ("well" if "well" in listed else None)
    assert len(set(asked)) == len(asked) and all(kinds[name] != "other model" for name in asked)
    assert len(losses) == workers.redone == sum(kinds[n] not in ("well", "busy") for n in asked)


def test_an_idle_worker_is_asked_before_a_loaded_one():
    workers, asked = Workers(), []
    workers.heard("loaded", "a", 0.9)
    workers.heard("idle", "a", 0.1)
    for _ in range(20):
        workers.ask("a", asking_of({"loaded": "well", "idle": "well"}, asked), carry_on)
    assert set(asked) == {"idle"}


def test_a_worker_that_lost_work_is_left_alone_although_it_is_heard():
    workers, asked = Workers(), []
    for _ in range(3):
        workers.heard("w", "a", 0)
        assert workers.ask("a", asking_of({"w": "late"}, asked), carry_on) is None
    assert asked == ["w"]


def waiting(name):
    return lambda check: wait_until(lambda: False, 30, check)


def test_the_wait_for_a_worker_ends_when_it_falls_silent(monkeypatch):
    monkeypatch.setattr(sharing, "SILENT_S", 0.3)
    (workers := Workers()).heard("w", "a", 0)
    assert workers.ask("a", waiting, carry_on) is None
    assert (workers.redone, workers.living()) == (1, [])


def test_a_cancelled_board_is_not_the_workers_fault_and_a_full_worker_gets_no_more():
    (workers := Workers()).heard("w", "a", 0)
    begun, stop, ended = threading.Barrier(SLOTS + 1), threading.Event(), []

    def check():
        if stop.is_set():
            raise Cancelled("on request")

    def asking(name):
        begun.wait(10)
        return waiting(name)

    def ask():
        with pytest.raises(Cancelled):
            workers.ask("a", asking, check)
        ended.append(True)

    threads = [threading.Thread(target=ask) for _ in range(SLOTS)]
    for thread in threads:
        thread.start()
    begun.wait(10)
    assert workers.ask("a", asking_of({"w": "well"}, []), carry_on) is None
    stop.set()
    for thread in threads:
        thread.join()
    assert (len(ended), workers.redone) == (SLOTS, 0)
    workers.heard("w", "a", 0)
    assert workers.ask("a", asking_of({"w": "well"}, []), carry_on).by == "w"


def test_a_worker_that_is_long_gone_is_forgotten_once(monkeypatch):
    workers = Workers()
    workers.heard("here", "a", 0)
    monkeypatch.setattr(sharing, "GONE_S", -1)
    workers.heard("gone", "a", 0)
    assert (workers.forget_the_gone(), workers.forget_the_gone()) == (["gone"], [])
    assert workers.living() == ["here"]
