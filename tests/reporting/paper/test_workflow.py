"""`snakemake figures`, from heat's recording to the pictures."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import style

from studies import ScratchStudy
from warpmill._core.errors import WarpmillError
from warpmill.jobs.figures import full_cycles
from warpmill.jobs.rules.figures import FigureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.config import Config
from warpmill.models.requests import SimulateRequest
from warpmill.models.results import LaunchResult
from warpmill.profiling import read_profile
from warpmill.reporting import style as ours
from warpmill.reporting.paper import read_csv
from warpmill.reporting.paper.figures import EXHIBITS
from warpmill.sources import PROJECT
from warpmill.study.simulation import Simulation

# Each GPU costs a job, so the caches stay as they are; test_settings.py has the real overlays.
CONFIG = """figures:
  workloads: heat
  repeats: 2
  error_bounds: [0.25]
  overlays: {caches_doubled: BUILTIN, caches_halved: BUILTIN}"""
NAMES = [*(f"figure{n}" for n in (1, 7, 8, 9, 10, 11, 12)), *(f"table{n}" for n in (3, 4, 5))]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    study = ScratchStudy(tmp_path_factory.mktemp("a study"), ["apps/heat"])
    study.write("config/config.yaml", CONFIG)
    return study, study.build("figures")


def sheet(study, name):
    return read_csv(study.folder / f"results/figures/{name}.csv")


@pytest.mark.parametrize("name", NAMES)
def test_every_exhibit_has_its_three_files_a_caption_and_labelled_axes(built, name):
    stem = built[0].folder / "results/figures" / name
    pdf = stem.with_suffix(".pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf
    assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert (PROJECT / f"workflow/report/figures/{name}.rst").is_file()
    table = sheet(built[0], name)
    assert len(table)
    if name.startswith("figure"):
        with style.context(Path(ours.__file__).with_name("warpmill.mplstyle")):
            for panel in EXHIBITS[name].draw(table).axes:
                assert panel.get_ylabel() == "Launches" or "(" in panel.get_ylabel()


def test_the_full_simulation_is_of_every_launch_in_five_configurations(built):
    study, run = built
    assert run.jobs["simulate_in_full"] == 4
    cycles = sheet(study, "workloads/heat/cycles").set_index("id")
    assert list(cycles.index) == list(range(11))
    full = sheet(study, "figure12").query("method == 'full'").set_index("configuration")["cycles"]
    assert full.to_dict() == cycles.sum().to_dict()
    assert full["sms_doubled"] < full["baseline"] < full["sms_halved"]
    assert len(full) == 5
    assert not (study.folder / "results/heat/plan.json").exists()


def test_sieves_figures_follow_from_its_three_launches(built):
    study, _ = built
    # heat has one ignite, then twice four steps and a sum.
    weights = {0: 1, 1: 8, 5: 2}
    durations = read_profile(study.folder / "results/heat/launches.csv").duration_ns
    cycles = sheet(study, "workloads/heat/cycles")["sms_halved"]

    def error(values):
        return 100 * abs(
            sum(values[i] * weight for i, weight in weights.items()) / values.sum() - 1
        )

    third, fourth = (sheet(study, f"table{n}").set_index("method").loc["sieve"] for n in (3, 4))
    speedup = durations.sum() / durations[list(weights)].sum()
    assert third["Workloads.warpmill.speedup"] == pytest.approx(speedup, abs=1e-6)
    assert third["Workloads.warpmill.error_percent"] == pytest.approx(error(durations), abs=1e-6)
    assert fourth["sms_halved.warpmill.error_percent"] == pytest.approx(error(cycles), abs=1e-6)


def test_the_overhead_is_that_of_the_recorded_runs(built):
    study, _ = built
    seconds = study.json("results/heat/wall_times.json")["seconds"]
    ours = sheet(study, "table5").set_index("method")["Workloads.warpmill.overhead"]
    assert ours["photon"] == pytest.approx(seconds["basic_blocks"] / seconds["plain"], abs=1e-6)


def test_figure_11_has_only_the_listed_bounds(built):
    assert set(sheet(built[0], "figure11")["error_bound"]) == {0.25}


def test_with_a_tracer_the_program_is_run_for_all_that_the_figures_need(tmp_path):
    study = ScratchStudy(tmp_path, ["apps/heat"])
    study.write("config/config.yaml", CONFIG + "\ntools: {nvbit: nvbit}")
    for name in ("libnvbit.a", "nvbit.h", "nvbit_tool.h"):
        study.write(f"nvbit/core/{name}", "")
    jobs = study.build("figures", "--dry-run").jobs
    runs = ("profile_workload", "collect_counters", "count_basic_blocks", "time_workload")
    assert [jobs[rule] for rule in (*runs, "trace_in_full", "postprocess_in_full")] == [1] * 6


def test_a_launch_without_a_result_is_refused_by_name(built, monkeypatch):
    monkeypatch.chdir(built[0].folder)
    results = Path("results/heat")
    request = min(results.glob("requests/simulate-*/*.json"))
    files = results / "plan-full.json", results / "traces-full.json"
    simulation = Simulation(SimulateRequest.load(request), *files, Config().site)
    stored = simulation.result
    simulation.result = lambda i: LaunchResult("unsupported", "too big") if i == 5 else stored(i)
    with pytest.raises(WarpmillError, match=r"1 of 11 launches .* Launch 5: unsupported: too big"):
        full_cycles(simulation, read_profile(results / "launches.csv"))


def test_the_shipped_recordings_serve_the_shipped_list(tmp_path, monkeypatch):
    (tmp_path / "apps").symlink_to(PROJECT / "apps")
    (tmp_path / "config").symlink_to(PROJECT / "config")
    monkeypatch.chdir(tmp_path)
    inputs = FigureInputs(Workflow({}))
    timed = [file.split("/")[1] for file in inputs.drawing_inputs("wall_times")(None)["sources"]]
    assert timed == ["bfs", "gaussian", "multigrid", "cnn_train", "transformer_decode"]
    for workload in timed:
        assert inputs.score_request(SimpleNamespace(workload=workload))
