"""Small files with the quirks of other people's tools, each run as a user would run it."""

import json
import shutil
from pathlib import Path

import pytest

from studies import ScratchStudy
from warpmill.study.gpus import load_gpu

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def run(cli):
    return lambda case, command: cli(*command.split(), cwd=CASES / case)


@pytest.fixture
def study_of(tmp_path):
    def copy(case):
        study = ScratchStudy(Path(shutil.copytree(CASES / case, tmp_path / case)))
        study.write("config/config.yaml", "simulation: {shards: 1}")
        return study

    return copy


def test_a_header_from_cuda_13_is_refused_with_its_cause_and_cure(run):
    done = run("cuda13-header", "simulate kernel-1.traceg --gpu SM90_H100")
    assert done.returncode == 1
    for words in ("shmem = ", "nregs = ", "binary version = ", "CUDA 13", "patch the tracer"):
        assert words in done.stderr


def test_loads_at_address_0_are_refused_and_the_intact_trace_runs(run):
    done = run("null-load-addresses", "simulate kernel-1.traceg intact.traceg --gpu QV100 --json")
    lost, intact = json.loads(done.stdout)
    assert "the tracer lost the addresses" in lost["message"]
    assert (lost["cycles"], intact["status"], intact["l1_hit_rate"]) == (None, "ok", 0)


@pytest.mark.parametrize("case", ["dp-units-absent", "trace-config-absent"])
def test_a_config_keeps_its_own_fp64_pipe(run, case):
    """The trace has 100 independent DADDs, and the config an interval of 64."""
    (launch,) = json.loads(run(case, "simulate kernel-1.traceg --gpu ./gpu --json").stdout)
    assert launch["cycles"] == pytest.approx(100 * 64, rel=0.02)


def test_an_interval_of_0_is_one_of_1(tmp_path):
    zero = CASES / "tensor-interval-zero/gpu"
    one = Path(shutil.copytree(zero, tmp_path / "gpu")) / "trace.config"
    one.write_text(one.read_text().replace("spec_op_3 1,0", "spec_op_3 1,1"))
    assert one.read_text() != (zero / "trace.config").read_text()
    assert load_gpu(str(zero)).parameters == load_gpu(str(one.parent)).parameters


def test_an_extra_is_appended_to_the_config():
    folders = [CASES / "extras-on-builtin/config/gpus"]
    assert load_gpu("LRU-FOUR", folders).parameters == load_gpu("LRU-sms_4", folders).parameters
    assert load_gpu("LRU", folders).parameters.sms != 4


def test_a_policy_that_is_not_modelled_is_said(run):
    done = run("extras-on-builtin", "simulate kernel-1.traceg --gpu FIFO --json")
    assert "-gpgpu_cache:dl2(replacement=F" in done.stderr
    assert any("replacement=F" in each for each in json.loads(done.stdout)[0]["ignored_options"])


@pytest.mark.parametrize("command", ["inspect", "sample"])
@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("kernel-records-lost", 0, "6 launch calls without a kernel"),
        ("sample-drops-kernels", 0, "2 kernels without a launch call, with 0.480 ms or 48.0%"),
        ("launch-calls-only", 1, "made 3 launch calls, and nsys recorded no kernel for them"),
    ],
)
def test_what_a_profile_lacks_is_said(run, command, case, status, words):
    done = run(case, f"{command} profile.sqlite")
    assert done.returncode == status
    assert words in done.stdout + done.stderr


def test_a_suite_may_repeat_a_key(study_of):
    study = study_of("define-duplicate-key")
    study.build(workloads="mine", gpus="SM7_QV100", suites={"traces": "hw_run"})
    assert study.stats("results/mine.first@16/SM7_QV100/stats.csv")["launches"] == 1


def test_a_list_may_have_allocations(study_of):
    study, target = study_of("kernelslist-cudamalloc"), "results/listed/SM7_QV100/stats.csv"
    study.build(target)
    assert study.stats(target)["launches"] == 1


def test_traces_go_to_their_own_rows_of_a_profile(study_of):
    study = study_of("profile-order-swapped")
    study.build("results/streams/SM7_QV100/stats.csv")
    rows = study.rows("results/streams/SM7_QV100/kernels.csv")
    counts = {row["name"]: row["warp_instructions"] for row in rows}
    assert counts == {"brief()": "2", "lengthy()": "101"}
