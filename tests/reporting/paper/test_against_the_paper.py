"""Given the paper's own rows, the aggregation must give the paper's own means."""

import numpy as np
import pandas as pd
import pytest

from sampling.tables import table_of
from warpmill.reporting.paper import MEAN, aggregates
from warpmill.reporting.paper.histograms import kernel_histograms
from warpmill.reporting.paper.scores import Truth

CONFIGURATIONS = {
    **dict.fromkeys(("baseline", "naive"), "baseline"),
    "cache_double": "caches_doubled",
    "cache_half": "caches_halved",
    "core_double": "sms_doubled",
    "core_half": "sms_halved",
}
SUITES = {"rodinia": "Rodinia", "casio": "CASIO", "huggingface": "Huggingface"}


@pytest.fixture
def paper(corpus):
    return lambda name: pd.read_csv(corpus / "stem-paper" / f"{name}.csv", encoding="utf-8-sig")


@pytest.mark.parametrize(
    ("file", "measure"), [("fig7-speedup", "speedup"), ("fig8-error-percent", "error_percent")]
)
def test_the_runs_of_figures_7_and_8_give_their_bars_and_means(paper, file, measure):
    runs = paper("fig7-8-runs")
    trials = pd.DataFrame(
        {
            "group": runs["Suite"].str.removeprefix("suites."),
            "workload": runs["Name"],
            "method": runs["Sampling Method"].str.partition("-")[0].str.lower(),
            "speedup": runs["Speedup"],
            "error_percent": 100 * runs["Prediction Error"],
        }
    )
    ours = aggregates.compared(trials, measure)
    ours["workload"] = ours["workload"].where(ours["workload"] != MEAN, ours["group"] + "_mean")
    theirs = paper(file).rename(columns=str.lower).set_index("workload").stack()
    assert len(theirs) == 26 * 4
    assert ours.set_index(["workload", "method"])[measure].to_dict() == pytest.approx(
        theirs.to_dict()
    )


def test_the_dots_of_figure_9_give_table_3(paper):
    dots = pd.concat(
        paper(f"fig9-{suite}").assign(group=suite) for suite in ("casio", "huggingface")
    )
    dots = dots[~dots["label"].str.endswith("-mean")]
    trials = dots.rename(columns={"name": "workload", "xval": "speedup", "yval": "error_percent"})
    table = aggregates.speedup_and_error(trials.assign(method=dots["label"].str.lower()))
    compared = 0
    for suite in ("casio", "huggingface"):
        for measure in ("speedup", "error_percent"):
            ours = table[f"{suite}.warpmill.{measure}"].dropna()
            theirs = table[f"{SUITES[suite]}.paper.{measure}"][ours.index]
            assert ours.tolist() == pytest.approx(theirs.tolist(), abs=0.00501)
            compared += len(ours)
    assert compared == 12


def test_the_workloads_of_figure_11_give_its_means(paper):
    rows = paper("fig11-sweep").rename(columns={"epsilon_percent": "error_bound"})
    is_mean = rows["workload"] == "mean"
    ours = aggregates.by_error_bound(rows[~is_mean].assign(group="casio", method="stem"))
    columns = ["error_bound", "speedup", "error_percent"]
    assert ours[ours["workload"] == MEAN][columns].to_numpy() == pytest.approx(
        rows[is_mean][columns].to_numpy()
    )


def test_the_runs_of_figure_12_give_its_bars_and_errors(paper):
    runs = paper("fig12-runs").set_axis(
        ["method", "workload", "configuration", "estimated_cycles", "full", "theirs"], axis=1
    )
    runs["configuration"] = runs["configuration"].map(CONFIGURATIONS)
    runs["error_percent"] = [
        100 * Truth(np.array([full])).error_of(estimate)
        for full, estimate in zip(runs["full"], runs["estimated_cycles"], strict=True)
    ]
    assert runs["error_percent"].tolist() == pytest.approx(runs["theirs"].tolist())

    bars = aggregates.by_configuration(runs.assign(gpu="", speedup=1.0))
    bars = bars.set_index(["workload", "method", "configuration"])["cycles"]
    plotted = paper("fig12-plotted").set_index(["workload", "method"])
    plotted.columns = list(aggregates.SIMULATED_ERROR_PERCENT)
    # The source has mixed up the labels of bfs.
    theirs = plotted.drop("bfs").drop("real", level="method").stack().to_dict()
    assert len(theirs) == 2 * 4 * 5
    assert {key: bars[key] for key in theirs} == theirs


def test_the_published_numbers_are_the_papers(paper):
    def flat(numbers):
        return {(key, method): n for key, each in numbers.items() for method, n in each.items()}

    third = paper("table3")
    keys = list(zip(third["suite"].map(SUITES), third["method"].str.lower(), strict=True))
    for ours, measure in (
        (aggregates.SPEEDUP, "speedup"),
        (aggregates.ERROR_PERCENT, "error_percent"),
    ):
        assert flat(ours) == pytest.approx(dict(zip(keys, third[measure], strict=True)), abs=0.0051)
    fourth = paper("table4").set_index("config").rename(index=CONFIGURATIONS, columns=str.lower)
    assert flat(aggregates.SIMULATED_ERROR_PERCENT) == fourth.stack().to_dict()
    fifth = paper("table5").set_index("method").rename(index=str.lower, columns=SUITES)
    assert flat(aggregates.OVERHEAD) == fifth.T.stack().dropna().to_dict()


def test_figure_1_loses_no_launch_and_its_fit_follows_the_peaks(paper):
    launches = paper("fig1-kernel-durations").melt().dropna()
    bins = kernel_histograms(table_of(launches["value"], launches["variable"]))
    counts = bins.groupby("kernel")["launches"].sum()
    assert counts.to_dict() == launches["variable"].value_counts().to_dict()
    misplaced = (bins["launches"] - bins["fitted_launches"]).abs().groupby(bins["kernel"]).sum() / 2
    assert (misplaced / counts).max() < 0.25
