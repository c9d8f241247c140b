import pytest

from aoi_core.errors import DeviceFault
from aoi_lighting.config import LightConfig
from aoi_lighting.controllers import RingLight, opt_frame
from aoi_sim.devices.lights import GardasoftEmulator, OptEmulator
from tests.support.devices import Scripted


def rings_on(terminal, **values):
    return RingLight(LightConfig(port=str(terminal.link), **values))


def test_an_opt_frame_is_the_one_that_other_drivers_send():
    assert opt_frame(3, 2, 0x38) == "$320381E"


@pytest.mark.parametrize(
    ("protocol", "emulator"), [("gardasoft", GardasoftEmulator), ("opt", OptEmulator)]
)
def test_one_ring_is_on_at_a_time_and_none_after_closing(plug, protocol, emulator):
    controller = emulator()
    rings = rings_on(plug(controller), protocol=protocol, blue={"channel": 4, "percent": 40})
    rings.show("red")
    assert controller.percent == {1: 100, 2: 0, 3: 0, 4: 0}
    rings.show("blue")
    assert controller.percent == {1: 0, 2: 0, 3: 0, 4: 40}
    rings.close()
    assert not any(controller.percent.values())


def test_a_ring_left_on_by_a_killed_driver_goes_off_at_start(plug):
    controller = GardasoftEmulator()
    controller.percent[2] = 80
    rings = rings_on(plug(controller))
    assert controller.percent[2] == 0
    rings.close()


def test_a_channel_that_does_not_exist_does_not_leave_the_others_on(plug):
    controller = GardasoftEmulator()
    controller.percent[1] = 80
    with pytest.raises(DeviceFault, match="RS7,0 gave Err 1"):
        rings_on(plug(controller), blue={"channel": 7})
    assert controller.percent[1] == 0


def test_switched_mode_is_sent_and_an_adjusted_value_is_accepted(plug):
    controller = Scripted(b"Err 5\n\r>")
    rings = rings_on(plug(controller), switched=True)
    rings.show("green")
    assert controller.heard.endswith(b"RW2,100\r")
    rings.close()


def test_a_refusal_and_silence_are_faults(plug):
    with pytest.raises(DeviceFault, match="was refused"):
        rings_on(plug(Scripted(b"&")), protocol="opt")
    with pytest.raises(DeviceFault, match=r"light \(.*no answer"):
        rings_on(plug(Scripted()))
