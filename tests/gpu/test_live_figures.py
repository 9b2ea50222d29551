from studies import ScratchStudy
from warpmill.profiling.wall_times import read_wall_times


def test_a_live_capture_and_its_recording_give_the_same_figures(nvbit, tmp_path):
    study = ScratchStudy(tmp_path / "a study", ["apps/heat"])
    settings = "figures: {workloads: heat}\nsampling: {method: random}\nsimulation: {shards: 1}"
    study.write("config/config.yaml", f"{settings}\ntools: {{nvbit: {nvbit}}}")
    run = study.build("figures")
    assert "traced 10 launches; 1 was in the store" in run.output
    seconds = read_wall_times(study.folder / "results/heat/wall_times.json")
    assert seconds["plain"] < min(seconds["profile"], seconds["counters"])

    def sheets():
        return {path.name: path.read_text() for path in study.folder.glob("results/figures/*.csv")}

    live = sheets()
    assert len(live) == 10
    assert "complete" in study.warpmill("pack", "heat").stdout
    run = study.build("figures", tools={"nvbit": "null"})
    assert run.jobs["restore_in_full"]
    assert not run.simulated
    assert sheets() == live
