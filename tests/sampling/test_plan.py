"""What holds for the plans of every method."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sampling.tables import by_id, model_run, on_another_gpu, settle, table_of
from warpmill._core.errors import WarpmillError
from warpmill.sampling import (
    BASIC_BLOCKS,
    METHODS,
    Plan,
    check_settings,
    features_needed,
    sample,
)

RUN = model_run()
VALUES = on_another_gpu(RUN, 0)
PAIR = sample(table_of([1000, 2000]), "all")


def plan_for(table, method, **options):
    work = table.duration_ns // 1000
    features = dict.fromkeys(features_needed(method), work) | {BASIC_BLOCKS: work[:, None]}
    return sample(table, method, features=features, **options)


def reloaded(plan):
    return Plan.from_json(json.loads(json.dumps(plan.to_json(), allow_nan=False)))


@settings(max_examples=120)
@given(
    method=st.sampled_from(METHODS),
    kinds=st.lists(
        st.tuples(st.sampled_from([0, 1, 1000, 1001, 9000, 10**12]), st.integers(1, 90)),
        min_size=1,
        max_size=6,
    ),
    error=st.sampled_from([0.001, 0.05, 0.9]),
)
@pytest.mark.filterwarnings("error")
def test_any_profile_gives_a_sound_plan(method, kinds, error):
    durations, repeats = np.array(kinds).T
    table = table_of(np.repeat(durations, repeats), np.repeat(np.arange(len(kinds)) % 3, repeats))
    values = by_id(table, table.duration_ns + 500 + table.ids)
    plan = settle(plan_for(table, method, error=error), values)
    value, low, high = plan.estimate(values)

    assert plan.launches == sorted(set(plan.launches)) == list(plan.weights)
    assert set(plan.launches) <= set(plan.traced) <= set(values)
    assert plan.speedup >= plan.traced_speedup >= 1 or not table.duration_ns.all()
    assert value == pytest.approx(sum(w * values[i] for i, w in plan.weights.items()))
    assert low is high is None or sum(values[i] for i in plan.launches) <= low <= value <= high
    assert plan.refine(values) is plan
    assert reloaded(plan).estimate(values) == (value, low, high)
    if len(plan.launches) == len(table):
        assert low == value == high == sum(values.values())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_region_keeps_the_ids_of_the_whole_profile(method):
    region = RUN.select(RUN.ids % 3 == 2)
    renumbered = table_of(
        region.duration_ns, np.array(RUN.name.strings)[region.name.codes], region.grid[:, 0]
    )
    launches = plan_for(region, method).launches
    assert launches == [3 * row + 2 for row in plan_for(renumbered, method).launches]
    assert {type(launch) for launch in launches} == {int}


@pytest.mark.parametrize("method", ["random", "threshold", "stem", "ratio"])
def test_the_seed_alone_decides_the_draws(method):
    assert sample(RUN, method, seed=7).to_json() == sample(RUN, method, seed=7).to_json()
    assert sample(RUN, method, seed=7).launches != sample(RUN, method, seed=8).launches


def test_random_takes_its_fraction_and_gives_the_textbook_interval():
    plan = sample(table_of([1000] * 3000), "random", fraction=0.07)
    values = dict(zip(plan.launches, [90, 110] * 105, strict=True))
    margin = 1.971379 * 3000 * np.sqrt((1 - 0.07) * 100 / 209)  # t with 209 degrees of freedom
    value, low, high = plan.estimate(values)
    assert value == pytest.approx(300_000)
    assert margin < high - value == value - low < 1.2 * margin
    assert sample(RUN, "random", fraction=0.07).outcome(VALUES) == "fixed"


def test_a_known_part_moves_the_interval_and_counts_towards_the_error():
    plan, known = sample(RUN).extended(40), 100.0 * RUN.total_ns
    assert plan.estimate(VALUES, known) == pytest.approx(np.add(plan.estimate(VALUES), known))
    assert (plan.outcome(VALUES), plan.outcome(VALUES, known)) == ("unfinished", "met")


def test_a_counter_is_never_put_below_what_was_seen():
    plan = sample(table_of([1000] * 100), error=0.001).extended(99)
    writes = dict.fromkeys(plan.launches, 0) | dict.fromkeys(plan.launches[::2], 4096)
    value, low, high = plan.estimate(writes)
    assert low == 50 * 4096 <= value < high


def test_a_rate_is_a_ratio_of_totals():
    plan = PAIR
    hits, reads = {0: 1, 1: 0}, {0: 1, 1: 99}
    assert plan.estimate_ratio(hits, reads) == (0.01, 0.01, 0.01)
    assert plan.estimate_ratio(hits, reads, 2, 50).value == 0.02
    assert plan.estimate_ratio(hits, {0: 0, 1: 0}) is None


def test_a_fractions_interval_stays_within_its_bounds():
    plan = sample(RUN).extended(80)
    assert plan.estimate_ratio(VALUES, VALUES).high > 1
    _, low, high = plan.estimate_ratio(VALUES, VALUES, at_most=1)
    assert 0 < low < high == 1


def test_failed_launches_are_priced_at_the_mean_rate_of_the_rest():
    plan = reloaded(sample(table_of([100, 300, 400, 200]), "all").without([3]))
    value, low, high = plan.estimate({0: 100, 1: 700, 2: 800})
    assert plan.launches == [0, 1, 2]
    assert plan.missing_time_share == 0.2
    assert plan.weights == {0: 1.25, 1: 1.25, 2: 1.25}
    assert 1600 <= low < value == 2000 < high
    assert plan.time_share([0, 1]) == 0.4


def test_a_failed_draw_costs_the_time_of_its_stratum_and_stays_out_of_later_rounds():
    plan = sample(RUN)
    failed = plan.launches[0]
    share = plan.weights[failed] * RUN.duration_ns[failed] / RUN.total_ns
    assert plan.without([failed]).missing_time_share == pytest.approx(share)
    later = settle(plan.without([failed]), VALUES)
    assert later.prefix > plan.prefix
    assert failed not in later.launches


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda plan: plan.estimate({0: 1}), "no value for launch 1"),
        (lambda plan: plan.estimate({0: 1, 1: np.nan}), "launch 1 has nan"),
        (lambda plan: plan.refine({0: "7", 1: 1}), "launch 0 has '7'"),
        (lambda plan: plan.estimate({0: 1, 1: 1}, np.inf), "known must be a finite number"),
        (lambda plan: plan.without([5]), "launch 5 is not in the plan"),
        (lambda plan: plan.without([0, 1]).estimate({}), "every sampled launch failed"),
        (lambda plan: plan.extended(3), "cannot be extended to 3"),
        (lambda plan: plan.clusters, "does not form clusters"),
    ],
)
def test_misuse_of_a_plan_is_named(call, message):
    with pytest.raises(WarpmillError, match=message):
        call(PAIR)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ration"}, "did you mean ratio"),
        ({"method": "threshold", "minn": 3}, "did you mean min_n"),
        ({"min_n": 3}, "min_n is an option of threshold, not of ratio"),
        ({"error": 5}, r"error: 5 must be less than 1 .*0.05 means 5%"),
        ({"error": 0}, "error: 0 is less than"),
        ({"error": "5%"}, "error: '5%' is not a number"),
        ({"confidence": float("nan")}, "confidence: nan is not"),
        ({"seed": -1}, "seed: -1 is less than"),
        ({"seed": 1.5}, "seed: 1.5 is not an integer"),
        ({"seed": True}, "seed: True is not an integer"),
        ({"reserve": float("inf")}, "reserve: inf is not"),
        ({"budget_ns": 0}, "budget_ns: 0 is less than"),
    ],
)
def test_bad_settings_are_refused_with_or_without_a_profile(options, message):
    with pytest.raises(WarpmillError, match=message):
        check_settings(**options)
    with pytest.raises(WarpmillError, match=message):
        sample(RUN, **options)


def test_an_empty_or_untimed_profile_is_refused():
    with pytest.raises(WarpmillError, match="no kernel launch"):
        sample(RUN.select(RUN.ids < 0))
    with pytest.raises(WarpmillError, match="no duration for launch 1"):
        sample(table_of([5, -1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a warpmill sampling plan"),
        ({"version": 2}, "plan format 2"),
        ({"prefix": 3}, "edited or damaged"),
        ({"prefix": float("nan")}, "edited or damaged"),
        ({"columns": None}, "edited or damaged"),
    ],
)
def test_a_changed_plan_file_is_refused(change, message):
    with pytest.raises(WarpmillError, match=f"^plan.json: .*{message}"):
        Plan.from_json(sample(RUN).to_json() | change, "plan.json")


def test_a_simulation_job_loads_no_heavy_library():
    job = """
import json, sys
from warpmill.sampling import Plan
plan = Plan.from_json(json.load(sys.stdin))
plan.refine({launch: launch for launch in plan.launches})
print([name for name in ("pandas", "sklearn", "scipy.stats", "pulp") if name in sys.modules])
"""
    document = json.dumps(sample(RUN).to_json())
    assert subprocess.check_output([sys.executable, "-c", job], input=document, text=True) == "[]\n"
