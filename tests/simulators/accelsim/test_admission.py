"""What a launch is checked for, and what is changed in it, against a made-up install."""

from pathlib import Path

import pytest

from simulators.accelsim.installs import EXIT
from timing.handmade import HEAP, USE, load, make_trace, sass
from warpmill.simulators.accelsim.admission import Admission, UnsupportedError
from warpmill.simulators.accelsim.isa import nearest_version, read_tables
from warpmill.traces import open_trace
from warpmill.traces.kernel import Cut

COPY = sass("LDGSTS.E.128 [R1], [R2]", (0, 16), (HEAP, 16))
UNIFORM = sass("UIADD3 UR4, UR4, 0x1")


@pytest.fixture
def admit(made_up):
    """Gives the opcodes that Accel-Sim will read, the header, and the substitutions."""
    tables = read_tables(made_up.install.glob("gpu-simulator/ISA_Def/*"))
    tested = {name: made_up.gpu(name).options for name in ("SM7_QV100", "SM80_NEWER")}

    def admit(steps, gpu="QV100", options=None, blocks=1, warps=1, **header):
        admission = Admission(tables, made_up.gpu(gpu).options | (options or {}), lambda: tested)
        trace = make_trace([*steps, EXIT], blocks, warps, **header)
        admitted = admission.admit(trace, Path("kernel-1.traceg"))
        with open_trace(admitted.file) as text:
            changes = {tuple(each.values())[1:] for each in admitted.substitutions}
            return [each.opcode for each in text.code[:-1]], text, changes

    return admit


@pytest.mark.parametrize(
    ("version", "nearest"), [(70, 70), (72, 70), (52, 60), (89, 86), (120, 86)]
)
def test_an_unknown_generation_gets_the_nearest_table(version, nearest):
    assert nearest_version(version, [35, 60, 70, 75, 80, 86]) == nearest


def test_a_launch_that_needs_nothing_gets_nothing(admit):
    opcodes, text, changes = admit([load(0), USE])
    assert (opcodes, text.kernel.binary_version, changes) == (["LDG.E", "MOV"], 70, set())


def test_a_trace_of_release_2_is_given_to_any_build_in_the_older_layout(admit):
    listed = UNIFORM.instruction._replace(destinations=1, immediate=1, second_immediate=0)
    step = UNIFORM._replace(instruction=listed._replace(operands=("UR4", "R2")))
    _, text, _ = admit([step], extras={"accelsim tracer version": "6"})
    assert text.kernel.extras["accelsim tracer version"] == "5"
    assert (text.code[0].operands, text.code[0].second_immediate) == (("R2",), None)


def test_only_what_the_build_or_the_gpu_lacks_is_lowered(admit):
    steps = [COPY, UNIFORM, sass("VIADD R1, R1, 0x1"), sass("REDG.E.ADD.64 [R2], R4", (HEAP, 8))]
    opcodes, text, changes = admit(steps, warps=3, binary_version=90)
    assert opcodes == ["LDGSTS.E.128", "IADD3", "IADD3", "RED.E.ADD.64"]
    assert text.kernel.binary_version == 80
    assert changes == {
        *(("UIADD3", "IADD3", 3), ("VIADD", "IADD3", 3), ("REDG", "RED", 3)),
        ("sm_90", "the opcode table of sm_80", 1),
        ("code for sm_90", "a GPU of compute capability 70 (SM80_NEWER is nearer)", 1),
    }
    assert admit(steps, "NEWER", binary_version=90)[0][1] == "UIADD3"


def test_lowering_goes_on_until_something_is_known(admit):
    assert admit([sass("LDCU UR4, c[0x0][0x0]"), COPY])[0] == ["MOV", "LDG.E.128"]


def test_sources_beyond_accel_sims_four_are_dropped(admit):
    _, text, changes = admit([sass("IADD3 R1, R2, R3, R4, R5", plain=0)])
    assert text.code[0].operands == ("R1", "R2", "R3", "R4")
    assert changes == {("IADD3's sources", "the first 4", 1)}


def test_lanes_that_go_on_are_taken_out_of_an_exit(admit):
    _, text, changes = admit([sass("EXIT", mask=3), USE], warps=2)
    assert text.counts.thread_instructions == 2 * (0 + 32 + 32)
    assert changes == {("exit_masks", "lanes that go on do not exit", 2)}


@pytest.mark.parametrize(
    ("steps", "header", "complaint"),
    [
        (
            [sass("HGMMA.64x8x16 R0"), sass("SYNCS.EXCH.64"), sass("NOVEL R1"), sass("NOVEL R2")],
            {"binary_version": 90, "warps": 2},
            r"HGMMA \(2 times\), NOVEL \(4 times\), SYNCS \(2 times\). It fits no tested config",
        ),
        (
            [sass("HMMA.16816 R0, R2")],
            {"binary_version": 80},
            "HMMA without -specialized_unit_2 .* It fits SM80_NEWER$",
        ),
        ([sass("LDG.E R0, [R2]")], {}, "LDG without addresses"),
        ([], {"shared_bytes": 49153}, "49,153 bytes of shared .* 49,152. It fits SM80_NEWER"),
        ([], {"registers": 33, "warps": 29}, "33,408 registers, and an SM has 32,768"),
        ([], {"options": {"-gpgpu_shader_core_pipeline": "32:32"}, "warps": 2}, "64 threads"),
        ([], {"blocks": 638, "cut": Cut(1, 2)}, "319 of 638 blocks .* under 2 waves of 160"),
    ],
)
def test_what_cannot_run_honestly_is_refused_by_name(admit, steps, header, complaint):
    with pytest.raises(UnsupportedError, match=complaint):
        admit(steps, **header)


def test_the_largest_block_and_accel_sims_own_override_pass(admit):
    assert admit([USE], warps=32, registers=32, shared_bytes=49152)[0] == ["MOV"]
    override = {"-gpgpu_ignore_resources_limitation": "1"}
    assert admit([USE], options=override, shared_bytes=60000)[0] == ["MOV"]
