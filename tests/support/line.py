"""A virtual cell between two machines, kept running as `aoi up` keeps it, and what left it."""

import json
import random
import signal
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import sqlalchemy as sql
from aoi_interfaces.msg import BoardResult, CellState, FrameTag, LineState, ScanEvent, ScanPlan

from aoi_bringup.graph import NodeSpec, cell_graph
from aoi_bringup.ros.client import CellClient
from aoi_bringup.supervisor import Supervisor
from aoi_bringup.virtual import in_a_line, virtual_cell_for
from aoi_cell.records import tables
from aoi_cell.records.store import Records
from aoi_core.clock import Deadline
from aoi_core.errors import AoiError
from aoi_core.ros import qos
from aoi_core.ros.health import Reports
from aoi_core.ros.levels import Level
from aoi_core.schema import validate, write_yaml
from aoi_inspection.teaching.options import TeachOptions
from aoi_inspection.teaching.teach import teach
from aoi_recipe.store import save_recipe
from aoi_sim.render.board import Renderer
from aoi_sim.render.layout import random_design

PHASES = ("waiting", "loading", "finding", "scanning", "judging", "unloading")
FRAMES_A_BOARD = 6
"""Two windows under three rings."""


def small_line(folder, *, seed=0, count=None, **sections):
    """A cell file for boards of 760x400 px, of which about two in five are named `bad`."""
    renderer, pictures = Renderer(random_design(21, (19, 10))), folder / "pictures"
    pictures.mkdir(parents=True)
    good, bad = ([pictures / f"{kind}{n}.png" for n in range(4)] for kind in ("good", "bad"))
    for number, path in enumerate(good):
        renderer.assembled(number).save(path)
        renderer.assembled(10 + number, ["missing", "foreign_object"]).save(bad[number])
    recipe = teach(good, TeachOptions(um_per_px=25))
    cell = virtual_cell_for(
        recipe, save_recipe(recipe, folder / "recipe").parent, frame_px=(576, 480)
    )
    choices = random.Random(seed)
    boards = [good[0], bad[0], *(choices.choice(good * 3 + bad * 2) for _ in range(59))]
    values = in_a_line(cell, boards, count).model_dump()
    values["virtual"] |= {"seed": seed, "ledger": folder / "line.jsonl"}
    for section, changes in sections.items():
        values[section] = (values[section] or {}) | changes
    return validate(type(cell), values, source="test")


class BehindARelay(NodeSpec):
    @property
    def command(self):
        return [*super().command, "--ros-args", "-r", "camera/tag:=relayed_tag", "--"]


