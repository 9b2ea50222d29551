"""Which GPU stages Snakemake would run. Their outputs are empty files, and nothing is run."""

import os
import time

import pytest

GPU_STAGES = {"profile_workload", "trace_launches"}
TOOLS = ["_tools/tracer.so", "_tools/tracer.json"]
FILES = ["profile.nsys-rep", "libraries.json", "launches.csv", "profile.json", "plan.json"]
WORKLOADS = ["heat", "heat@large", "torch_mm"]


@pytest.fixture
def stale(study):
    """{workload: GPU stages} that a captured study would run, after the test's edits."""
    study.write("nvbit/core/nvbit.h", "")
    study.write("nvbit/core/libnvbit.a", "")

    def stages():
        output = study.build("--dry-run", "trace", tools={"nvbit": "nvbit"}).output
        found = {}
        for job in output.split("\n\n"):
            for rule, workload in ((r, w) for r in GPU_STAGES for w in WORKLOADS):
                if f"rule {rule}:" in job and f"workload={workload}\n" in job + "\n":
                    found.setdefault(workload, set()).add(rule)
        return found

    assert stages() == dict.fromkeys(WORKLOADS, GPU_STAGES)
    builds = [f"_builds/{app}/build.json" for app in ("heat", "torch_mm")]
    captures = [f"{name}/{file}" for name in WORKLOADS for file in [*FILES, "capture.json"]]
    now = time.time()
    for name in [*TOOLS, *builds, *captures]:
        study.write(f"results/{name}", "")
        os.utime(study.folder / "results" / name, (now, now))
    return stages


def test_a_touch_costs_no_gpu_stage_and_an_edit_only_its_own_variants(study, stale):
    for path in (study.folder / "apps").rglob("*"):
        path.touch()
    assert stale() == {}
    study.edit("apps/heat/app.yaml", "large: 2048", "large: 2049")
    assert stale() == {"heat@large": GPU_STAGES}


def test_an_edited_source_is_profiled_and_traced_again(study, stale):
    study.edit("apps/heat/heat.cu", "0.2f", "0.1f")
    assert stale() == {"heat": GPU_STAGES, "heat@large": GPU_STAGES}


def test_a_new_region_is_traced_but_not_profiled_again(study, stale):
    study.edit("apps/torch_mm/app.yaml", "variants:", "region: {launches: 1-}\nvariants:")
    assert stale() == {"torch_mm": {"trace_launches"}}
