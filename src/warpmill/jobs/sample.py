"""Choosing the launches to trace and simulate."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import logger
from warpmill._core.plurals import plural
from warpmill.models.requests import SampleRequest
from warpmill.models.sampling import Sampling
from warpmill.profiling import LaunchTable, read_profile
from warpmill.profiling.assembly import say_gaps
from warpmill.profiling.counters import read_counters
from warpmill.sampling import BASIC_BLOCKS, features_needed, sample
from warpmill.study.apps.regions import select_region
from warpmill.study.recordings.unpacking import Recording
from warpmill.tracing.basic_blocks import read_vectors


def sample_launches(
    request: SampleRequest, launches: Path, profile: Path, plan: Path, features: Path | None = None
) -> None:
    whole = read_profile(launches)
    table = select_region(whole, request.region)
    facts = read_json(profile)
    say_gaps(plan.parent.name, facts.get("not_covered", ()))
    settings = request.settings if facts.get("timed", True) else Sampling(method="all")
    chosen = None
    if request.recording:
        chosen = Recording(request.recording.folder).plan_for(whole, request.region)
    # Another method or seed draws afresh, and is told which traces the recording lacks.
    if chosen and (chosen.method, chosen.seed) == (settings.method, settings.seed):
        levels = {"error": settings.error, "confidence": settings.confidence}
        chosen = replace(chosen, settings=chosen.settings.model_copy(update=levels))
    else:
        values = read_features(features, settings.method, whole, table) if features else None
        chosen = sample(table, features=values, **settings.stated())
    write_json(plan, chosen.to_json())
    reserve = len(chosen.traced) - len(chosen.launches)
    logger.info(
        f"{plan.parent.name}: {chosen.method} chose {len(chosen.launches):,} of "
        f"{plural(len(table))}" + (f", with {reserve:,} more in reserve" if reserve else "")
    )


def read_features(
    path: Path, method: str, whole: LaunchTable, table: LaunchTable
) -> dict[str, Any]:
    """What `method` needs of each row of `table`, which is a region of the profile `whole`."""
    if BASIC_BLOCKS in features_needed(method):
        vectors = read_vectors(path)
        if len(vectors) != len(whole):
            raise WarpmillError(f"{path}: {plural(len(vectors))}, and the profile {len(whole):,}")
        return {BASIC_BLOCKS: [vectors[launch] for launch in table.ids]}
    return {name: column[table.ids] for name, column in read_counters(path, whole).items()}
