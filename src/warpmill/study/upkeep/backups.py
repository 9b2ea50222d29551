"""Copies of what a GPU measured, which serve again when Snakemake has deleted the originals.

It deletes a job's outputs before the job runs, and the job may then find no GPU. The copies lie in
`results/<workload>/kept/<rule>/<content>/`, so that they go when the user deletes the workload.
"""

import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, replacing, write_json
from warpmill._core.hashes import hash_file, hash_value
from warpmill._core.log import logger
from warpmill.study.paths import MARKED

# The rules and files that Snakemake was told to make again.
_FORCED, _EVERYTHING = "WARPMILL_FORCED", "*"
_KEPT, _NOTE = "kept", "kept.json"
_PROFILING, _EXPORT = "profile_workload", "export_profile"
_REPORT, _LAUNCHES, _PLAN = "profile.nsys-rep", "launches.csv", "plan.json"


class _Rule(NamedTuple):
    outputs: tuple[str, ...]
    requests: tuple[str, ...] = ("program",)
    basis: tuple[str, ...] = (_LAUNCHES,)
    optional: tuple[str, ...] = ()


# Traces need no entry: the store has them under their profile's hash. The export needs no GPU, but
# it needs nsys, which a machine without one seldom has.
_RULES = {
    _PROFILING: _Rule(
        (_REPORT, "libraries.json", "runs/profile.json"), basis=(), optional=(MARKED,)
    ),
    _EXPORT: _Rule(
        (_LAUNCHES, "profile.json"), requests=(), basis=(_REPORT,), optional=("dependences.csv",)
    ),
    "collect_counters": _Rule(("counters.csv", "runs/counters.json")),
    "count_basic_blocks": _Rule(("basic_blocks.json", "runs/basic_blocks.json")),
    "time_workload": _Rule(("wall_times.json",)),
    "measure_hardware": _Rule(("hardware.csv",), requests=("program", "hardware")),
}


@dataclass(frozen=True)
class _Copy:
    folder: Path
    key: str  # of what it was made from
    hashes: dict[str, str]
    used_at: float
    is_usable: bool = True

    def save(self) -> None:
        write_json(self.folder / _NOTE, {k: v for k, v in asdict(self).items() if k != "folder"})

    def serves(self, key: str) -> bool:
        return (
            self.key == key
            and self.is_usable
            and all(_hash(self.folder / name) == each for name, each in self.hashes.items())
        )


def run_or_restore(rule: str, files: Collection[Path], run: Callable[[], None]) -> None:
    """`files` are the job's inputs and outputs."""
    if rule not in _RULES:
        run()
        return
    main = next(path for path in files if path.name == _RULES[rule].outputs[0])
    workload = main.parent
    key = _key(rule, workload, files)
    copy = None if _is_forced(rule, workload) else _serving(rule, workload, key)
    for name in _RULES[rule].optional:
        (workload / name).unlink(missing_ok=True)
    if copy:
        for name in copy.hashes:
            _copy(copy.folder / name, workload / name)
        replace(copy, used_at=time.time()).save()
        if rule != _EXPORT:
            logger.info(
                f"{main} is the one that was made before; for a new one, add --forcerun {rule}"
            )
        return
    with _exporting(workload) if rule == _EXPORT else nullcontext():
        run()
    _keep(rule, workload, key)


def tell_what_is_forced(snakemake: Any) -> None:
    """To the jobs, while the graph is built. Snakemake does not know it any earlier."""
    # On a cluster's node another Snakemake wraps each job, and always forces it.
    if snakemake.is_main_process:
        asked = snakemake.dag_settings
        forced = [*asked.forcerun, *(asked.targets if asked.forcetargets else ())]
        os.environ[_FORCED] = _EVERYTHING if asked.forceall else " ".join(map(str, forced))
        if os.environ[_FORCED]:
            snakemake.register_envvars(_FORCED)


