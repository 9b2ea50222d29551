"""Reading the stages in an app's file."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.invocations import Invocation, parse_command
from warpmill.models.stages import BUILD, HOST, PREVIOUS, TIMING, Epochs, Stage
from warpmill.study.config import check_pattern

_PLACEHOLDER = re.compile(r"\{(first|last|count)\}")
# A variant changes these key by key, and replaces the others.
_MERGED = ("environment", "epochs", "metrics")


def for_epochs(command: Invocation, first: int, last: int) -> Invocation:
    numbers = {"first": first, "last": last, "count": last - first + 1}

    def filled(word: str) -> str:
        return _PLACEHOLDER.sub(lambda found: str(numbers[found[1]]), word)

    stdin, stdout = (name and filled(name) for name in (command.stdin, command.stdout))
    return Invocation(tuple(map(filled, command.arguments)), stdin, stdout)


def parse_stages(
    declared: Mapping[str, Any], changes: Mapping[str, Any], place: str
) -> tuple[Stage, ...]:
    """`changes` are a variant's."""
    for name in changes.keys() - declared.keys():
        raise WarpmillError(f"{place}: {unknown('stage', name, declared)}")
    stages = tuple(
        _stage(name, _merged(keys, changes.get(name, {})), f"{place}.{name}")
        for name, keys in declared.items()
    )
    if all(stage.mode == HOST or stage.supplied for stage in stages):
        raise WarpmillError(f"{place}: no stage is left to run on the simulator")
    return stages


def _merged(keys: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    deep = {key: {**keys.get(key, {}), **changes[key]} for key in _MERGED if key in changes}
    return {**keys, **changes, **deep}


def _stage(name: str, keys: Mapping[str, Any], place: str) -> Stage:
    if "command" not in keys:
        raise WarpmillError(f"{place}: needs a command")
    outputs = tuple(_inside(text, f"{place}.outputs") for text in keys.get("outputs", ()))
    inputs = tuple(_inside(text, f"{place}.inputs") for text in keys.get("inputs", ()))
    supplied = {
        _inside(output, f"{place}.supplied"): path
        for output, path in keys.get("supplied", {}).items()
    }
    if supplied and supplied.keys() != set(outputs):
        raise WarpmillError(
            f"{place}.supplied: give a file for each output and no other: "
            f"{', '.join(outputs) or 'it has none'}"
        )
    stage = Stage(
        name=name,
        command=parse_command(keys["command"], f"{place}.command"),
        mode=keys.get("mode", HOST if name == BUILD else TIMING),
        environment=keys.get("environment", {}),
        inputs=inputs if "inputs" in keys else None,
        outputs=outputs,
        metrics=parse_metrics(keys.get("metrics", {}), f"{place}.metrics"),
        supplied=supplied,
    )
    if "epochs" in keys:
        return replace(stage, epochs=_epochs(keys["epochs"], stage, f"{place}.epochs"))
    if placeholders := _placeholders(stage.command):
        raise WarpmillError(f"{place}.command: {{{min(placeholders)}}} needs 'epochs'")
    return stage


def parse_metrics(patterns: Mapping[str, str], place: str) -> dict[str, str]:
    for name, pattern in patterns.items():
        check_pattern(name, pattern, f"{place}.{name}")
    return dict(patterns)


def _epochs(keys: Mapping[str, Any], stage: Stage, place: str) -> Epochs:
    if not {"last", "resume"} <= keys.keys():
        raise WarpmillError(
            f"{place}: needs 'last', and 'resume': a command that continues from {PREVIOUS}/"
        )
    resume = parse_command(keys["resume"], f"{place}.resume")
    epochs = Epochs(**{**keys, "resume": resume})
    if epochs.last < epochs.first:
        raise WarpmillError(f"{place}: last is {epochs.last}, and first is {epochs.first}")
    if not stage.outputs:
        raise WarpmillError(f"{place}: the stage needs outputs, for each range to start from")
    for command in (stage.command, resume):
        if epochs.per_run > 1 and not _placeholders(command) & {"last", "count"}:
            raise WarpmillError(
                f"{place}: with per_run above 1, each command needs {{last}} or {{count}}"
            )
    return epochs


def _placeholders(command: Invocation) -> set[str]:
    words = (*command.arguments, command.stdin or "", command.stdout or "")
    return {name for word in words for name in _PLACEHOLDER.findall(word)}


def _inside(text: str, place: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in text:
        raise WarpmillError(f"{place}: {text!r} must name something inside the stage's folder")
    return str(path)
