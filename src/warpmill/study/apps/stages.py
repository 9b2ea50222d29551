"""Reading the stages in an app's file."""

import re
from collections.abc import Mapping
from dataclasses import replace

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.invocations import Invocation, parse_command
from warpmill.models.app import BUILD, HOST, PREVIOUS, TIMING, EpochKeys, Epochs, Stage, StageKeys
from warpmill.study.config import overlaid

_PLACEHOLDER = re.compile(r"\{(first|last|count)\}")


def for_epochs(command: Invocation, first: int, last: int) -> Invocation:
    numbers = {"first": first, "last": last, "count": last - first + 1}

    def filled(word: str) -> str:
        return _PLACEHOLDER.sub(lambda found: str(numbers[found[1]]), word)

    stdin, stdout = (name and filled(name) for name in (command.stdin, command.stdout))
    return Invocation(tuple(map(filled, command.arguments)), stdin, stdout)


def parse_stages(
    declared: Mapping[str, StageKeys], changes: Mapping[str, StageKeys], place: str
) -> tuple[Stage, ...]:
    """`changes` are a variant's."""
    for name in changes.keys() - declared.keys():
        raise WarpmillError(f"{place}: {unknown('stage', name, declared)}")
    stages = tuple(
        _stage(name, _changed(keys, changes.get(name, StageKeys())), f"{place}.{name}")
        for name, keys in declared.items()
    )
    if all(stage.mode == HOST or stage.supplied for stage in stages):
        raise WarpmillError(f"{place}: no stage is left to run on the simulator")
    return stages


def _changed(keys: StageKeys, changes: StageKeys) -> StageKeys:
    """`supplied` is replaced whole, since it must fit the outputs."""
    if "supplied" in changes.model_fields_set:
        keys = keys.model_copy(update={"supplied": {}})
    return overlaid(keys, changes)


def _stage(name: str, keys: StageKeys, place: str) -> Stage:
    if keys.command is None:
        raise WarpmillError(f"{place}: needs a command")
    if keys.supplied and keys.supplied.keys() != set(keys.outputs):
        raise WarpmillError(
            f"{place}.supplied: give a file for each output and no other: "
            f"{', '.join(keys.outputs) or 'it has none'}"
        )
    stage = Stage(
        name=name,
        command=parse_command(keys.command, f"{place}.command"),
        mode=keys.mode or (HOST if name == BUILD else TIMING),
        environment=keys.environment,
        inputs=keys.inputs,
        outputs=keys.outputs,
        metrics=keys.metrics,
        supplied=keys.supplied,
    )
    if keys.epochs:
        return replace(stage, epochs=_epochs(keys.epochs, stage, f"{place}.epochs"))
    if placeholders := _placeholders(stage.command):
        raise WarpmillError(f"{place}.command: {{{min(placeholders)}}} needs 'epochs'")
    return stage


def _epochs(keys: EpochKeys, stage: Stage, place: str) -> Epochs:
    if keys.last is None or keys.resume is None:
        raise WarpmillError(
            f"{place}: needs 'last', and 'resume': a command that continues from {PREVIOUS}/"
        )
    resume = parse_command(keys.resume, f"{place}.resume")
    epochs = Epochs(keys.last, resume, keys.first, keys.per_run)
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
