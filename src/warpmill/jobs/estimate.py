"""Scaling a workload's sample on one GPU up to the whole run."""

from pathlib import Path

from warpmill._core.files import write_json
from warpmill._core.log import RESULT, logger
from warpmill.models.config import Site
from warpmill.models.requests import EstimateRequest, SimulateRequest
from warpmill.reporting.breakdown import Breakdown
from warpmill.reporting.chakra import write_chakra
from warpmill.reporting.elapsed import NO_ELAPSED_TIME
from warpmill.reporting.estimates import estimate_statistics, lacking_intervals
from warpmill.reporting.page import write_page
from warpmill.reporting.provenance import headline, summary
from warpmill.reporting.provenance import provenance as describe
from warpmill.reporting.result_csv import write_breakdown, write_tables
from warpmill.reporting.results import load_results
from warpmill.reporting.timeline import write_timeline


def estimate_stats(
    workload: EstimateRequest,
    request: SimulateRequest,
    launches: Path,
    profile: Path,
    plan: Path,
    traces: Path,
    stats: Path,
    kernels: Path,
    breakdown: Path,
    provenance: Path,
    page: Path,
    timeline: Path,
    site: Site,
) -> None:
    results = load_results(site, workload, request, launches, profile, plan, traces)
    figures, record = estimate_statistics(results), describe(results)

    write_tables(results, figures, stats, kernels)
    parts = Breakdown(results)
    write_breakdown(breakdown, parts)
    write_json(provenance, record)
    write_page(page, results, parts, figures, record)
    write_timeline(timeline, results.covered, results.steps, results.durations, results.replayed)

    logger.log(RESULT, summary(results, figures))
    logger.log(RESULT, headline(results, figures))
    for caveat in record["caveats"]:
        logger.log(RESULT, f"note: {caveat}")
    for note in lacking_intervals(results.plan, figures):
        logger.info(f"note: {note}")
    if not results.replayed:
        logger.info(f"note: {NO_ELAPSED_TIME}")


def export_chakra(
    workload: EstimateRequest,
    request: SimulateRequest,
    launches: Path,
    profile: Path,
    plan: Path,
    traces: Path,
    folder: Path,
    site: Site,
) -> None:
    write_chakra(folder, load_results(site, workload, request, launches, profile, plan, traces))
