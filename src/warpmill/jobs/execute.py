"""Execution-driven runs: an app's stages on GPGPU-Sim, and their tables."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpmill import __version__
from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, write_json
from warpmill._core.log import RESULT, logger
from warpmill._core.privacy import for_sharing
from warpmill.jobs import site_config
from warpmill.models.gpu import Gpu
from warpmill.simulators.gpgpusim.folders import copy
from warpmill.study.execution import StageJob, StageRecord

if TYPE_CHECKING:
    from warpmill.reporting.estimates import Statistic

_PROVENANCE_VERSION = 1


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
    _write_tables(read_json(request), [read_json(record)], stats, kernels)


def report_execution(
    request: Path, stats: Path, kernels: Path, provenance: Path, page: Path
) -> None:
    from warpmill.reporting.execution import is_mixed, write_page

    wanted = read_json(request)
    stages: list[StageRecord] = [read_json(Path(path)) for path in wanted["records"]]
    rows = _write_tables(wanted, stages, stats, kernels)
    caveats = [f"stage {stage['name']}: {each}" for stage in stages for each in stage["caveats"]]
    if is_mixed(stages):
        caveats.append("only some stages were timed, so their figures are under stages/ alone")
    banner = next(stage["version"] for stage in stages if stage["version"])
    software = {"python": platform.python_version(), "snakemake": version("snakemake")}
    described = {
        "version": _PROVENANCE_VERSION,
        "software": {"warpmill": __version__, **software},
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


def _write_tables(
    wanted: dict[str, Any], stages: Sequence[StageRecord], stats: Path, kernels: Path
) -> list["Statistic"]:
    # Imported here because they bring pandas, which a stage that runs has no use for.
    from warpmill.reporting.execution import statistics_of, write_kernels
    from warpmill.reporting.result_csv import write_statistics

    gpu = Gpu.from_json(wanted["gpu"])
    figures = statistics_of(stages, gpu)
    write_statistics(stats, [wanted["workload"], gpu.name, gpu.simulator], figures)
    write_kernels(kernels, stages, gpu)
    return figures
