from dataclasses import replace

import pytest

from sampling.tables import table_of
from stored_results import stored
from warpmill._core.errors import WarpmillError
from warpmill.models.results import LaunchResult
from warpmill.reporting.estimates import estimate_statistics, model_error
from warpmill.reporting.provenance import caveats, headline
from warpmill.study.gpus import load_gpu

H100 = load_gpu("SM90_H100")


def taking(ns, gpu, **more):
    """Three launches that were measured at 10 us each on an H100."""
    counters = {"cycles": 2 * ns, "launch_cycles": 0, "time": ns}
    return stored(table_of([10_000] * 3), lambda _: LaunchResult("ok", "", counters, **more), gpu)


@pytest.mark.parametrize(("ns", "error"), [(10_100, H100.model_error), (8_000, 0.2), (13_000, 0.3)])
def test_it_is_the_presets_or_the_workloads_own_if_that_is_larger(ns, error):
    results = taking(ns, H100)
    assert model_error(results) == pytest.approx(error)
    said = headline(results, estimate_statistics(results))
    assert f"model error {error:.1%}; measured 30 µs on NVIDIA H100" in said


@pytest.mark.parametrize("name", ["SM90_H100-sms_16", "SM90_H200"])
def test_a_changed_gpu_has_the_error_of_the_traced_one(name):
    taking(7_500, H100)
    assert model_error(taking(50_000, load_gpu(name))) == pytest.approx(0.25)


@pytest.mark.parametrize("name", ["SM7_QV100", "SM80_A100"])
def test_a_preset_that_was_not_validated_claims_nothing(name):
    results = taking(10_000, load_gpu(name))
    assert "model error not validated" in headline(results, estimate_statistics(results))


def test_a_preset_from_data_sheets_says_so():
    (note,) = caveats(taking(10_000, load_gpu("SM100_B200-L2_HALF")))
    assert "never compared with a real card" in note


def test_another_generation_and_an_unknown_history_are_said():
    older = {"kind": "generation", "what": "sm_90 code", "assumed": "", "count": 1}
    gpu = replace(load_gpu("SM7_QV100"), cache_start="history")
    results = taking(10_000, gpu, substitutions=[older], details={"history_known_share": 0.25})
    known, generation = caveats(results)
    assert known.startswith("only 25% of what L2 holds")
    assert "another generation than the simulated sm_70" in generation


def test_an_estimate_names_a_lost_result_and_simulates_nothing():
    simulation = taking(10_000, H100).simulation
    simulation.store.result_path(simulation.key(1)).unlink()
    simulation.result.cache_clear()
    with pytest.raises(WarpmillError, match="lost the result of launch 1 on SM90_H100; run again"):
        simulation.result(1)
