import json

import numpy as np
import pytest
from aoi_interfaces.msg import BoardResult, Fault
from rclpy.serialization import deserialize_message, serialize_message

from aoi_cell.records.store import Provenance
from aoi_cell.ros.judge import result_message
from aoi_core.errors import AoiError
from aoi_core.results import PartResult, Reason, Result
from aoi_core.ros.messages import HEAT_MAPS_SENT, fault_from, raise_fault, result_from
from tests.support.records import EXCLUDED, HEAT_MAP, defect, part


@pytest.mark.parametrize("kind", AoiError.__subclasses__())
def test_every_error_crosses_the_graph_as_itself(kind):
    with pytest.raises(kind, match="the cause"):
        raise_fault(fault_from(kind("the cause")))


def test_an_unforeseen_error_is_still_a_fault():
    assert fault_from(ZeroDivisionError()).code == Fault.INTERNAL


def test_an_empty_result_is_not_a_pass():
    assert result_from(BoardResult()).verdict == "error"


def crossed(result):
    fault = Fault(reason=result.reason or "")
    sent = serialize_message(result_message(result, Provenance("a"), fault))
    return result_from(deserialize_message(sent, BoardResult))


def test_a_result_crosses_the_graph_whole():
    parts = part(), PartResult("listed", True, None, 2.0, None, None)
    about = {"notes": ("a note",), "not_inspected": EXCLUDED}
    result = Result("b", 0.9, (defect(),) * (HEAT_MAPS_SENT + 1), parts=parts, **about)
    assert (back := crossed(result)) == result
    assert [each.heat_map for each in back.defects] == [HEAT_MAP] * HEAT_MAPS_SENT + [None]
    assert crossed(error := Result("b", 1.0, reason="lost", **about)) == error


def test_any_measure_makes_valid_json_and_a_clean_result_still_lists_its_exclusions():
    line = json.dumps(
        Reason("area", np.float32("inf"), np.int64(9), "px").as_json(), allow_nan=False
    )
    assert json.loads(line)["value"] > json.loads(line)["limit"] == 9
    assert Result("b", 0.1).as_json()["not_inspected"] == []
