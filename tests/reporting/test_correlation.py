import csv
from dataclasses import replace

import pytest

from study.hardware.tables import table_of
from warpmill._core.errors import WarpmillError
from warpmill.models.requests import CorrelateRequest
from warpmill.profiling.launch_csv import write_launch_table
from warpmill.reporting.correlation import correlate
from warpmill.reporting.correlation.plot import draw_correlation
from warpmill.reporting.correlation.summary import write_pairs, write_summary
from warpmill.study.gpus import load_gpu
from warpmill.study.hardware.hardware_csv import Readings, read_table, write_table
from warpmill.study.hardware.metrics import ACTIVE, ELAPSED, SMS

TABLE = table_of(*["_Z1kv"] * 9, grids=[1, 2, 1, 1, 1, 1, 1, 1, 1])
H100 = "NVIDIA H100 80GB HBM3"
READS = "dram__sectors_read.sum"
KERNELS = """\
id,name,grid,block,cycles,launch_cycles,time,dram_read_bytes,status
2,"'=odd<a, $b$>",1 1 1,32 1 1,1300,1000,650,64,ok
5,"plain()",1 1 1,32 1 1,1900,1000,950,32,cut
6,"plain()",1 1 1,32 1 1,,,,,crashed
7,"plain()",1 1 1,32 1 1,1400,1000,700,0,ok
8,"plain()",1 1 1,32 1 1,5000,1000,2500,0,ok
"""
# Joined by position, launch 2 would meet launch 0's figures.
MEASURED = {
    launch: {ACTIVE: active, ELAPSED: active + 3000, READS: reads, SMS: 132}
    for launch, active, reads in [(0, 9, 9), (2, 200, 2), (5, 1000, 0), (6, 9, 9), (7, 400, 2)]
}


@pytest.fixture
def compare(tmp_path):
    def run(gpu="SM90_H100", changed=(), card=H100, by="ncu", measured=MEASURED, **others):
        readings = Readings(by, "cold" if by == "ncu" else "warm", {card})
        for launch, figures in measured.items():
            readings.values[launch] = {metric: [value] for metric, value in figures.items()}
            readings.units |= dict.fromkeys(figures, "")
        files = {role: tmp_path / f"{role}.csv" for role in ("hardware", "kernels", "launches")}
        write_table(files["hardware"], "w", TABLE, readings)
        write_launch_table(TABLE, files["launches"])
        files["kernels"].write_text(others.pop("kernels", KERNELS))
        simulated = replace(load_gpu(gpu), **others).to_json()
        return correlate(
            CorrelateRequest(
                name="", gpu=simulated, changed=changed, workloads={"w": files}, source=""
            )
        )

    return run


def rows_of(write, result, tmp_path):
    write(tmp_path / "table.csv", result)
    with (tmp_path / "table.csv").open() as stream:
        return list(csv.DictReader(stream))


def test_launches_are_joined_by_id_and_scored(compare, tmp_path):
    result = compare()
    cycles, elapsed, reads = rows_of(write_summary, result, tmp_path)
    # 300, 900 and 400 against 200, 1000 and 400.
    scores = ("launches", "mean_absolute_error", "aggregate_error", "pearson_r", "different_gpu")
    assert [cycles[key] for key in scores] == ["3", "0.2", "0.125", "0.996271", "false"]
    assert cycles["worst_outliers"] == "'=odd<a, $b$> (launch 2) +50.0%; plain (launch 5) -10.0%"
    assert (elapsed["simulated"], elapsed["measured"]) == ("cycles - launch_cycles + 3000", ELAPSED)
    assert float(elapsed["mean_absolute_error"]) == pytest.approx((1 / 32 + 1 / 40) / 3, abs=1e-6)
    # A measured zero has no relative error, but still counts in the aggregate.
    assert (reads["mean_absolute_error"], reads["aggregate_error"]) == ("0.5", "0.75")
    assert result.caveats == [
        "1 of 5 simulated launches gave no result, and are left out",
        "1 of 5 simulated launches were not measured, and are left out",
        "1 of 5 simulated launches were traced in part, and extrapolated",
    ]
    pairs = [row for row in rows_of(write_pairs, result, tmp_path) if row["unit"] == "bytes"]
    assert [(row["id"], row["error"]) for row in pairs] == [("7", "-1"), ("2", "0"), ("5", "")]


