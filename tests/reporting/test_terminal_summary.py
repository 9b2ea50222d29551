import json

import pytest

from warpmill._core.errors import WarpmillError
from warpmill.reporting.terminal import describe_results


def result(folder, caveats=()):
    folder.mkdir(parents=True)
    (folder / "stats.csv").write_text(
        "metric,value,ci_low,ci_high,unit\ntime,2500000.0,950000.0,4050000.0,ns\nipc,,,,\n"
    )
    (folder / "provenance.json").write_text(json.dumps({"caveats": caveats}))
    return folder


def test_a_result_has_its_interval_in_the_unit_of_its_value_then_caveats_and_report(tmp_path):
    folder = result(tmp_path / "app/GPU", ["cut \x1b[2Jshort"])
    title, time, note, last = describe_results([folder]).splitlines()
    assert title.startswith("app on GPU")
    assert time.split() == ["time", "2.50", "ms", "0.95", "to", "4.05"]
    assert note == r"note: cut \x1b[2Jshort"
    assert last.endswith(f"{folder}/report.html")


def test_a_figure_that_is_no_number_is_refused_with_its_place(tmp_path):
    folder = result(tmp_path / "app/GPU")
    (folder / "stats.csv").write_text("metric;value;ci_low;ci_high;unit\nipc;1,5;;;\n")
    with pytest.raises(WarpmillError, match="line 2: value is '1,5', not a number"):
        describe_results([folder])


def test_many_results_take_a_line_each_and_share_their_caveats(tmp_path):
    folders = [result(tmp_path / f"app/G{i}", ["cut short"] * (i > 0)) for i in range(5)]
    lines = describe_results(folders).splitlines()
    assert [line.split()[2:5] for line in lines[1:6]] == [[f"G{i}", "2.50", "ms"] for i in range(5)]
    assert lines[6:-1] == ["note: app on G1 and 3 more: cut short"]
