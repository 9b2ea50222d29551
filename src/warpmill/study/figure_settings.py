"""The config's `figures` section: what the sampling methods are evaluated on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from warpmill._core.errors import WarpmillError, unknown
from warpmill.models.config import ONLY_GROUP, Figures
from warpmill.study.paths import CONFIG
from warpmill.study.study import Study, refuse_path

MOST_WORKLOADS = 100

_GROUP = re.compile(r"[A-Za-z0-9][A-Za-z0-9_ -]{0,23}")

BASELINE = "baseline"
CONFIGURATION_NAMES = {
    BASELINE: "Baseline",
    "caches_doubled": "Caches doubled",
    "caches_halved": "Caches halved",
    "sms_doubled": "SMs doubled",
    "sms_halved": "SMs halved",
}


@dataclass(frozen=True)
class FigureSettings:
    groups: dict[str, str]  # of each workload
    simulated: list[str]  # the workloads that are simulated in full
    clustered: str  # the workload of Figure 10
    gpus: dict[str, str]  # of each configuration


def load_figure_settings(study: Study) -> FigureSettings:
    keys = study.config.figures
    try:
        listed = {ONLY_GROUP: study.config.workloads} if keys.workloads is None else keys.workloads
        groups = _groups(study, listed or {ONLY_GROUP: ()})
        simulated = groups if keys.simulated is None else keys.simulated
        return FigureSettings(
            groups=groups,
            simulated=_among(study.spelled_out(simulated), groups),
            clustered=_among([keys.clustered or list(groups)[-1]], groups)[0],
            gpus=_gpus(study, keys),
        )
    except WarpmillError as error:
        raise WarpmillError(f"{CONFIG}: figures: {error}") from error


def _groups(study: Study, listed: Mapping[str, Iterable[str]]) -> dict[str, str]:
    groups: dict[str, str] = {}
    for group, entries in listed.items():
        if not _GROUP.fullmatch(group):
            raise WarpmillError(
                f"{group!r}: a group's name is a letter or digit, then up to 23 letters, digits, "
                "spaces, _ and -"
            )
        if not (names := study.spelled_out(entries)):
            raise WarpmillError(
                f"list the workloads{'' if group == ONLY_GROUP else f' of {group}'}"
            )
        if len(groups) + len(names) > MOST_WORKLOADS:
            raise WarpmillError(f"it lists more than the limit of {MOST_WORKLOADS} workloads")
        for workload in map(study.workload, names):
            if workload.name in groups:
                raise WarpmillError(
                    f"{workload.name} is in both {groups[workload.name]} and {group}"
                )
            if not workload.program:
                raise WarpmillError(
                    f"{workload.name} has no command, and the baselines need to profile one"
                )
            groups[workload.name] = group
    return groups


def _among(names: Iterable[str], workloads: Mapping[str, str]) -> list[str]:
    names = list(names)
    if stranger := next((name for name in names if name not in workloads), None):
        raise WarpmillError(unknown("listed workload", stranger, workloads))
    return names


def _gpus(study: Study, keys: Figures) -> dict[str, str]:
    names = {key: f"{keys.gpu}-{overlay}" for key, overlay in keys.overlays}
    gpus = {}
    for configuration, name in {BASELINE: keys.gpu, **names}.items():
        refuse_path(name)
        gpu = study.gpu(name)
        if gpu.is_executed or gpu.kind.needs_its_tracer:
            raise WarpmillError(
                f"{name} runs on {gpu.simulator}, which does not read warpmill's traces; "
                "add the overlay BUILTIN or ACCELSIM to gpu"
            )
        gpus[configuration] = gpu.name
    return gpus