def test_the_plot_is_logarithmic_with_units_outliers_and_flags(compare, tmp_path):
    figure = draw_correlation(compare("SM7_QV100"))
    figure.savefig(tmp_path / "plot.png", dpi=30)
    cycles, _, reads = figure.axes
    assert (cycles.get_xscale(), cycles.get_yscale()) == ("log", "log")
    assert cycles.lines[-1].get_xydata().tolist() == [[200, 300], [1000, 900], [400, 400]]
    assert reads.get_xlabel() == "Measured (bytes)"
    assert any("=odd<a, $b$> +50.0%" in text.get_text() for text in cycles.texts)
    assert "DIFFERENT GPU" in figure.get_suptitle()


@pytest.mark.parametrize(
    ("gpu", "options", "flag"),
    [
        ("H100", {}, None),
        ("SM90_H200", {}, f"measured on {H100}, but simulated as SM90_H200"),
        ("SM90_H100-L2_DOUBLE", {"changed": ["l2_kb"]}, "which changes l2_kb"),
        ("SM90_H100", {"measured": {2: {ACTIVE: 1, SMS: 114}}}, "they have 114 and 132 SMs"),
        ("SM7_QV100", {"card": "Quadro GV100", "measured": {2: {ACTIVE: 1}}}, None),
        ("SM7_QV100", {"card": "Tesla V100-SXM2-32GB", "measured": {2: {ACTIVE: 1}}}, None),
        ("SM80_A100", {"card": "NVIDIA RTX A1000", "measured": {2: {ACTIVE: 1}}}, "as SM80_A100"),
    ],
)
def test_another_gpu_is_flagged(compare, gpu, options, flag):
    found = compare(gpu, **options).other_gpu
    assert found is None if flag is None else found.endswith(flag)


def test_unlike_caches_are_flagged(compare):
    assert "cold under ncu, but warm in the simulation" in compare(cache_start="warm").caveats[0]


@pytest.mark.parametrize(
    ("by", "figures"),
    [("nsys", {"cycles": 2600}), ("nvprof", {"elapsed_cycles_sm": 2600 * 132})],
)
def test_a_timelines_cycles_include_the_launch(compare, by, figures):
    result = compare(by=by, measured={2: {"duration": 500, **figures}}, cache_start="sequence")
    errors = {each.quantity.name: each.pairs[0].error for each in result.comparisons}
    assert errors == pytest.approx({"cycles": -0.5, "time": 0.3})
    assert result.comparisons[0].pearson_r is None
    assert "DIFFERENT" not in " ".join(result.caveats)


def test_gpgpusims_launches_get_the_profiles_ids(compare):
    kernels = "id,name,grid,block,cycles,status\n" + "".join(
        f"{number},k(),{grid} 1 1,32 1 1,7,ok\n" for number, grid in enumerate([1, 1, 2, 3])
    )
    result = compare(kernels=kernels, simulator="gpgpusim")
    assert [pair.measured for pair in result.comparisons[0].pairs] == [9, 200]


def test_tables_with_no_launch_in_common_are_refused(compare):
    with pytest.raises(WarpmillError, match="no figure of any launch in common"):
        compare(measured={0: {ACTIVE: 1}})


CLEAN = 'id,metric,mean,gpu,profiler,caches\n4,x,2.5,"H100",ncu,cold\n'


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    saved = "\ufeff" + CLEAN.replace("id,", "ID, ").replace("\n", "\r\n") + ",,,,,\r\n"
    (tmp_path / "saved.csv").write_bytes(saved.replace(",", ";").encode())
    assert read_table(tmp_path / "saved.csv") == read_table(tmp_path / "clean.csv")
    assert read_table(tmp_path / "saved.csv").means == {4: {"x": 2.5}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column id"),
        (CLEAN.replace("2.5", "nan"), "line 2: mean is 'nan', not a number"),
        (CLEAN.replace("2.5", "2,5"), "line 2: not as many cells"),
        (CLEAN.replace("4", "4.5"), "line 2: id is '4.5', not a whole number"),
        (CLEAN + "4,x,3,H100,ncu,cold\n", "line 3: launch 4 has x twice"),
        (CLEAN + "5,x,3,A100,ncu,cold\n", "line 3: another GPU"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, text, cause):
    (tmp_path / "hardware.csv").write_text(text)
    with pytest.raises(WarpmillError, match=cause):
        read_table(tmp_path / "hardware.csv")
