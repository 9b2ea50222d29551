"""Execution-driven runs: an app's stages on GPGPU-Sim, and their tables."""

from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import RESULT, logger
from warpmill._core.privacy import for_sharing
from warpmill.jobs import site_config
from warpmill.models.gpu import Gpu
from warpmill.simulators.gpgpusim.folders import copy
from warpmill.study.execution import StageJob, StageRecord


def run_stage(request: Path, files: Path, record: Path, output: Path) -> None:
    wanted = read_json(request)
    output.write_bytes(b"")
    try:
        with output.open("ab") as followed:
            made, left = StageJob(wanted, site_config(), followed).run()
    except WarpmillError as error:
        gpu = f" on {wanted['gpu']['name']}" if "gpu" in wanted else ""
        place = f"{wanted['workload']}{gpu}, stage {wanted['stage']['name']}"
        raise WarpmillError(f"{place}: {error}") from error
    copy(left, files)
    write_json(record, made)


def report_stage(request: Path, record: Path, stats: Path, kernels: Path) -> None:
    # Imported here because it brings pandas, which a stage that runs has no use for.
    from warpmill.reporting.execution import write_tables

    wanted = read_json(request)
    gpu = Gpu.from_json(wanted["gpu"])
    write_tables(wanted["workload"], gpu, [read_json(record)], stats, kernels)


def report_execution(
    request: Path, stats: Path, kernels: Path, provenance: Path, page: Path
) -> None:
    from warpmill.reporting.execution import is_mixed, write_page, write_tables
    from warpmill.reporting.provenance import heading

    wanted = read_json(request)
    stages: list[StageRecord] = [read_json(Path(path)) for path in wanted["records"]]
    rows = write_tables(wanted["workload"], Gpu.from_json(wanted["gpu"]), stages, stats, kernels)
    caveats = [f"stage {stage['name']}: {each}" for stage in stages for each in stage["caveats"]]
    if is_mixed(stages):
        caveats.append("only some stages were timed, so their figures are under stages/ alone")
    banner = next(stage["version"] for stage in stages if stage["version"])
    described = {
        **heading(),
        "workload": {"name": wanted["workload"]},
        "source": "execution",
        "gpu": wanted["gpu"],
        "simulator": {
            **wanted["simulator"],
            "version": banner.partition(" [")[0],
            "gpgpusim_build": banner.partition("[build ")[2].rstrip("]"),
        },
        "stages": [{k: v for k, v in stage.items() if k != "launches"} for stage in stages],
        "supplied": wanted["supplied"],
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
    parts.append(f"{figures['launches_simulated']:,} launches executed by GPGPU-Sim")
    logger.info(f"{wanted['workload']} on {wanted['gpu']['name']}: {'; '.join(parts)}")
    for caveat in caveats:
        logger.log(RESULT, f"note: {caveat}")
