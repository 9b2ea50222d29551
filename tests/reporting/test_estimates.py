from sampling.tables import model_run
from stored_results import gpu_of, stored, took
from warpmill.reporting.estimates import estimate_statistics, lacking_intervals


def test_a_figure_without_an_interval_is_named_with_the_cure():
    table = model_run()

    def result(launch):
        ns = int(table.duration_ns[launch])
        return took(ns, l1_write_sectors=ns * (launch % 9 == 0), l2_write_sectors=0)

    results = stored(table, result, gpu_of(l2_clock_mhz=1000), method="ratio")
    figures = estimate_statistics(results)
    assert list(lacking_intervals(results.plan, figures)) == [
        "the sample is too small to give an interval for l1_write_sectors; lower sampling.error"
    ]
    lows = {figure.metric: figure.low for figure in figures}
    assert lows["l1_write_sectors"] is lows["l2_write_sectors"] is None
    assert lows["launch_cycles"] == 1000 * len(table) < lows["cycles"]
