"""A workload: an app with one variant's arguments, and the hash that says what it would do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.hashes import hash_value
from warpmill._core.invocations import Invocation
from warpmill._core.privacy import shown, with_home, without_secret_variables, without_secrets
from warpmill.models.app import Stage
from warpmill.models.config import Config
from warpmill.models.requests import Program
from warpmill.models.sampling import Sampling
from warpmill.study.apps import DEFAULT_VARIANT, LITTER, RECORDINGS, App, Variant
from warpmill.study.apps.changed_files import FILE_PARTS, file_parts
from warpmill.study.apps.regions import Region
from warpmill.study.apps.watched_files import watched_files_part
from warpmill.study.config import overlay_sampling


@dataclass(frozen=True)
class Workload:
    name: str
    app: App
    program: Program | None  # None for an app of existing traces, or of stages
    region: Region
    block_limit: int
    sampling: Sampling
    stages: tuple[Stage, ...] = ()  # each with the app's and the variant's environment
    # In place of the program's parts: the same, less secrets and what is true only on this machine.
    public_parts: Mapping[str, str] = field(default_factory=dict)

    @property
    def parts(self) -> dict[str, str]:
        """The hashes behind `hash`, kept apart so that a mismatch can be explained."""
        own = {"region": hash_value(self.region), "block limit": hash_value(self.block_limit)}
        return {**(self.public_parts or (self.program.parts if self.program else {})), **own}

    @property
    def hash(self) -> str:
        return hash_value(self.parts)

    @property
    def recorded_parts(self) -> dict[str, str]:
        """What a recording keeps, so that it can name the file that has changed."""
        return {**self.parts, **file_parts(self.app)}

    @property
    def shown_command(self) -> list[str] | None:
        """For reports, which people share."""
        return shown(self.program.invocation.arguments) if self.program else None

    @property
    def recording(self) -> Path:
        return self.app.folder / RECORDINGS / (self.name.partition("@")[2] or DEFAULT_VARIANT)


def build_parts(app: App, litter: Sequence[str] = LITTER) -> dict[str, str]:
    """Hashes of what all the app's variants share."""
    hashes = app.file_hashes
    files = {
        part: hash_value({name: hashes.of(path) for name, path in app.files(part, litter).items()})
        for part in FILE_PARTS
    }
    build = [stated(app.build), app.environment] if app.build else None
    return {"build": hash_value(build), **files}


def make_workload(name: str, app: App, shared: Mapping[str, str], config: Config) -> Workload:
    """`shared` is the app's `build_parts`."""
    _, has_variant, variant_name = name.partition("@")
    if has_variant and variant_name not in app.variants:
        raise WarpmillError(f"{app.file}: {unknown('variant', variant_name, app.variants)}")
    variant = app.variants.get(variant_name, Variant())
    program, public = None, {}
    if app.command:
        invocation = app.command.followed_by(variant.arguments)
        environment = {**app.environment, **variant.environment}
        program = _program(app, invocation, environment, shared)
        public = {**shared, **_public_parts(app, invocation, environment)}
    stages = tuple(
        replace(each, environment={**app.environment, **each.environment, **variant.environment})
        for each in variant.stages or app.stages
    )
    workload = app_workload(name, app, program, config, variant.region)
    if config.has_tracer or not workload.recording.exists():
        app.check_data()
    return replace(workload, stages=stages, public_parts=public)


def _program(
    app: App, invocation: Invocation, variables: Mapping[str, str], shared: Mapping[str, str]
) -> Program:
    invocation = replace(invocation, arguments=tuple(map(with_home, invocation.arguments)))
    environment = {name: with_home(value) for name, value in variables.items()}
    parts = {**_own_parts(invocation, environment), **shared, **watched_files_part(app)}
    return Program(
        invocation=invocation, environment=environment, parts=parts, nsys_options=app.nsys_options
    )


def _public_parts(app: App, command: Invocation, environment: Mapping[str, str]) -> dict[str, str]:
    """A colleague has other secrets or none, and a weak one could be guessed from its hash."""

    def public(invocation: Invocation) -> Invocation:
        return replace(invocation, arguments=tuple(without_secrets(invocation.arguments)))

    build = app.build and [stated(public(app.build)), without_secret_variables(app.environment)]
    own = _own_parts(public(command), without_secret_variables(environment))
    if app.nsys_options:
        own["nsys options"] = hash_value(without_secrets(app.nsys_options))
    return {**own, "build": hash_value(build)}


def _own_parts(invocation: Invocation, environment: Mapping[str, str]) -> dict[str, str]:
    return {"command": hash_value(stated(invocation)), "environment": hash_value(environment)}


def app_workload(
    name: str, app: App, program: Program | None, config: Config, region: Region | None = None
) -> Workload:
    return Workload(
        name=name,
        app=app,
        program=program,
        region=app.region if region is None else region,
        block_limit=app.block_limit or config.tracing.block_limit,
        sampling=overlay_sampling(config.sampling, app.sampling, app.file),
    )


def stated(invocation: Invocation) -> dict[str, Any]:
    """Only the fields in use, so that a field added later leaves old hashes as they are."""
    return {key: value for key, value in asdict(invocation).items() if value}
