"""What is checked before Accel-Sim gets a file of its own tracer, on a made-up install."""

from pathlib import Path

import pytest

from simulators.accelsim.installs import LOGS, Site, make_install, write
from warpmill._core.errors import WarpmillError
from warpmill.simulators import TraceFile
from warpmill.tracing.external.accelsim_checks import check_grouped, survey_raw

pytestmark = pytest.mark.usefixtures("in_a_study")

KERNEL = {"name": "k", "grid": [2, 1, 1], "block": [64, 1, 1], "registers": 16, "shared_bytes": 0}


@pytest.fixture
def site(tmp_path):
    return Site(make_install(tmp_path / "made up"))


def simulate(site, opcodes=None, **header):
    facts = {
        "kernel": {**KERNEL, "binary_version": 80, **header},
        "stream": "0",
        "thread_instructions": 128,
        "opcodes": opcodes or {"EXIT": 4},
    }
    file = TraceFile(write(Path("stored"), "no text that warpmill could read"), ".tracez", facts)
    (result,) = site.simulator().simulate_sequence([file], site.gpu("QV100"))
    return result


def test_a_file_of_any_format_reaches_accelsim_as_it_is(site):
    seen = site.install / "seen"
    script = f"cat kernelslist.g $(cat kernelslist.g) > '{seen}'; cat '{LOGS / 'normal.log'}'"
    write(site.install / "behaviour", script)
    result = simulate(site)
    assert seen.read_text() == "kernel-1.tracez\nno text that warpmill could read"
    assert result.status == "ok"
    assert [each["kind"] for each in result.substitutions] == ["generation"]
    assert Path("stored").exists()


@pytest.mark.parametrize(
    ("launch", "complaint"),
    [
        ({"binary_version": 90}, "has opcode tables for 70, 80 only"),
        ({"opcodes": {"VIADD": 1200, "REDG": 3}}, "lacks VIADD (1,200 times), REDG (3 times)"),
        ({"opcodes": {"HMMA": 1}}, "HMMA needs -specialized_unit_2. It fits SM80_NEWER"),
        ({"shared_bytes": 60000}, "needs 60,000 bytes of shared memory"),
    ],
)
def test_what_the_build_or_the_gpu_lacks_is_refused_and_not_lowered(site, launch, complaint):
    result = simulate(site, **launch)
    assert result.status == "unsupported" and complaint in result.message


def test_lines_in_the_layout_of_2_0_are_counted():
    """After its documented fields: a longer prefix, uniform registers, spin markers, values."""
    prefix = "0 0 0 1 0 0 0 0 0 0 0"
    bodies = [
        "0000 ffffffff 1 UR4 ULDC.64 0 0 0 0 NoVal",
        "0000 ffffffff 0 REPLAY_START 0 0 0 0",
        "0010 00000001 0 BAR.SYNC 1 R2 0 0 0 Val 1 00000001",
        *["0020 000000ff 0 LDGSTS.E 2 R2 R4 4 1 0x7f00000000 4 0 0 NoVal"] * 2,
    ]
    raw = write(Path("kernel-1.trace"), "".join(f"{prefix} {body} \n" for body in bodies))
    assert survey_raw(raw, 4).facts == {
        "thread_instructions": 32 + 1 + 8,
        "opcodes": {"BAR": 1, "LDGSTS": 1, "ULDC": 1},
    }


def test_a_tracez_must_end_in_a_pointer_to_its_index():
    whole = b"-kernel name = k\n\0" + bytes(range(200, 250)) + (30).to_bytes(8, "little")
    path = Path("kernel-1.tracez")
    path.write_bytes(whole)
    check_grouped(path, {}, None)
    path.write_bytes(whole[:-20])
    with pytest.raises(WarpmillError, match="cut short"):
        check_grouped(path, {}, None)
