import pytest

from warpmill.models.requests import SweepRequest
from warpmill.reporting.speedups import with_mean
from warpmill.reporting.sweep_plot import draw_sweep
from warpmill.sampling.plan import Estimate


def plotted(axes, *points, workloads=("app",), is_ratio=True):
    """`points` are the values on the axes, then the figure; the first is the baseline."""
    gpus = [(f"G{number}", list(map(str, point[:-1]))) for number, point in enumerate(points)]
    sweep = SweepRequest(
        name="s", workloads=workloads, baseline="G0", axes=axes, gpus=gpus, runs={}, source=""
    )
    row = {f"G{n}": Estimate(y, y - 0.1, y + 0.2) for n, (*_, y) in enumerate(points)}
    row[gpus[-1][0]] = Estimate(points[-1][-1], None, None)
    return draw_sweep(sweep, with_mean(dict.fromkeys(workloads, row)), "Speedup", is_ratio)


def texts(labels):
    return [label.get_text() for label in labels]


def bars(figure):
    """The foot and the end of each, by GPU."""
    series = (each for each in figure.axes[0].containers if hasattr(each, "patches"))
    return [[(bar.get_y(), bar.get_y() + bar.get_height()) for bar in each] for each in series]


def test_a_numeric_axis_gives_curves_with_the_baseline_on_its_own():
    points = [("none", 8, 1), ("none", 16, 2), ("none", 4, 0.5), ("LRR", 16, 1.5), ("LRR", 4, 0.4)]
    figure = plotted(["overlay", "l2_kb"], *points)
    (panel,) = figure.axes
    curves = [each.lines[0].get_xydata().tolist() for each in panel.containers]
    assert curves == [[[4, 0.5], [8, 1], [16, 2]], [[4, 0.4], [16, 1.5]]]
    assert panel.containers[0].lines[2][0].get_segments()[2].tolist() == [[16, 1.9], [16, 2.2]]
    assert texts(figure.legends[0].texts) == ["overlay none", "LRR"]
    assert (panel.get_xlabel(), figure.get_supylabel()) == ("l2_kb (kB)", "Speedup")


def test_overlays_give_a_group_of_bars_for_each_workload_and_the_mean():
    figure = plotted(["overlay"], ("none", 1), ("GTO", 2), ("NA", 0.5), workloads=("a", "b"))
    (panel,) = figure.axes
    assert texts(panel.get_xticklabels()) == ["a", "b", "geomean"]
    assert texts(figure.legends[0].texts) == ["GTO", "NA"]
    assert bars(figure) == [[(1, 2)] * 3, [(1, 0.5)] * 3]
    interval = panel.containers[0].lines[2][0].get_segments()[2]
    assert interval[:, 1].tolist() == pytest.approx([1.9, 2.2])


def test_a_metrics_own_values_start_at_zero_beside_the_baselines():
    figure = plotted(["overlay"], ("none", 0.25), ("GTO", 0.5), is_ratio=False)
    assert texts(figure.legends[0].texts) == ["G0", "GTO"]
    assert bars(figure) == [[(0, 0.25)], [(0, 0.5)]]


@pytest.mark.parametrize(("workloads", "inches"), [(10, 3.33), (30, 7)])
def test_bars_take_a_column_if_they_fit_and_else_a_page(workloads, inches):
    points = [(f"O{number}", 1) for number in range(5)]
    figure = plotted(["overlay"], *points, workloads=[f"w{n}" for n in range(workloads)])
    assert figure.get_figwidth() == inches


def test_more_gpus_than_bars_can_tell_apart_get_a_row_each():
    (panel,) = plotted(["overlay"], *((f"O{n}", n + 1) for n in range(9))).axes
    assert texts(panel.get_yticklabels()) == [f"O{n}" for n in range(1, 9)]
    assert panel.containers[0].lines[0].get_xdata().tolist() == list(range(2, 10))
