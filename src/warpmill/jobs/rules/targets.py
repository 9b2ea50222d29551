"""Which files stand for a stage of a workload on a GPU, given the tracer and the simulator."""

from warpmill._core.errors import WarpmillError
from warpmill.models.simulators import SIMULATORS
from warpmill.sampling import ROUNDS
from warpmill.study import paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.study import Study

EXTERNAL = {paths.CAPTURE: paths.EXTERNAL_CAPTURE, paths.TRACES: paths.EXTERNAL_TRACES}


def stage_files(study: Study, pattern: str, name: str, gpu: str) -> list[str]:
    """`pattern` is one of `paths`, and `gpu` may be empty if it has no such wildcard."""
    workload = study.workload(name)
    if study.gpu(gpu).is_executed if gpu else workload.stages:
        # Nothing is profiled or traced for GPGPU-Sim.
        wanted = paths.STATS if pattern == paths.SHARD else pattern
        return [wanted.format(workload=name, gpu=gpu)] if "{gpu}" in wanted else []
    if pattern == paths.SHARD:
        return shards(study, name, gpu, ROUNDS if workload.sampling.method == "ratio" else 1)
    if pattern in EXTERNAL and (tracer := _external_tracer(study, workload, gpu, pattern)):
        return [EXTERNAL[pattern].format(workload=name, tracer=tracer)]
    if not (study.is_live and workload.program):
        # A workload that is not run stops at the next file that it has.
        pattern = {paths.REPORT: paths.LAUNCHES, paths.CAPTURE: paths.TRACES}.get(pattern, pattern)
    return [pattern.format(workload=name, gpu=gpu)]


def shards(study: Study, workload: str, gpu: str, number: int) -> list[str]:
    """The records of a round; round 0 has none."""
    count = study.config.simulation.shards if number else 0
    place = {"workload": workload, "gpu": gpu, "round": number}
    return [paths.SHARD.format(**place, shard=shard) for shard in range(count)]


def convertible_tracer(study: Study, workload: str) -> str:
    if not SIMULATORS[study.config.tracer].tracer_serves_others:
        raise WarpmillError(
            f"{workload}: only MacSim reads what MacSim's tracer writes; for other "
            "simulators, set tools.nvbit too"
        )
    return study.config.tracer


def _external_tracer(study: Study, workload: Workload, gpu: str, pattern: str) -> str | None:
    """Whose files of that kind serve `gpu`, unless they are warpmill's own."""
    kind = study.gpu(gpu).kind if gpu else SIMULATORS[study.config.simulator]
    is_run = study.is_live and workload.program
    if kind.needs_its_tracer and not is_run:
        cure = f"set tracer: {kind.tracer}" if workload.program else "that needs the program itself"
        raise WarpmillError(
            f"{workload.name}: {kind.title} reads only what its own tracer writes on a GPU; {cure}"
        )
    if kind.needs_its_tracer:
        return kind.tracer
    # For another simulator, Accel-Sim's files are converted after their capture.
    wants_theirs = kind.tracer or pattern == paths.CAPTURE
    if is_run and not study.has_own_tracer and wants_theirs:
        return convertible_tracer(study, workload.name)
    return None
