"""The config's `figures` section: what the sampling methods are evaluated on."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from warpmill._core.errors import WarpmillError, unknown
from warpmill.study.paths import CONFIG, GPUS
from warpmill.study.study import Study
from warpmill.study.yaml_files import validate

MOST_WORKLOADS = 100

_ONLY_GROUP = "Workloads"
_GROUP = re.compile(r"[A-Za-z0-9][A-Za-z0-9_ -]{0,23}")
# An H100's SMs, which any kernel fits, in the size of the paper's RTX 2080. On a whole H100,
# programs small enough to simulate in full would run alike in all five configurations.
_GPU = "SM90_H100-sms_46-l2_kb_4096"
_OVERLAYS = {
    "caches_doubled": "L1_DOUBLE-L2_DOUBLE",
    # L1 shares its storage with shared memory, and in half of it large GEMMs no longer fit.
    "caches_halved": "L2_HALF",
    "sms_doubled": "SMS_DOUBLE",
    "sms_halved": "sms_x0p5",
}
# The paper's. It draws a tenth of Rodinia's launches, which are as few as the examples'.
_SAMPLING = {
    "repeats": 10,
    "error": 0.05,
    "error_bounds": [0.03, 0.05, 0.1, 0.25],
    "random_fraction": 0.1,
}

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
    sampling: dict[str, Any]


def load_figure_settings(study: Study) -> FigureSettings:
    entry = validate({"figures": dict(study.config.figures)}, "figures", CONFIG)["figures"]
    try:
        groups = _groups(study, entry.get("workloads", study.config.workloads))
        clustered = entry.get("clustered", list(groups)[-1])
        return FigureSettings(
            groups=groups,
            simulated=_among(study.spelled_out(entry.get("simulated", groups)), groups),
            clustered=_among([clustered], groups)[0],
            gpus=_gpus(study, entry.get("gpu", _GPU), entry.get("overlays", {})),
            sampling={key: entry.get(key, default) for key, default in _SAMPLING.items()},
        )
    except WarpmillError as error:
        raise WarpmillError(f"{CONFIG}: figures: {error}") from error


def _groups(study: Study, listed: Any) -> dict[str, str]:
    if not isinstance(listed, Mapping) or not listed:
        listed = {_ONLY_GROUP: [listed] if isinstance(listed, str) else listed}
    groups: dict[str, str] = {}
    for group, entries in listed.items():
        if not _GROUP.fullmatch(str(group)):
            raise WarpmillError(
                f"{group!r}: a group's name is a letter or digit, then up to 23 letters, digits, "
                "spaces, _ and -"
            )
        if not (names := study.spelled_out(entries)):
            raise WarpmillError(
                f"list the workloads{'' if group == _ONLY_GROUP else f' of {group}'}"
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
            groups[workload.name] = str(group)
    return groups


def _among(names: Iterable[str], workloads: Mapping[str, str]) -> list[str]:
    names = list(names)
    if stranger := next((name for name in names if name not in workloads), None):
        raise WarpmillError(unknown("listed workload", stranger, workloads))
    return names


def _gpus(study: Study, baseline: str, overlays: Mapping[str, str]) -> dict[str, str]:
    names = {key: f"{baseline}-{overlay}" for key, overlay in (_OVERLAYS | dict(overlays)).items()}
    gpus = {}
    for configuration, name in {BASELINE: baseline, **names}.items():
        if "/" in name:
            raise WarpmillError(f"{name} is a path; give it a name in {GPUS}/")
        gpu = study.gpu(name)
        if gpu.is_executed or gpu.kind.needs_its_tracer:
            raise WarpmillError(
                f"{name} runs on {gpu.simulator}, which does not read warpmill's traces; "
                "add the overlay BUILTIN or ACCELSIM to gpu"
            )
        gpus[configuration] = gpu.name
    return gpus
