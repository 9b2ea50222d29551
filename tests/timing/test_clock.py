"""The SMs' clock, and the units that keep their own time."""

from dataclasses import replace

import pytest

from timing.handmade import USE, load, make_trace, sass, simulate
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu

FALLING = {
    "fixed_clock": False,
    "tensor_clock_mhz": 900.0,
    "clock_drop_load": 0.5,
    "clock_drop_mhz": 400.0,
}
PRODUCT = sass("HGMMA.64x256x16.F32 R24, gdesc[UR4], R24")


def mhz(steps, warps=4, **changes):
    done = simulate(steps, blocks=2, warps=warps, **FALLING | changes)
    return 1000 * done.cycles / done.ns


def test_the_clock_falls_with_the_load_on_the_tensor_pipes():
    assert mhz([sass("FFMA R2, R4, R5, R6")] * 5000) == pytest.approx(1000)
    assert mhz([PRODUCT] * 300, warps=1) == pytest.approx(900, rel=0.01)
    assert mhz([PRODUCT] * 300) == pytest.approx(900 - 400 * 0.5, rel=0.01)
    assert mhz([sass("DMMA.16x8x16 R4, R8, R12, R4")] * 300) == pytest.approx(1000)


def test_clock_mhz_is_its_ceiling_and_a_parameter_pins_it():
    assert mhz([PRODUCT] * 300, clock_mhz=600.0) == pytest.approx(600)
    assert mhz([PRODUCT] * 300, fixed_clock=True) == pytest.approx(1000)


@pytest.mark.parametrize("opcode", ["LDG.E", "LDG.E.STRONG.GPU"], ids=["DRAM", "L2"])
def test_memory_takes_the_same_time_at_any_clock(opcode):
    chain = [*(load(4096 * n * (opcode == "LDG.E"), opcode=opcode) for n in range(200)), USE]
    usual = simulate(chain).ns
    assert simulate(chain, clock_mhz=2000.0).ns == pytest.approx(usual, rel=0.01)
    assert simulate([PRODUCT, *chain], **FALLING).ns == pytest.approx(usual, rel=0.01)


def test_a_launch_costs_the_same_time_at_any_clock():
    h100, trace = load_gpu("SM90_H100"), make_trace([sass("EXIT")])
    slow = replace(h100, parameters=h100.parameters.changed(clock_mhz=990.0))
    usual, slower = (get_simulator("builtin").simulate(trace, gpu).counters for gpu in (h100, slow))
    assert slower["launch_cycles"] == usual["launch_cycles"] / 2
    assert slower["time"] == pytest.approx(slower["cycles"] / 0.99)
