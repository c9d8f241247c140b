import pytest
from aoi_interfaces.msg import BoardResult, Fault

from aoi_core.errors import AoiError
from aoi_core.ros.messages import fault_from, raise_fault, result_from


@pytest.mark.parametrize("kind", AoiError.__subclasses__())
def test_every_error_crosses_the_graph_as_itself(kind):
    with pytest.raises(kind, match="the cause"):
        raise_fault(fault_from(kind("the cause")))


def test_an_unforeseen_error_is_still_a_fault():
    assert fault_from(ZeroDivisionError()).code == Fault.INTERNAL


def test_an_empty_result_is_not_a_pass():
    assert result_from(BoardResult()).verdict == "error"