class Line(ExitStack):
    """With `relayed`, `tamper` may hold a function that takes over the next frame's tag."""

    def __init__(self, cell, folder, *, log=None, relayed=False):
        super().__init__()
        self.file, self.folder, self._log = cell, folder, log or folder / "nodes.log"
        write_yaml(folder / "cell.yaml", cell)
        graph = cell_graph(cell, folder)
        if relayed:
            nodes = [BehindARelay(**vars(n)) if n.name == "composer" else n for n in graph.nodes]
            graph = replace(graph, nodes=nodes)
        self._graph, self._relayed, self.tamper = graph, relayed, []
        self.results, self._armed, self._phase = [], {}, ""
        self.begun_s = {}
        """When each board's last inspection began."""

    def __enter__(self):
        with ExitStack() as starting:
            starting.callback(self.close)
            self.client = client = self.enter_context(CellClient(self.file.ros))
            node = client.node
            self._state, self._line = (
                Level(node, CellState, "state"),
                Level(node, LineState, "line/state", self._on_line),
            )
            self.reports = Reports(node, [each.name for each in self._graph.nodes], silence_s=3)
            node.create_subscription(ScanEvent, "scan", self._on_scan, qos.EVENTS)
            node.create_subscription(BoardResult, "result", self._on_result, qos.EVENTS)
            if self._relayed:
                self.relay = node.create_publisher(FrameTag, "relayed_tag", qos.EVENTS)
                node.create_subscription(FrameTag, "camera/tag", self._on_tag, qos.EVENTS)
            log = self.enter_context(self._log.open("a", encoding="utf-8"))
            self.supervisor = self.enter_context(Supervisor(self._graph, log))
            client.wait_until_active("cell", 240, self.supervisor.check)
            starting.pop_all()
        return self

    @property
    def cell(self):
        return self._state.now or CellState(reason="silent")

    @property
    def line(self):
        return self._line.now or LineState(reason="silent")

    def wait(self, done, timeout_s=90):
        deadline = Deadline(timeout_s)
        while not done():
            if deadline.passed:
                return False
            self.supervisor.mend()
            time.sleep(0.05)
        return True

    def expect(self, done, timeout_s=90):
        assert self.wait(done, timeout_s), (self.line, self.cell, self.reports.inactive())

    def at(self, phase, act):
        """Acts when the next board enters this phase."""
        self._armed[phase] = act
        self.expect(lambda: phase not in self._armed)

    def send(self, name, number):
        process = self.supervisor.nodes[name].process
        process.send_signal(number)
        return process

    def kill(self, *names):
        for name in names:
            self.send(name, signal.SIGKILL)

    def wants_reset(self):
        """As the operator sees it, who waits while the cell names something else to wait for."""
        is_asked = self.cell.needs_reset or self.line.phase == "stopped"
        return is_asked and not (self.cell.busy or self.line.hazard or self.reports.inactive())

    def reset(self):
        with suppress(AoiError):
            self.client.reset()
            return True
        return False

    def left(self):
        """The boards that reached the machine after."""
        ledger = self.file.virtual.ledger
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        return list(map(json.loads, lines))

    def stored(self):
        with closing(Records(self.folder / "records.sqlite")) as records, records.reading() as db:
            return db.execute(sql.select(tables.boards).order_by(tables.boards.c.id)).all()

    def breaches(self):
        """Each way in which what left, what was told and what is stored disagree with the truth."""
        told, left, stored = self.results.copy(), self.left(), self.stored()
        by_board, by_scan = defaultdict(list), {row.scan_id: row for row in stored}
        for row in stored:
            by_board[row.line_id].append(row.verdict)
        found = []
        for number, board in enumerate(left, 1):
            is_bad, verdicts = "/bad" in board["picture"], by_board[board["board_id"]]
            was_passed = "pass" in verdicts and board["frames"] >= FRAMES_A_BOARD
            if board["quality"] == "good" and (is_bad or not was_passed):
                found.append(f"board {number} left as good with the verdicts {verdicts}")
            if board["told"].get("BoardId", board["board_id"]) != board["board_id"]:
                found.append(f"board {number} left under another's ID")
            if is_bad and "pass" in verdicts:
                found.append(f"board {number} is bad, and has a pass")
            if board["number"] != number or board["quality"] == "unknown" or not verdicts:
                found.append(f"board {number} left out of turn, unannounced or with no record")
        for _, result in told:
            was_stored = not result.fault.reason.startswith("the result was not stored")
            row = by_scan.get(result.scan_id)
            if was_stored and not (row and row.verdict == result.verdict):
                found.append(f"the result {result.scan_id} was lost")
        return found

    def _enter_phase(self, phase):
        if act := self._armed.get(phase):
            act()
            del self._armed[phase]

    def _on_line(self, line):
        if line.phase != self._phase:
            # With a board on offer, the conveyor waits for no longer than it takes to say so.
            if self._phase == "unloading" and line.phase != "stopped":
                self._enter_phase("waiting")
            self._phase = line.phase
            self._enter_phase(line.phase)
        return line

    def _on_scan(self, event):
        if event.plan.purpose == ScanPlan.INSPECT:
            self._enter_phase("judging" if event.closed else "scanning")
        elif event.plan.purpose == ScanPlan.FIND_BOARD and not event.closed:
            self.begun_s[event.plan.board] = time.monotonic()
            self._enter_phase("finding")

    def _on_result(self, result):
        self.results.append((time.monotonic(), result))

    def _on_tag(self, tag):
        (self.tamper.pop() if self.tamper else self.relay.publish)(tag)

    def later(self, seconds, act):
        timer = threading.Timer(seconds, act)
        self.callback(timer.cancel)
        timer.start()
