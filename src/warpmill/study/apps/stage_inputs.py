"""What each stage of a workload starts with. A change to anything else does not run it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import FileHashes, hash_value
from warpmill.models.app import BUILD, EVERYTHING, HOST, RUN, SNAKEMAKE_MARK, Stage
from warpmill.study.apps import App, existing, files_below
from warpmill.study.apps.workloads import Workload


@dataclass
class Inputs:
    """Each by its name in the stage's folder."""

    copied: dict[str, Path] = field(default_factory=dict)
    linked: dict[str, Path] = field(default_factory=dict)
    made_by: dict[str, str] = field(default_factory=dict)  # the earlier stage


def stages_of(workload: Workload) -> tuple[Stage, ...]:
    """An app with a plain command has `run`, and perhaps `build`."""
    app, program = workload.app, workload.program
    if workload.stages:
        return tuple(_with_supplies_found(stage, app) for stage in workload.stages)
    if program is None:
        raise WarpmillError(
            f"{workload.name} is a set of traces, and GPGPU-Sim needs the program itself; "
            "use the built-in model or Accel-Sim"
        )
    if workload.region:
        raise WarpmillError(f"{app.file}: region: GPGPU-Sim runs every launch, so it takes none")
    run = Stage(RUN, program.invocation, environment=program.environment, metrics=app.metrics)
    if not app.build:
        return (run,)
    build = Stage(BUILD, app.build, HOST, app.environment, outputs=(EVERYTHING,))
    return build, run


def _with_supplies_found(stage: Stage, app: App) -> Stage:
    """Only now, so that one variant's missing weights hold up no other."""
    key = f"stages.{stage.name}.supplied"
    found = {name: str(existing(app.file, key, path)) for name, path in stage.supplied.items()}
    return replace(stage, supplied=found)


def inputs_of(stage: Stage, stages: Sequence[Stage], app: App) -> Inputs:
    earlier = stages[: stages.index(stage)]
    made = {output: maker for maker in earlier for output in maker.outputs}
    sources, inputs = app.files("sources"), Inputs()
    if stage.inputs is None:
        # A leftover of a run by hand must not pass for an output.
        outputs = {*made, *stage.outputs} - ({EVERYTHING} & set(stage.outputs))
        inputs.copied = {name: path for name, path in sources.items() if not _holder(name, outputs)}
        inputs.linked = dict(app.data)
    for name in made if stage.inputs is None else stage.inputs:
        if not _add(inputs, name, made, sources, app):
            raise WarpmillError(
                f"{app.file}: stages.{stage.name}.inputs: {name!r} is not among the app's sources "
                "or data, or an earlier stage's outputs"
            )
    commands = [stage.command, *([stage.epochs.resume] if stage.epochs else [])]
    for program in (command.arguments[0] for command in commands):
        if stage.inputs is not None and program.startswith("./") and ".." not in program:
            _add(inputs, Path(program).as_posix(), made, sources, app)
    return inputs


def _add(
    inputs: Inputs, name: str, made: Mapping[str, Stage], sources: Mapping[str, Path], app: App
) -> bool:
    """Whether anything has that name."""
    if output := _holder(name, made):
        if supplied := made[output].supplied.get(output):
            inputs.copied[name] = Path(supplied) / Path(name).relative_to(output)
            return inputs.copied[name].exists()
        inputs.made_by[name] = made[output].name
        return True
    if data := _holder(name, app.data):
        inputs.linked[name] = app.data[data] / Path(name).relative_to(data)
        return inputs.linked[name].exists()
    try:
        globbed = [path.relative_to(app.folder).as_posix() for path in app.folder.glob(name)]
    except (ValueError, OSError):
        globbed = []
    roots = {name, *globbed}
    below = [each for each in (*made, *app.data) if _holder(each, roots)]
    matches = {each: path for each, path in sources.items() if _holder(each, roots)}
    inputs.copied |= {each: path for each, path in matches.items() if not _holder(each, made)}
    return any([*(_add(inputs, each, made, sources, app) for each in below), matches])


def _holder(name: str, names: Mapping[str, object] | set[str]) -> str | None:
    """`name` itself or the nearest folder above it, among `names`."""
    above = (path.as_posix() for path in (Path(name), *Path(name).parents))
    return next((each for each in above if each in names), None)


def content_hash(path: Path, hashes: FileHashes) -> str:
    """Of a file or a folder, wherever it is."""
    files = files_below(path, {path / SNAKEMAKE_MARK})
    return hash_value({file.relative_to(path).as_posix(): hashes.of(file) for file in files})
