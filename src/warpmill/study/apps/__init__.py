"""Apps: apps/<app>/app.yaml, and the files that go with it."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from math import ceil
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.hashes import FileHashes
from warpmill._core.invocations import Invocation, parse_arguments, parse_command
from warpmill.models.app import AppFile, Stage
from warpmill.models.sampling import Sampling
from warpmill.store import Store
from warpmill.study.apps.regions import Region
from warpmill.study.apps.stages import parse_stages
from warpmill.study.paths import APPS
from warpmill.study.yaml_files import read_yaml

APP_FILE = "app.yaml"
RECORDINGS = "recording"
# What a workload with no variant is called where it needs a name.
DEFAULT_VARIANT = "default"
APP_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
RESERVED_NAMES = ("figures", "sweeps")

# Tools, editors and other systems leave these beside sources, and they change nothing that runs.
LITTER_OF_TOOLS = (
    *("__pycache__", ".git", ".ipynb_checkpoints", ".*_cache", ".DS_Store", "*~", ".*.sw?"),
)
LITTER = (
    *LITTER_OF_TOOLS,
    *(".gitignore", ".gitattributes", ".idea", ".vscode", ".vs", "#*#", ".#*", ".~lock.*", "~$*"),
    *("._*", "__MACOSX", ".AppleDouble", ".Spotlight-V100", ".fseventsd", ".Trash*", "Icon\r"),
    *("*Zone.Identifier", "[Tt]humbs.db", "[Dd]esktop.ini", ".directory", ".nfs[0-9a-f]*"),
)


@dataclass(frozen=True)
class Variant:
    arguments: Invocation = field(default_factory=Invocation)
    environment: Mapping[str, str] = field(default_factory=dict)
    region: Region | None = None
    stages: tuple[Stage, ...] = ()


@dataclass(frozen=True)
class App:
    """An app.yaml or a suite's executable, with its commands split and its files found."""

    name: str
    folder: Path
    file: Path  # where it is defined
    command: Invocation | None = None  # None if `traces` or `stages` stands in for it
    build: Invocation | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    variants: Mapping[str, Variant] = field(default_factory=dict)
    source_patterns: tuple[str, ...] | None = ()  # None: every file
    # By the name that the program finds each under.
    data: Mapping[str, Path] = field(default_factory=dict)
    region: Region = field(default_factory=dict)
    block_limit: int | None = None
    sampling: Sampling = field(default_factory=Sampling)
    nsys_options: tuple[str, ...] = ()
    traces: Path | None = None
    profile: Path | None = None
    memory_mb: int | None = None
    stages: tuple[Stage, ...] = ()
    metrics: Mapping[str, str] = field(default_factory=dict)  # patterns, for what `command` prints
    directory: Path | None = None  # where `command` runs on a GPU, if not in a fresh copy

    @property
    def study(self) -> Path:
        return self.folder.parents[1]

    @property
    def file_hashes(self) -> FileHashes:
        return FileHashes(Store(self.study).hashes_folder)

    def sources(self, litter: Sequence[str] = LITTER) -> list[Path]:
        """The files that are copied for a build or a run."""
        skipped = {self.file, self.folder / RECORDINGS, *self.data.values()}
        roots = [self.folder] if self.source_patterns is None else self._matches()
        return sorted({path for root in roots for path in files_below(root, skipped, litter)})

    def files(self, part: str, litter: Sequence[str] = LITTER) -> dict[str, Path]:
        """The "sources" or the "data", by the names that the program finds them under."""
        if part == "sources":
            return {path.relative_to(self.folder).as_posix(): path for path in self.sources(litter)}
        return {
            (name / path.relative_to(root)).as_posix(): path
            for name, root in self.data.items()
            for path in files_below(root, litter=litter)
        }

    def check_data(self) -> None:
        """What is outside the study may be absent, as long as a recording stands in for it."""
        places = [("directory", self.directory), *(("data", each) for each in self.data.values())]
        for key, path in places:
            if path and not path.exists():
                raise WarpmillError(f"{self.file}: {key}: {path} does not exist")

    def _matches(self) -> Iterator[Path]:
        for pattern in self.source_patterns or ():
            if Path(pattern).is_absolute() or ".." in Path(pattern).parts:
                raise WarpmillError(
                    f"{self.file}: sources: {pattern} is outside the app's folder; "
                    "link to it from there, or list it under data"
                )
            matches = list(self.folder.glob(pattern)) if Path(pattern).parts else [self.folder]
            if not matches:
                raise WarpmillError(f"{self.file}: sources: no file matches {pattern!r}")
            yield from matches


def files_below(
    root: Path,
    skipped: Container[Path] = (),
    litter: Sequence[str] = LITTER,
    above: tuple[Path, ...] = (),
) -> Iterator[Path]:
    """`root` if it is a file, else its files. Links are followed, though not round in circles."""
    if root in skipped or any(fnmatch(root.name, pattern) for pattern in litter):
        return
    if root.is_file():
        yield root
    elif root.is_dir() and (real := root.resolve()) not in above:
        for child in sorted(root.iterdir()):
            yield from files_below(child, skipped, litter, (*above, real))


