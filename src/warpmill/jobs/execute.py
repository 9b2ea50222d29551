"""Execution-driven runs: an app's stages on GPGPU-Sim, and their tables."""

from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import RESULT, logger
from warpmill._core.plurals import plural
from warpmill._core.privacy import for_sharing
from warpmill.models.config import Site
from warpmill.models.requests import ExecutionRequest, StageRequest, StageTablesRequest
from warpmill.simulators.gpgpusim.folders import copy
from warpmill.study import paths
from warpmill.study.execution import StageJob, StageRecord


def run_stage(request: StageRequest, files: Path, record: Path, site: Site) -> None:
    output = record.with_name(Path(paths.STAGE_OUTPUT).name)
    output.write_bytes(b"")
    try:
        with output.open("ab") as followed:
            made, left = StageJob(request, site, followed).run()
    except WarpmillError as error:
        gpu = f" on {request.gpu.name}" if request.gpu else ""
        place = f"{request.workload}{gpu}, stage {request.stage.name}"
        raise WarpmillError(f"{place}: {error}") from error
    copy(left, files)
    write_json(record, made)


def report_stage(request: StageTablesRequest, record: Path, stats: Path, kernels: Path) -> None:
    # Imported here because it brings pandas, which a stage that runs has no use for.
    from warpmill.reporting.execution import write_tables

    write_tables(request.workload, request.gpu, [read_json(record)], stats, kernels)


def report_execution(
    request: ExecutionRequest, stats: Path, kernels: Path, provenance: Path, page: Path
) -> None:
    from warpmill.reporting.execution import is_mixed, write_page, write_tables
    from warpmill.reporting.provenance import heading

    stages: list[StageRecord] = [read_json(path) for path in request.records]
    rows = write_tables(request.workload, request.gpu, stages, stats, kernels)
    caveats = [f"stage {stage['name']}: {each}" for stage in stages for each in stage["caveats"]]
    if is_mixed(stages):
        caveats.append("only some stages were timed, so their figures are under stages/ alone")
    banner = next(stage["version"] for stage in stages if stage["version"])
    described = {
        **heading(),
        "workload": {"name": request.workload},
        "source": "execution",
        "gpu": request.gpu.to_json(),
        "simulator": {
            **request.simulator,
            "version": banner.partition(" [")[0],
            "gpgpusim_build": banner.partition("[build ")[2].rstrip("]"),
        },
        "stages": [{k: v for k, v in stage.items() if k != "launches"} for stage in stages],
        "supplied": request.supplied,
        "caveats": caveats,
    }
    described = for_sharing(described)
    write_json(provenance, described)
    shown = [stage | own for stage, own in zip(stages, described["stages"], strict=True)]
    write_page(page, shown, rows, described)

    figures = {row.metric: row.value for row in rows}
    printed = {name: figures[name] for stage in stages for name in stage["metrics"]}
    parts = [f"{name} {'not a number' if x is None else f'{x:g}'}" for name, x in printed.items()]
    if figures["cycles"] is not None:
        parts.append(f"{figures['cycles']:,.0f} cycles")
    parts.append(f"{plural(figures['launches_simulated'] or 0)} executed by GPGPU-Sim")
    logger.info(f"{request.workload} on {request.gpu.name}: {'; '.join(parts)}")
    for caveat in caveats:
        logger.log(RESULT, f"note: {caveat}")
