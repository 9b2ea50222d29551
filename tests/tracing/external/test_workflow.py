"""Whole runs with stand-in tracers. Those that are marked simulate in the real builds."""

import lzma
import re

import pytest

from simulators.macsim.installs import make_install
from studies import ScratchStudy
from tracing.external.scenes import ForeignStudy, launch, make_tracer

LAUNCHES = [launch("gemm", "cudaLaunchKernelExC", ns=6000), *[launch("scale"), launch("sum")] * 2]
SMALL = "kind: overlay\nparameters: {sms: 2}"


def test_the_built_in_model_runs_what_accelsims_tracer_wrote(tmp_path):
    tools = {"accelsim_tracer": make_tracer(tmp_path / "tool", "limits")}
    study = ForeignStudy(tmp_path, LAUNCHES, {"tracer": "accelsim", "tools": tools})
    target = "results/app/SM7_QV100/stats.csv"

    refused = study.snakemake(target)
    assert refused.status != 0
    assert "1 launch has no trace (60.00% of GPU time). Launch 0: Accel-Sim's" in refused.output
    assert study.scene.traced() == [1, 2, 3, 4]

    study.build(target, allow_partial=True)
    assert study.scene.traced() == []
    assert study.stats(target)["missing_time_share"] == 0.6
    rows = study.rows("results/app/SM7_QV100/kernels.csv")
    assert [(row["id"], row["warp_instructions"]) for row in rows] == [(i, "12") for i in "1234"]
    tracer = study.json("results/app/SM7_QV100/provenance.json")["tracer"]
    assert (tracer["selector"], tracer["trace_version"]) == ("DYNAMIC_KERNEL_LIMIT_START", "5")

    packed = study.warpmill("pack", "app")
    assert packed.returncode == 0, packed.stdout
    assert study.json("apps/app/recording/default/manifest.json")["tracing"]["name"] == "accelsim"

    make_tracer(tmp_path / "tool", "limits", "taught")
    study.build("results/app/traces-accelsim.json")
    assert study.scene.traced() == [0, 1, 2, 3, 4]


def test_macsims_traces_serve_no_other_simulator(tmp_path):
    tools = {"macsim_tracer": make_tracer(tmp_path / "tool", "macsim")}
    study = ForeignStudy(tmp_path, LAUNCHES, {"tracer": "macsim", "tools": tools})
    run = study.snakemake("-n", "results/app/SM7_QV100/stats.csv")
    assert run.status != 0 and "set tools.nvbit too" in run.complaint


@pytest.mark.accelsim
def test_accelsim_reads_its_tracers_files_as_they_are(tmp_path, accelsim):
    tools = {"accelsim": accelsim, "accelsim_tracer": make_tracer(tmp_path / "tool", "range")}
    config = {"tracer": "accelsim", "simulator": "accelsim", "tools": tools}
    study = ForeignStudy(tmp_path, LAUNCHES, config)
    study.write("config/gpus/SMALL.yaml", "kind: overlay\nparameters: {sms: 2, launch_cycles: 100}")
    targets = [f"results/app/QV100-SMALL{end}/stats.csv" for end in ("", "-SEQUENCE")]
    run = study.build(*targets)
    assert "convert_traces" not in run.jobs
    for target in targets:
        assert study.stats(target)["thread_instructions"] == 5 * 4 * 80
    provenance = study.json("results/app/QV100-SMALL/provenance.json")
    assert provenance["substitutions"] == []
    (stored,) = study.folder.glob(f"results/_store/traces/*/{provenance['traces']['3']}.traceg.xz")
    assert b"-kernel id = 4\n" in lzma.decompress(stored.read_bytes())


@pytest.mark.macsim
def test_macsim_is_weighted_by_the_sample(tmp_path, macsim):
    tools = {"macsim": macsim, "macsim_tracer": make_tracer(tmp_path / "tool", "macsim")}
    launches = [launch("scale")] * 30 + [launch("sum", blocks=5, ns=3000, adds=9)] * 10
    sampling = {"method": "random", "fraction": 0.15}
    study = ForeignStudy(
        tmp_path, launches, {"tracer": "macsim", "tools": tools, "sampling": sampling}
    )
    study.write("config/gpus/SMALL.yaml", SMALL)
    run = study.build("results/app/QV100-MACSIM-SMALL/stats.csv")

    stats = study.stats("results/app/QV100-MACSIM-SMALL/stats.csv")
    rows = study.rows("results/app/QV100-MACSIM-SMALL/kernels.csv")
    assert sorted(study.scene.traced()) == [int(row["id"]) for row in rows]
    assert stats["launches_simulated"] == len(rows) < 40
    weighted = sum(float(row["weight"]) * int(row["cycles"]) for row in rows)
    assert stats["cycles"] == pytest.approx(weighted, abs=1)
    assert {row["warp_instructions"] for row in rows} <= {str(4 * 3), str(10 * 11)}
    assert re.search(r"\d+ parameters of .* are left to MacSim", run.output)


def test_macsim_without_a_gpu_says_what_it_needs(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/heat"])
    tools = {"macsim": str(make_install(tmp_path / "macsim"))}
    run = study.snakemake("-n", "results/heat/QV100-MACSIM/stats.csv", tools=tools)
    assert run.status != 0 and run.complaint.endswith("on a GPU; set tracer: macsim")
