"""From a card's measurements to its preset. The measuring itself needs a GPU."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from warpmill._core.errors import WarpmillError
from warpmill.calibration.fit import Loop, Measured
from warpmill.calibration.microbenchmarks import measure
from warpmill.calibration.nvml import Reading, mean_watts
from warpmill.calibration.preset import nearest_preset, preset_text
from warpmill.cli.calibrate import command
from warpmill.study.gpus import load_gpu


def loop(mhz=1000, gigaflops=0, sectors=0):
    """On a card of 60 W at rest and 40 W of leakage, 2 pJ a flop and 1,500 pJ a sector."""
    watts = 60 + (1 - 0.8 * (1 - mhz / 1000)) ** 2 * (40 + gigaflops / 500) + 1.5 * sectors
    rates = {"tensor_fp16_flops": gigaflops * 1e9, "dram_read_sectors": sectors * 1e9}
    return Loop(name="", watts=watts, mhz=mhz, rates={k: v for k, v in rates.items() if v})


def test_the_preset_has_the_measured_values_and_names_the_source_of_the_others(tmp_path):
    timing = {"clock_mhz": [1000], "sms": [64], "l2_kb": [8192], "l2_latency": [290, 250, 260]}
    measured = Measured(
        card='A "new": card',
        compute_capability=86,
        power_limit_w=300,
        resting_w=60,
        timing=timing | {"sfu_lanes": [0]},
        loops=[loop(), loop(sectors=20), loop(950, 50_000), loop(800, 145_000), loop(700, 185_000)],
    )
    base = nearest_preset(measured.card, 81)
    text, _ = preset_text(measured, base)
    (tmp_path / "NEW.yaml").write_text(text)
    gpu = load_gpu("NEW", [tmp_path])
    own = gpu.parameters
    assert (own.tensor_fp16_pj, own.dram_read_pj, own.voltage_slope) == (2, 1500, 0.8)
    sram_mb = 8 + 64 * (256 + own.l1_and_shared_kb) / 1024
    assert own.leakage_w_per_mb * sram_mb == pytest.approx(40, rel=0.005)
    assert (own.tensor_clock_mhz, own.power_limit_w, own.fixed_clock) == (950, 300, False)
    assert (own.fitted_l2_kb, own.fitted_clock_mhz) == (8192, 1000)
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"l2_latency: 260 # 250 to 290", "sfu_lanes: 4 # as in SM80_A100"} < set(lines)
    assert gpu.energy_fitted_on.startswith('A "new": card, with issue_pj')


def test_power_is_the_slope_of_the_counter_within_the_loop():
    readings = [Reading(t / 10, 5e6 + 10 * t + 40 * max(t - 10, 0)) for t in range(30)]
    assert mean_watts(readings, 1.05, 2.5) == pytest.approx(500)
    with pytest.raises(WarpmillError, match="hardly moved"):
        mean_watts(readings, 4, 6)


def test_a_busy_card_is_refused_before_anything_is_built():
    card = SimpleNamespace(processes=lambda: 0, busy_percent=lambda: 30, name=lambda: "H100")
    with pytest.raises(WarpmillError, match="another program is using the H100"):
        measure(card, Path("no nvcc"), Path("log"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["MY-CARD"], "only letters"),
        (["OLD"], "add --force"),
        (["NEW", "--base", "X"], "unknown GPU"),
    ],
)
def test_mistakes_are_refused_before_measuring(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("config/gpus").mkdir(parents=True)
    Path("config/config.yaml").write_text("workloads: []")
    Path("config/gpus/OLD.yaml").touch()
    with pytest.raises(WarpmillError, match=said):
        CliRunner().invoke(command, arguments, catch_exceptions=False)