def list_apps(study: Path) -> list[str]:
    return sorted(path.parent.name for path in (study / APPS).glob(f"*/{APP_FILE}"))


def load_app(study: Path, name: str, other_names: Iterable[str] = ()) -> App:
    """`other_names` may be offered in place of a name that is not known."""
    folder = study / APPS / name
    path = folder / APP_FILE
    if not path.is_file():
        if name and folder.is_dir():
            raise WarpmillError(f"{folder} has no {APP_FILE}")
        raise WarpmillError(unknown("app", name, [*list_apps(study), *other_names]))
    check_name(name, folder)
    keys = AppFile.read(read_yaml(path, as_typed=True), path)
    command, build = (
        None if words is None else parse_command(words, f"{path}: {key}")
        for key, words in (("command", keys.command), ("build", keys.build))
    )
    traces, profile = (
        None if place is None else existing(path, key, place)
        for key, place in (("traces", keys.traces), ("profile", keys.profile))
    )
    directory = _place(path, "directory", keys.directory) if keys.directory else None
    if directory and directory.is_file():
        raise WarpmillError(f"{path}: directory: {directory} is not a folder")
    if directory and build:
        raise WarpmillError(f"{path}: build: an app with 'directory' is run as it is found there")
    # Before the variants, which repeat them and would take the blame for their faults.
    stages = () if keys.stages is None else parse_stages(keys.stages, {}, f"{path}: stages")
    return App(
        name=name,
        folder=folder,
        file=path,
        command=command,
        build=build,
        environment=keys.environment,
        variants={each: _variant(keys, each, path) for each in keys.variants},
        source_patterns=keys.sources,
        data=_data(path, keys.data, directory),
        region=keys.region.model_dump(exclude_unset=True),
        block_limit=keys.block_limit,
        sampling=keys.sampling,
        nsys_options=keys.nsys_options,
        traces=traces,
        profile=profile,
        memory_mb=None if keys.memory is None else parse_memory(keys.memory, f"{path}: memory"),
        stages=stages,
        metrics=keys.metrics,
        directory=directory,
    )


def check_name(name: str, folder: Path) -> None:
    if name in RESERVED_NAMES or not re.fullmatch(APP_NAME, name):
        raise WarpmillError(
            f"{folder}: an app's name has letters, digits, '_', '.' and '-', starts with a letter "
            f"or digit, and is not {' or '.join(RESERVED_NAMES)}"
        )


def parse_memory(text: str, place: str) -> int:
    """Megabytes, from a size as Slurm and Torque take it. With no unit it is megabytes."""
    size = re.fullmatch(r"\s*(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(?:i?b)?)?\s*", text.lower())
    if not size or not float(size[1]):
        raise WarpmillError(f"{place}: {text!r} is not a size such as 4G or 900M")
    return ceil(float(size[1]) * 1024.0 ** ("kmgt".index(size[2] or "m") - 1))


def _variant(app: AppFile, name: str, path: Path) -> Variant:
    keys, place = app.variants[name], f"{path}: variants.{name}"
    if name == DEFAULT_VARIANT:
        raise WarpmillError(f"{place}: that name stands for the app without a variant")
    if app.stages and (keys.args or keys.region):
        raise WarpmillError(f"{place}: with stages, a variant has only 'stages' and 'environment'")
    if not app.stages and keys.stages is not None:
        raise WarpmillError(f"{place}.stages: the app has none")
    return Variant(
        parse_arguments(keys.args, place),
        keys.environment,
        keys.region.model_dump(exclude_unset=True) if keys.region else None,
        parse_stages(app.stages, keys.stages or {}, f"{place}.stages") if app.stages else (),
    )


def existing(app_file: Path, key: str, name: str, folder: Path | None = None) -> Path:
    path = (folder or app_file.parent) / Path(name).expanduser()
    if not path.exists():
        raise WarpmillError(f"{app_file}: {key}: {path} does not exist")
    return path


def _place(app_file: Path, key: str, name: str, folder: Path | None = None) -> Path:
    """Only a path that travels with the study must exist already; see `App.check_data`."""
    if name.startswith(("/", "~/")) or (folder and not folder.exists()):
        return (folder or Path()) / Path(name).expanduser()
    return existing(app_file, key, name, folder)


def _data(app_file: Path, entries: Sequence[str], directory: Path | None) -> dict[str, Path]:
    """Data inside the app's folder keeps its place; data elsewhere goes by its last name.

    A `directory` takes the folder's part. The program then finds all its data in place, so the
    names need only differ.
    """
    data: dict[str, Path] = {}
    for entry in entries:
        path = _place(app_file, "data", entry, directory)
        inside = Path(os.path.relpath(path, directory or app_file.parent))
        if directory:
            inside = Path(*("__" if part == ".." else part for part in inside.parts))
        name = Path(os.path.normpath(path)).name if ".." in inside.parts else inside.as_posix()
        if name == "." or any(_overlap(Path(name), Path(other)) for other in data):
            raise WarpmillError(f"{app_file}: data: {entry} would hide another file or folder")
        data[name] = path
    return data


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
