"""Names and values are those of the CFX 2.1 SDK's sources."""

import json
import math
from dataclasses import replace

import pytest

from aoi_core.errors import BadInput
from aoi_core.schema import validate
from aoi_line.cfx import states
from aoi_line.cfx.boards import Call, InspectedBoard, review_message, work_messages
from aoi_line.cfx.config import CfxConfig
from aoi_line.cfx.envelope import timespan

GOOD = InspectedBoard(scan_id="5ca9", name="b1", verdict="pass", began_s=86400, ended_s=86412.5)
PANEL = replace(
    GOOD,
    verdict="fail",
    sub_boards=("fail", "pass", "fail", "skipped"),
    serials=("S2", "S1", "S3", ""),
    unit_serials=("S1", "S2", "S3", ""),
    calls=(Call("missing", 0.9, "R5#3"), Call("bridge", 0.7, "U1")),
)


def envelopes(board):
    return [json.loads(each.envelope("A.B.C")) for each in work_messages(board, handle="A.B.C")]


def bodies(board):
    return [envelope["MessageBody"] for envelope in envelopes(board)]


def defects(unit):
    return unit["Inspections"][0]["DefectsFound"]


def test_a_board_is_one_transaction_of_three_messages():
    board = replace(GOOD, line_id="guid", serials=("", "SN7"), product="amp", recipe_revision="3")
    sent = envelopes(board)
    assert [(each["MessageName"], each["TimeStamp"]) for each in sent] == [
        ("CFX.Production.WorkStarted", "1970-01-02T00:00:00.000+00:00"),
        ("CFX.Production.TestAndInspection.UnitsInspected", "1970-01-02T00:00:12.500+00:00"),
        ("CFX.Production.WorkCompleted", "1970-01-02T00:00:12.500+00:00"),
    ]
    for each in sent:
        assert (each["Version"], each["Source"]) == ("2.1", "A.B.C")
        assert next(iter(each["MessageBody"].items())) == ("$type", f"{each['MessageName']}, CFX")
    started, inspected, completed = bodies(board)
    assert started["TransactionID"] == inspected["TransactionId"] == completed["TransactionID"]
    assert (started["PrimaryIdentifier"], started["HermesIdentifier"]) == ("SN7", "guid")
    assert (inspected["RecipeName"], inspected["RecipeRevision"]) == ("amp", "3")
    assert completed["Units"] == [{"UnitIdentifier": "SN7", "PositionNumber": 1, "Status": "Pass"}]


def test_ids_depend_on_the_scan_alone():
    def ids(board):
        return {each["UniqueID"] for each in envelopes(board)}

    assert len(ids(GOOD)) == 3
    assert ids(GOOD) == ids(PANEL)
    assert not ids(GOOD) & ids(replace(GOOD, scan_id="other"))
    assert review_message(GOOD, handle="").unique_id not in ids(GOOD)


@pytest.mark.parametrize(
    ("changes", "result", "work"),
    [
        ({}, "Passed", "Completed"),
        ({"verdict": "fail"}, "Failed", "Failed"),
        ({"verdict": "error", "reason": "camera: gone"}, "Error", "Aborted"),
        ({"verdict": "error", "is_cancelled": True}, "Aborted", "Aborted"),
        ({"verdict": "error", "reason": "not inspected: pass-through"}, "Skipped", "Skipped"),
        ({"verdict": "", "sub_boards": ("pass",)}, "Error", "Aborted"),
    ],
)
def test_only_a_pass_is_told_as_good(changes, result, work):
    _, inspected, completed = bodies(replace(GOOD, **changes))
    [unit] = inspected["InspectedUnits"]
    assert unit["OverallResult"] == unit["Inspections"][0]["Result"] == result
    assert completed["Result"] == work
    assert (completed["Units"][0]["Status"] == "Pass") == (result == "Passed")


def test_a_defect_has_its_part_outline_and_confidence():
    calls = Call("missing", 0.875, "R5", (1, 2, 4, 3)), Call("odd", 0, "", (math.nan,) * 4)
    [unit] = bodies(replace(GOOD, verdict="fail", calls=calls))[1]["InspectedUnits"]
    first, second = defects(unit)
    assert (first["DefectCode"], first["DefectCategory"]) == ("missing", "ComponentMissing")
    assert first["ComponentOfInterest"] == {"ReferenceDesignator": "R5"}
    assert first["RegionOfInterest"] == {
        "StartPointX": 1,
        "StartPointY": 2,
        "RegionSegments": [{"X": 4, "Y": 2}, {"X": 4, "Y": 3}, {"X": 1, "Y": 3}, {"X": 1, "Y": 2}],
    }
    assert (first["ConfidenceLevel"], second["ConfidenceLevel"]) == (87.5, 1)
    assert second["RegionOfInterest"] is second["ComponentOfInterest"] is None


