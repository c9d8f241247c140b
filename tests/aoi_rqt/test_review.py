from contextlib import closing
from types import SimpleNamespace

from aoi_cell.desk.reviewing import Reviewing
from aoi_cell.records import review
from aoi_cell.records.store import Records
from aoi_core.desk.records import GetBoard, GetCrops, GetQueue, Queue
from aoi_core.errors import NotReady
from aoi_rqt.review import ReviewView
from aoi_rqt.session import Session
from tests.support.records import add, defect
from tests.support.station import until


def link_to(records):
    """Replies go through JSON, as they do from the desk."""
    desk = Reviewing(None, lambda: records, SimpleNamespace(of_board=lambda _: None))
    answers = {
        GetQueue: lambda _: Queue(calls=review.waiting(records), classes=[]),
        GetCrops: desk.crops,
        GetBoard: desk.board,
    }

    def ask(request, token=""):
        if type(request) not in answers:
            raise NotReady("no cell")
        reply = answers[type(request)](request).model_dump_json()
        return request.reply_type().model_validate_json(reply)

    return SimpleNamespace(name="cell", ask=ask, close=lambda: None)


def test_a_call_is_shown_with_its_failed_checks_and_its_heat_map(qtbot, tmp_path):
    with closing(Records(tmp_path / "records.sqlite")) as records:
        add(records, "b", defect())
        with closing(Session(link_to(records))) as session:
            qtbot.addWidget(view := ReviewView(session))
            until(lambda: view.queue.pictures and view.sheet, 20)
    assert view.why.text() == "presence: 0.25 ncc (limit 0.5) · offset: 0.31 mm (limit 0.175)"
    assert "Not inspected: 1 region, 1 part.\nit lay upside down" in view.about.text()
    over_the_limit = view.crops.heat_map.image.pixelColor(75, 75)
    assert over_the_limit.red() > over_the_limit.blue() > 100
