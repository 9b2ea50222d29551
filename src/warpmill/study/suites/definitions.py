"""Accel-Sim's define-*.yml files: suites of executables, each with its argument sets."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from warpmill._core.errors import WarpmillError, unknown
from warpmill.study.apps import parse_memory
from warpmill.study.yaml_files import read_yaml

DEFINITION_FILES = "define-*.yml"
NO_ARGUMENTS = "NO_ARGS"
_KEYS = ("exec_dir", "data_dirs", "execs", "args")

_LONGEST_UNHASHED = 256
_LONGEST_FILE_NAME = 255
_FILTER = "kernel-name-filter"


@dataclass(frozen=True)
class SuiteRun:
    """One executable with one argument set."""

    file: Path
    suite: str
    executable: str
    folder: str  # Accel-Sim's name for the arguments
    arguments: str = ""
    exec_dir: str | None = None  # None if only its traces are known
    data_dirs: str = ""
    memory_mb: int | None = None
    fault: str | None = None  # why it cannot be used; the suite's other runs still can

    @property
    def app(self) -> str:
        return f"{self.suite}.{self._flat_executable}"

    @property
    def name(self) -> str:
        name = f"{self.app}@{self.folder}"
        fits = len(name.encode()) <= _LONGEST_FILE_NAME
        return name if fits else f"{self.app}@{_hashed(self.arguments or self.folder)}"

    @property
    def label(self) -> str:
        """Its folder in Accel-Sim's run directories, and its name in get_stats.py's tables."""
        return f"{self._flat_executable}/{self.folder}"

    @property
    def place(self) -> str:
        return f"{self.file}: {self.suite}: {self.executable}"

    @property
    def _flat_executable(self) -> str:
        return self.executable.replace("/", "_")


def argument_folder(arguments: str) -> str:
    if not arguments.strip():
        return NO_ARGUMENTS
    if len(arguments) > _LONGEST_UNHASHED:
        return _hashed(arguments)
    # Accel-Sim keeps the caret too.
    return re.sub(r"[^0-9A-Za-z^]", "_", arguments.strip())


def _hashed(arguments: str) -> str:
    return "hashed_args_" + hashlib.md5(arguments.encode(), usedforsecurity=False).hexdigest()


def read_definitions(file: Path) -> dict[Any, Any]:
    """As Accel-Sim's scripts read it, since its folders are named by the values that they get.

    The last of a repeated key wins, and `args: 1.10` is a number.
    """
    read_yaml(file, last_key_wins=True)  # for its limits, and its account of a fault
    try:
        return yaml.safe_load(file.read_bytes()) or {}
    except ValueError as error:  # of a date that cannot be
        raise WarpmillError(f"{file}: {error}") from error


def read_suite(file: Path, suite: str, body: Any) -> list[SuiteRun]:
    """Keys that are not known are passed over, as Accel-Sim does: forks add their own."""
    place = f"{file}: {suite}"
    exec_dir, data_dirs = (
        _text(_required(body, key, place), f"{place}: {key}") for key in ("exec_dir", "data_dirs")
    )
    runs = []
    for executable, entry in _entries(_required(body, "execs", place), place):
        here = f"{place}: {executable}"
        arguments = _text(_required(entry, "args", here), f"{here}: args")
        memory = _text(entry.get("accel-sim-mem"), f"{here}: accel-sim-mem")
        runs.append(
            SuiteRun(
                file=file,
                suite=suite,
                executable=executable,
                folder=argument_folder(arguments),
                arguments=arguments,
                exec_dir=exec_dir,
                data_dirs=data_dirs,
                memory_mb=parse_memory(memory, f"{here}: accel-sim-mem") if memory else None,
                fault=(
                    f"{_FILTER} is not supported; write an app.yaml with region.kernels"
                    if entry.get(_FILTER)
                    else None
                ),
            )
        )
    return runs


def _entries(execs: Any, place: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(execs, list) or not execs:
        raise WarpmillError(f"{place}: execs: expected a list of '- <executable>:'")
    for number, item in enumerate(execs, 1):
        # Accel-Sim reads an item's first key alone. A second executable there would be lost.
        pairs = list(item.items()) if isinstance(item, Mapping) else []
        if not pairs or any(isinstance(value, list) for _, value in pairs[1:]):
            raise WarpmillError(
                f"{place}: execs, item {number}: expected one '- <executable>:' with its "
                "'- args:' lines indented below it"
            )
        executable, entries = pairs[0]
        if not isinstance(entries, list) or not entries:
            raise WarpmillError(f"{place}: {executable}: expected a list of '- args:'")
        yield from ((str(executable), entry) for entry in entries)


def _required(keys: Any, key: str, place: str) -> Any:
    if not isinstance(keys, Mapping):
        raise WarpmillError(f"{place}: expected '{key}:', not {str(keys)[:40]!r}")
    if key not in keys:
        others = (str(each) for each in keys if each not in _KEYS)
        near = next((each for each in others if "did you" in unknown("key", each, [key])), None)
        raise WarpmillError(f"{place}: {unknown('key', near, [key]) if near else f'no {key}'}")
    return keys[key]


def _text(value: Any, place: str) -> str:
    """YAML's reading of a number stands, since it does for Accel-Sim: `1.10` runs as 1.1."""
    if isinstance(value, list | dict | set | bytes) or "\0" in str(value):
        raise WarpmillError(f"{place}: expected a line of text; put it in quotation marks")
    return "" if value is None else str(value)