def test_sub_boards_are_units_with_their_own_serials_and_parts():
    inspected = bodies(replace(PANEL, calls=(*PANEL.calls, Call("scratch", 0.6))))[1]
    assert [
        (
            *(unit[key] for key in ("UnitPositionNumber", "UnitIdentifier", "OverallResult")),
            [each["ComponentOfInterest"]["ReferenceDesignator"] for each in defects(unit)],
        )
        for unit in inspected["InspectedUnits"]
    ] == [
        (1, "S1", "Failed", ["U1"]),
        (2, "S2", "Passed", []),
        (3, "S3", "Failed", ["R5"]),
        (4, "b1", "Skipped", []),
    ]
    assert [each["DefectCode"] for each in defects(inspected["InspectedPanel"])] == ["scratch"]


def test_a_panel_with_one_barcode_lends_it_to_every_unit():
    units = bodies(replace(PANEL, serials=("P9",), unit_serials=("",) * 4))[0]["Units"]
    assert units == [{"UnitIdentifier": "P9", "PositionNumber": n} for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("on_the_panel", "first"), [("cleared", "DefectRejected"), ("confirmed", "NotVerifiedYet")]
)
def test_a_review_clears_a_unit_only_if_no_confirmed_call_may_lie_on_it(on_the_panel, first):
    calls = (*PANEL.calls, Call("scratch", 0.6))
    decisions = "confirmed", "cleared", on_the_panel
    decided = replace(
        PANEL, calls=tuple(replace(c, decision=d) for c, d in zip(calls, decisions, strict=True))
    )
    review, before = review_message(decided, handle="A.B.C").body, bodies(decided)[1]
    assert before == bodies(replace(PANEL, calls=calls))[1]
    assert review["TransactionId"] == before["TransactionId"]
    units = review["InspectedUnits"]
    assert [units[n]["Verification"] for n in (0, 2)] == [first, "DefectConfirmed"]
    assert review["InspectedPanel"]["Verification"] == "DefectConfirmed"
    [was], [now] = defects(before["InspectedUnits"][0]), defects(units[0])
    assert now == was | {"Verification": "DefectRejected"}


def test_users_text_stays_text():
    name = '","$type":"X\n\\ 基板 \x00'
    assert bodies(replace(GOOD, name=name))[0]["PrimaryIdentifier"] == name


def test_durations_are_written_as_in_dotnet():
    spans = [timespan(seconds) for seconds in (85, 0.25, 59.9999, 90061.5)]
    assert spans == ["00:01:25", "00:00:00.250", "00:01:00", "1.01:01:01.500"]


@pytest.mark.parametrize(
    ("cell", "line", "code", "reason"),
    [
        ("ready", None, "2202", ""),
        ("busy", None, "1100", ""),
        ("faulty", None, "5000", "stage: alarm"),
        ("ready", {"phase": "waiting"}, "2202", ""),
        ("ready", {"phase": "waiting", "paused": True}, "2000", ""),
        ("ready", {"phase": "loading"}, "1100", ""),
        ("ready", {"phase": "holding"}, "2100", ""),
        ("ready", {"phase": "offering"}, "2201", ""),
        ("ready", {"phase": "setting_width"}, "4500", ""),
        ("busy", {"phase": "waiting"}, "1100", ""),
        ("ready", {"phase": "stopped", "reason": "jam"}, "5000", "jam"),
        ("faulty", {"phase": "waiting"}, "5000", "stage: alarm"),
        ("faulty", {"phase": "stopped", "hazard": "door open"}, "5000", "door open"),
    ],
)
def test_the_state_follows_the_cell_and_the_conveyor(cell, line, code, reason):
    station = states.Station(0)
    said = states.of_cell(ready=cell == "ready", busy=cell == "busy", reason="stage: alarm")
    station.hear("cell", said, 0)
    if line:
        usual = {"paused": False, "hazard": "", "reason": ""}
        station.hear("line", states.of_line(**usual | line), 0)
    body = states.state_message("6500", station.state(1), old_lasted_s=None).body
    assert body["NewState"] == code
    assert (body["RelatedFault"] or {}).get("Description", "") == reason


def test_silence_is_downtime_once_the_cell_has_had_time_to_start():
    station = states.Station(0)
    assert [station.state(now_s).code for now_s in (20, 40)] == ["6500", "5000"]
    station.hear("line", states.State("2201"), 50)
    station.hear("cell", states.State("2202"), 53)
    assert station.state(54).code == "2201"
    assert station.state(56).reason.startswith("line: silent")
    assert station.state(59).reason.startswith("cell: silent")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"url": "amqp://aoi:secret@localhost"}, "put it in AOI_CFX_PASSWORD"),
        ({"url": "aoi:secret/#@localhost"}, "put it in AOI_CFX_PASSWORD"),
        ({"url": "amqp://localhost?password=secret"}, "expected amqp://"),
        ({"url": "amqp://localhost:secret"}, "expected amqp://"),
        ({"url": "http://localhost"}, "expected amqp://"),
        ({"ca_file": "ca.pem"}, "needs a url that starts with amqps://"),
    ],
)
def test_unsafe_settings_are_refused_without_being_repeated(changes, words):
    values = {"url": "amqp://localhost", "address": "/queues/cfx", "handle": "A.B.C"}
    with pytest.raises(BadInput, match=words) as raised:
        validate(CfxConfig, values | changes, source="cfx")
    assert "secret" not in str(raised.value)
