"""Scoring the sampling methods on one workload: on its profile, and on its full simulations."""

from pathlib import Path

import numpy as np
import pandas as pd

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import progress
from warpmill._core.plurals import plural
from warpmill.jobs.sample import read_features
from warpmill.models.config import Site
from warpmill.models.requests import FullRunsRequest, ScoreRequest, SimulateRequest
from warpmill.profiling import LaunchTable, read_profile
from warpmill.reporting.paper import COMPARED, write_csv
from warpmill.reporting.paper.histograms import cluster_histograms, kernel_histograms
from warpmill.reporting.paper.scores import (
    Truth,
    make_plans,
    score_on_profile,
    score_on_simulations,
)
from warpmill.sampling import Plan
from warpmill.study.apps.regions import select_region
from warpmill.study.simulation import Simulation


def score_methods(
    request: ScoreRequest,
    launches: Path,
    counters: Path,
    vectors: Path,
    plans: Path,
    trials: Path,
    kernels: Path,
    clusters: Path,
) -> None:
    whole, error = read_profile(launches), request.trials.error
    table = select_region(whole, request.region)
    features = read_features(counters, "pka", whole, table)
    features |= read_features(vectors, "photon", whole, table)
    with progress(f"planning with every method for {plans.parent.name}"):
        made = make_plans(table, features, request.trials)
    chosen = made[error]
    write_json(plans, {method: [plan.to_json() for plan in chosen[method]] for method in COMPARED})
    write_csv(trials, score_on_profile(table, made))
    write_csv(kernels, kernel_histograms(table))
    write_csv(clusters, cluster_histograms(table, features, error))


def score_estimates(
    request: FullRunsRequest,
    launches: Path,
    plans: Path,
    plan: Path,
    traces: Path,
    cycles: Path,
    estimates: Path,
    site: Site,
) -> None:
    whole = read_profile(launches)
    simulations = {
        name: Simulation(SimulateRequest.load(run), plan, traces, site)
        for name, run in request.runs
    }
    table = whole.select(whole.rows_of(Plan.read(plan).launches))
    truths = {name: full_cycles(each, table) for name, each in simulations.items()}
    columns = {name: truth.values + truth.known / len(table) for name, truth in truths.items()}
    write_csv(cycles, pd.DataFrame({"id": table.ids, **columns}))

    made = {
        method: [Plan.from_json(document, plans) for document in documents]
        for method, documents in read_json(plans).items()
    }
    scores = score_on_simulations(table, made, truths)
    scores.insert(1, "gpu", [simulations[name].gpu.name for name in scores["configuration"]])
    write_csv(estimates, scores)


def full_cycles(simulation: Simulation, table: LaunchTable) -> Truth:
    plan, workload = simulation.first_plan, simulation.folder.name
    causes = dict(simulation.untraced)
    for launch in (*simulation.failed(plan.launches), *simulation.stopped(plan.launches)):
        result = simulation.result(launch)
        causes[launch] = f"{result.status}: {result.message.rstrip('.')}"
    if causes:
        raise WarpmillError(
            f"{workload}: {len(causes)} of {plural(len(table))} gave no result on "
            f"{simulation.gpu.name}, and Figure 12 needs all. Launch {min(causes)}: "
            f"{causes[min(causes)]}. Change figures.gpu, or leave it out of figures.simulated"
        )
    values, known = simulation.counter(plan, "cycles")
    return Truth(np.array([values[launch] for launch in table.ids.tolist()], float), known)