def back_up_outputs(results: Path) -> None:
    """Before Snakemake deletes anything: copy the outputs that are up to date and have no copy."""
    for workload in (folder.parents[1] for folder in results.glob("[!_]*/requests/program")):
        for rule in _RULES:
            with suppress(OSError, WarpmillError):
                if not _copies(rule, workload) and (inputs := _made_from(rule, workload)):
                    _keep(rule, workload, _key(rule, workload, inputs))


def earlier_copies(workload: Path) -> list[Path]:
    """All but the one of each rule that was used last."""
    return [copy.folder for rule in _RULES for copy in _copies(rule, workload)[1:]]


def backed_up_reports(workload: Path) -> dict[Path, str]:
    """Each profile's hash, by the folder of its copy."""
    return {copy.folder: copy.hashes[_REPORT] for copy in _copies(_PROFILING, workload)}


@contextmanager
def _exporting(workload: Path) -> Iterator[None]:
    """A useless profile, as of a program that fell back to the CPU, must not hide a good one."""
    report = hash_file(workload / _REPORT)
    own = [copy for copy in _copies(_PROFILING, workload) if copy.hashes[_REPORT] == report]
    try:
        yield
    except WarpmillError:
        for copy in own:
            replace(copy, is_usable=False).save()
        if own and _serving(_PROFILING, workload, own[0].key):
            (workload / _REPORT).unlink()
            logger.info(f"{workload.name}: the next run goes back to the profile before this one")
        raise
    for copy in own:
        replace(copy, is_usable=True).save()


def _keep(rule: str, workload: Path, key: str) -> None:
    present = [name for name in _RULES[rule].optional if (workload / name).exists()]
    hashes = {name: hash_file(workload / name) for name in (*_RULES[rule].outputs, *present)}
    folder = workload / _KEPT / rule / hash_value([key, hashes])[:16]
    for name in hashes:
        _copy(workload / name, folder / name)
    _Copy(folder, key, hashes, time.time()).save()


def _key(rule: str, workload: Path, files: Collection[Path]) -> str:
    """A request is named by its content. Only some measurements of hardware follow the plan."""
    requests = [workload / "requests" / kind for kind in _RULES[rule].requests]
    named = {path.parent.name: path.name for path in files if path.parent in requests}
    basis = [*_RULES[rule].basis, *([_PLAN] if workload / _PLAN in files else [])]
    return hash_value([named, {name: _hash(workload / name) for name in basis}])


def _made_from(rule: str, workload: Path) -> list[Path]:
    """The inputs, if the outputs are no older. A request that is in force is the newest."""
    outputs, kinds, basis, _ = _RULES[rule]
    made_at = min(_time(workload / name) for name in outputs)
    inputs = [workload / name for name in basis]
    for kind in kinds:
        inputs.append(max((workload / "requests" / kind).iterdir(), key=_time))
        if read_json(inputs[-1]).get("settings", {}).get("launches") == "sampled":
            inputs.append(workload / _PLAN)
    if rule == _EXPORT and read_json(workload / "profile.json")["source"] != "live":
        return []
    return inputs if max(map(_time, inputs)) <= made_at else []


def _is_forced(rule: str, workload: Path) -> bool:
    """A forced build is for a new compiler, whose program is another."""
    outputs = (str(workload / name) for name in _RULES[rule].outputs)
    # As parts of names, since a workflow that has these rules as a module may add to them.
    return any(
        name in os.environ.get(_FORCED, "") for name in (_EVERYTHING, rule, "build_app", *outputs)
    )


def _serving(rule: str, workload: Path, key: str) -> _Copy | None:
    return next((copy for copy in _copies(rule, workload) if copy.serves(key)), None)


def _copies(rule: str, workload: Path) -> list[_Copy]:
    """The latest first."""
    return sorted(_read(workload / _KEPT / rule), key=lambda copy: -copy.used_at)


def _read(folder: Path) -> Iterator[_Copy]:
    for note in folder.glob(f"*/{_NOTE}"):
        with suppress(WarpmillError, TypeError):  # a damaged one counts as absent
            yield _Copy(note.parent, **read_json(note))


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)


def _hash(path: Path) -> str | None:
    return hash_file(path) if path.is_file() else None


def _time(path: Path) -> float:
    return path.stat().st_mtime
