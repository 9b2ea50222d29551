"""Serving a workload from its recording, in place of the GPU stages."""

from collections.abc import Sequence
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import write_json
from warpmill._core.log import logger
from warpmill.models.requests import RecordingRequest
from warpmill.profiling import read_profile
from warpmill.profiling.replay import DEPENDENCES
from warpmill.sampling import Plan
from warpmill.store import Store, TraceRecord
from warpmill.store.histories import with_histories
from warpmill.study.recordings import LAUNCHES
from warpmill.study.recordings.unpacking import Recording

_FOR_SAMPLING = (
    ", which this sampling method needs; choose another method, or set tools.nvbit to collect it"
)
_CURES = {
    "counters.csv": _FOR_SAMPLING,
    "basic_blocks.json": _FOR_SAMPLING,
    "hardware.csv": "; to measure it on this machine's GPU, set hardware: {live: true}",
}


def restore_profile(request: RecordingRequest, launches: Path, profile: Path) -> None:
    recording = Recording(request.folder)
    facts = recording.manifest.profile
    logger.info(
        f"{launches.parent.name}: no tracer is configured (tools.nvbit), so the program is not "
        f"traced; using its recording, made on {' and '.join(facts['gpus'])}"
    )
    recording.extract(LAUNCHES, launches)
    launches.with_name(DEPENDENCES).unlink(missing_ok=True)
    if f"{DEPENDENCES}.xz" in recording.manifest.files:
        recording.extract(f"{DEPENDENCES}.xz", launches.with_name(DEPENDENCES))
    write_json(profile, {**facts, "source": "recording"})


def restore_features(request: RecordingRequest, features: Path) -> None:
    recording, name = Recording(request.folder), f"{features.name}.xz"
    if name not in recording.manifest.files:
        cure = _CURES.get(features.name, "; set tools.nvbit to collect it on a GPU")
        raise WarpmillError(f"{recording.folder} was made without {features.name}{cure}")
    recording.extract(name, features)


def restore_hardware(request: RecordingRequest, hardware: Path) -> None:
    restore_features(request, hardware)
    logger.info(
        f"{hardware.parent.name}: {hardware.name} is its recording's, whatever the config says "
        "under `hardware`; to measure on this machine's GPU, set hardware: {live: true}"
    )


def restore_traces(request: RecordingRequest, launches: Path, plan: Path, traces: Path) -> None:
    recording, store = Recording(request.folder), Store()
    planned, tracing = Plan.read(plan).traced, recording.manifest.tracing
    missing = {int(i): why for i, why in tracing.get("missing", {}).items() if int(i) in planned}
    planned = [launch for launch in planned if launch not in missing]
    records = recording.unpack_traces(planned, store)
    for launch, digest in recording.unpack_histories(planned, store).items():
        records[launch] = {**records[launch], "history": digest}

    def fetch(ids: Sequence[int]) -> dict[int, TraceRecord]:
        return recording.unpack_traces(sorted(recording.launches & set(ids)), store)

    records = with_histories(records, read_profile(launches), store, fetch)
    write_json(traces, {"tracing": tracing, "launches": records, "missing": missing})
