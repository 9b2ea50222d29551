"""The readers, on what the real tools wrote."""

import gzip
import lzma
import shutil
import tarfile
from pathlib import Path

import pytest

from simulators.accelsim.installs import write
from simulators.macsim.installs import HGMMA, Site, kernel, make_install
from warpmill._core.errors import WarpmillError
from warpmill.profiling import read_profile
from warpmill.simulators import TraceFile
from warpmill.sources import PROJECT
from warpmill.traces.macsim import ENDING, pack_kernel, unpack_kernel
from warpmill.tracing.external.accelsim import AccelSimTracer
from warpmill.tracing.external.accelsim_checks import read_facts
from warpmill.tracing.external.macsim import MacSimTracer
from warpmill.tracing.external.matching import Reconciler, among

pytestmark = pytest.mark.usefixtures("in_a_study")

SHAPE = (2, 2, 1), (16, 16, 1)
FIXTURES = Path(__file__).parent / "fixtures"
FINISHES = f"cat '{FIXTURES}/normal.log'; cp '{FIXTURES}/normal.stat.out' general.stat.out"


def numbers(app, tracer):
    """The tracer's number for each launch of the app's recording."""
    profile = Reconciler(
        read_profile(PROJECT / f"apps/{app}/recording/default/launches.csv.xz"), tracer
    )
    seen = tracer.seen(Path())
    pairs = among(profile.visible(seen), seen)
    assert profile.first_difference(seen, pairs) is None
    return [pairs[launch].number for launch in sorted(pairs)]


def test_macsims_names_of_pytorchs_kernels_match_the_profiles():
    names = lzma.decompress((FIXTURES / "torch_mm-kernel_names.txt.xz").read_bytes())
    Path("kernel_names.txt").write_bytes(names)
    assert numbers("torch_mm", MacSimTracer(Path())) == list(range(28))


def test_accelsims_table_matches_the_profile_and_its_header_is_refused():
    shutil.copy(FIXTURES / "heat-stats_ctx", "stats_ctx_0x1")
    tracer = AccelSimTracer(Path(), Path(), "DYNAMIC_KERNEL_RANGE")
    assert numbers("heat", tracer) == list(range(1, 12))
    fifth = tracer.seen(Path())[4]
    assert fifth.lines == 344064
    with pytest.raises(WarpmillError, match=r"nregs = 0, binary version = 1.*CUDA 13"):
        read_facts(FIXTURES / "heat-header.trace", fifth.signature)


@pytest.fixture
def diffuse():
    with tarfile.open(FIXTURES / "heat-Kernel1.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            write(Path(member.name), "").write_bytes(archive.extractfile(member).read())
    packed = Path("diffuse" + ENDING)
    return TraceFile(packed, ENDING, pack_kernel(Path("Kernel1"), packed, *SHAPE))


def test_a_launch_comes_back_from_the_store_as_it_was_traced(diffuse):
    # Accel-Sim's tracer counts 42 a warp in this kernel, one being an EXIT that no lane takes.
    assert (diffuse.facts["warp_instructions"], diffuse.facts["warps"]) == (41 * 32, 32)
    unpack_kernel(diffuse.path, Path("again"), {})

    def contents(folder):
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        return {name: gzip.decompress(c) if "raw" in name else c for name, c in files.items()}

    assert contents("again") == contents("Kernel1")


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("trace.txt", "14\n", "13\n", "begins 'nvbit 13'"),
        ("trace.txt", "65537 0\n", "", "list different warps"),
        ("trace_info.txt", "65537 ", "65537 x", "expected a warp's id and length"),
        ("trace_info.txt", "\n65537 ", "\n65537 1", r"trace_65537\.raw has .* bytes"),
    ],
)
def test_damaged_lists_are_refused(diffuse, file, old, new, complaint):
    path = Path("Kernel1", file)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(WarpmillError, match=complaint):
        pack_kernel(Path("Kernel1"), Path("other"), *SHAPE)


def test_missing_blocks_and_a_damaged_store_are_refused(diffuse):
    with pytest.raises(WarpmillError, match="32 warps in 4 blocks, and the launch 40 in 5"):
        pack_kernel(Path("Kernel1"), Path("other"), (5, 1, 1), SHAPE[1])
    diffuse.path.write_bytes(diffuse.path.read_bytes()[:-200])
    with pytest.raises(WarpmillError, match="is damaged"):
        unpack_kernel(diffuse.path, Path("again"), {})


@pytest.fixture
def site(tmp_path):
    return Site(make_install(tmp_path / "made up"))


def test_statistics_become_counters(site):
    write(site.install / "behaviour", FINISHES)
    result = site.simulate(kernel())
    expected = {"cycles": 2439, "INST_COUNT": 1312, "L1_HIT_GPU": 34, "warp_cycles": 73205}
    assert result.counters.items() >= expected.items()
    assert result.counters["warp_slot_cycles"] == (2439 + 2438) * 64
    assert "PROGRESS_ERROR" not in result.counters
    assert gzip.decompress(Path(result.log).read_bytes()).endswith(b"Done\n")


@pytest.mark.parametrize(
    ("behaviour", "status", "message"),
    [
        (FINISHES, "limit", "stopped after 1,312 of 2,004 instructions"),
        (f"cat '{FIXTURES}/deadlock.log'; exit 15", "deadlock", "core_id:0"),
        (f"cat '{FIXTURES}/version.log'; exit 15", "crashed", "supports only version 1.4"),
        (f"cat '{FIXTURES}/normal.log'", "crashed", "status 0, but with no result"),
        ("kill -9 $$", "out_of_memory", "killed"),
    ],
    ids=["limit", "deadlock", "assertion", "silence", "kill"],
)
def test_endings_are_told_apart(site, behaviour, status, message):
    write(site.install / "behaviour", behaviour)
    result = site.simulate(kernel(adds=500))
    assert (result.status, result.counters) == (status, {})
    assert message in result.message
    assert result.retryable == (message == "killed")
    assert Path(result.log).with_name("Kernel0").is_dir() and "macsim" in result.repeat


def test_what_macsim_cannot_run_is_refused_by_name(site):
    assert "nothing like HGMMA (4 times)" in site.simulate(kernel(opcode=HGMMA)).message
    small = "parameters: {max_warps_per_sm: 4}"
    assert "8 warps, and an SM holds 4" in site.simulate(kernel(warps=8), overlay=small).message


@pytest.mark.macsim
def test_macsim_runs_a_launch_traced_on_hopper(macsim, diffuse):
    result = Site(macsim).simulate(diffuse)
    assert (result.status, result.counters["INST_COUNT_TOT"]) == ("ok", 41 * 32)
    assert [(each["what"], each["count"]) for each in result.substitutions] == [("VIADDMNMX", 128)]
