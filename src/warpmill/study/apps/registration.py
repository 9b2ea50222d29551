"""A command line as an app, which runs where it was typed."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json, read_text, replacing, write_json
from warpmill._core.hashes import hash_value
from warpmill._core.local_modules import called_scripts, local_modules, split_words
from warpmill._core.privacy import (
    Placeholders,
    from_home,
    is_secret,
    shown,
    with_home,
    without_secret_variables,
    without_secrets,
)
from warpmill.models.app import AppFile
from warpmill.study import paths
from warpmill.study.apps import APP_FILE, RESERVED_NAMES, check_name
from warpmill.study.apps.regions import Region
from warpmill.study.yaml_files import read_yaml

_MARK = "# Written by `warpmill run`"
_HEADING = (
    f"{_MARK}. It renews command, directory, environment and data,\n# and keeps other keys.\n"
)
# Beside app.yaml: the arguments that name files of the program's own making.
_OUTPUTS = "outputs.json"
# And the region that `--region` last wrote there, with the one that it replaced.
_REGION = "region.json"
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*")
_LONGEST_NAME = 60


@dataclass(frozen=True)
class CommandLine:
    """As typed in the current folder."""

    arguments: Sequence[str]
    environment: Mapping[str, str]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "CommandLine":
        """Leading words of the form NAME=VALUE set variables, as in a shell."""
        arguments, environment = list(words), {}
        while arguments and (assignment := _ASSIGNMENT.fullmatch(arguments[0])):
            environment[assignment[1]] = assignment[2]
            del arguments[0]
        if not arguments:
            raise WarpmillError("name the program after --, as in: -- python script.py")
        if not shutil.which(arguments[0], path=environment.get("PATH")):
            raise WarpmillError(f"{arguments[0]}: {_why_no_program(arguments[0])}")
        line = cls(arguments, environment)
        if line.script and not _is_file(line.script):
            raise WarpmillError(f"{line.script}: no such file")
        return line

    @property
    def script(self) -> str | None:
        """What a Python interpreter is given to run, in the plain case."""
        program, *others = self.arguments
        is_plain = _PYTHON.fullmatch(Path(program).name) and others and others[0].endswith(".py")
        return others[0] if is_plain else None

    @property
    def module(self) -> str | None:
        """As in `python -m package.train`."""
        program, *others = self.arguments
        has_one = _PYTHON.fullmatch(Path(program).name) and "-m" in others[:-1]
        return others[others.index("-m") + 1] if has_one and not self.script else None

    @property
    def title(self) -> str:
        scripts = (Path(word).stem for word in self.arguments if word.endswith((".py", ".sh")))
        title = next(scripts, self.module or Path(self.arguments[0]).name)
        return re.sub(r"[^A-Za-z0-9_.-]+", "_", title).lstrip("_.-")[:_LONGEST_NAME] or "app"

    @property
    def words(self) -> set[str]:
        """Also those within an argument, as in `sh -c` or a list of files."""
        return split_words(" ".join([*self.arguments, *self.environment.values()]))

    def concealed(self) -> tuple["CommandLine", dict[str, str]]:
        """As it may be written down, and the variables with which that runs the same."""
        hidden = Placeholders()
        inherited = {name: each for name, each in self.environment.items() if is_secret(name, each)}
        settings = (f"{n}={each}" for n, each in self.environment.items() if n not in inherited)
        arguments, assignments = (
            [*map(hidden.for_homes, hidden.for_secrets(each))]
            for each in (self.arguments, settings)
        )
        environment = dict(word.partition("=")[::2] for word in assignments)
        return CommandLine(arguments, environment), inherited | hidden.variables

    def named_paths(self) -> list[str]:
        """Whatever may name a file: each argument, and the value in --key=value."""
        program, *others = self.arguments
        words = [*others, *(word.partition("=")[2] for word in others), *self.environment.values()]
        return [word for word in [program if os.sep in program else "", *words] if word]


def register(
    study: Path,
    line: CommandLine,
    name: str | None,
    data: Sequence[Path],
    region: Region | None = None,
) -> str:
    """Write the command's app.yaml unless it is up to date, and return the app's name."""
    for path in data:
        if not path.exists():
            raise WarpmillError(f"--data: {path} does not exist")
        if study.resolve().is_relative_to(path.resolve()):
            raise WarpmillError(f"--data: {path} holds the study, which changes with every run")
    apps = study / paths.APPS
    public, _ = line.concealed()
    identity = {
        "command": list(public.arguments),
        "directory": _directory(apps),
        "environment": dict(public.environment),
    }
    name = name or _free_name(apps, line.title, identity)
    folder = apps / name
    check_name(name, folder)
    earlier = _registered(folder)
    if earlier is None:
        raise WarpmillError(f"{folder} was not made by `warpmill run`; choose another --name")
    files = _inputs(line, _outputs(folder, line), data)
    if _essence(earlier) == _essence(identity):
        # A colleague may lack data from elsewhere, and the recording still serves.
        elsewhere = (each for each in earlier.get("data", ()) if each.startswith(("/", "~/")))
        files = sorted({*files, *(e for e in elsewhere if not Path(e).expanduser().exists())})
    keys = {**earlier, **identity, "data": files, "sources": earlier.get("sources", [])}
    keys["region"] = _region(folder / _REGION, earlier.get("region", {}), region)
    keys = {key: value for key, value in keys.items() if value or key == "sources"}
    if keys != earlier:
        with replacing(folder / APP_FILE) as draft:
            text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
            draft.write_text(_HEADING + text, encoding="utf-8")
    return name


def _region(note: Path, present: Region, asked: Region | None) -> Region:
    """`--region` holds for one call, on top of any region that the user wrote in app.yaml."""
    noted = read_json(note) if note.exists() else {}
    own = noted["own"] if noted.get("written") == present else present
    region = {**own, **(asked or {})}
    if region == own:
        note.unlink(missing_ok=True)
    else:
        write_json(note, {"own": own, "written": region})
    return region


def note_outputs(folder: Path, line: CommandLine, written: set[Path]) -> None:
    """A file that an argument names and the run has written must not make that run stale."""
    named = (word for word in line.named_paths() if _is_file(word))
    if files := {entry_name(word) for word in named if Path(word).resolve() in written}:
        known = sorted(files | _outputs(folder, line))
        write_json(folder / _OUTPUTS, {"command": _label(line.arguments), "files": known})


def _outputs(folder: Path, line: CommandLine) -> set[str]:
    noted = read_json(folder / _OUTPUTS) if (folder / _OUTPUTS).exists() else {}
    if _label(noted.get("command", ())) != _label(line.arguments):
        return set()
    return {name if name.startswith("~/") else entry_name(name) for name in noted["files"]}


def _label(arguments: Sequence[str]) -> list[str]:
    return shown(without_secrets(arguments))


def _inputs(line: CommandLine, outputs: set[str], data: Sequence[Path]) -> list[str]:
    # A file that a secret names, such as a key, is no part of the workload.
    words = map(with_home, line.concealed()[0].named_paths())
    named = {Path(word) for word in words if _is_file(word) and entry_name(word) not in outputs}
    named |= called_scripts(line.words)
    imported = local_modules([path for path in named if path.suffix == ".py"], line.module)
    places = {Path(os.path.normpath(Path.cwd() / path)) for path in (*named, *imported, *data)}
    # A folder covers what is in it.
    return sorted(entry_name(path) for path in places if places.isdisjoint(path.parents))


def entry_name(name: str | Path) -> str:
    """As `data` lists a path: relative if it is below the current folder, which may then move."""
    here = Path.cwd()
    path = Path(os.path.normpath(here / Path(name)))
    if not path.is_relative_to(here):
        return from_home(path)
    inside = str(path.relative_to(here))
    return f"./{inside}" if inside.startswith("~") else inside


def _directory(apps: Path) -> str:
    """Relative, so that the folder can move with the study in it, unless that spells out a home."""
    here, app = from_home(Path.cwd()), apps.resolve() / "app"
    leads_home = here.startswith("~") and not from_home(app).startswith("~")
    return here if leads_home else os.path.relpath(Path.cwd(), app)


def _free_name(apps: Path, title: str, identity: Mapping[str, Any]) -> str:
    """Other arguments make another app, so that neither takes the other's results."""
    tagged = f"{title}-{hash_value(_essence(identity))[:6]}"
    for folder in [*sorted(apps.glob(f"{title}-{'?' * 6}")), apps / title]:
        if (earlier := _registered(folder)) and _essence(earlier) == _essence(identity):
            return folder.name
    return title if earlier == {} and title not in RESERVED_NAMES else tagged


def _essence(keys: Mapping[str, Any]) -> list[Any]:
    """What makes two commands one app. Their secrets do not, nor whose home they are in."""
    command, environment = keys.get("command", ()), keys.get("environment", {})
    settings = (f"{name}={each}" for name, each in without_secret_variables(environment).items())
    return [_label(command), keys.get("directory"), sorted(shown(settings))]


def _registered(folder: Path) -> dict[str, Any] | None:
    """The keys of an app that `register` wrote, none for a free name, and None for another's."""
    path = folder / APP_FILE
    if not path.exists():
        return None if folder.exists() and any(folder.iterdir()) else {}
    if _MARK not in read_text(path):
        return None
    return AppFile.read(read_yaml(path, as_typed=True), path).model_dump(exclude_unset=True)


def _is_file(word: str) -> bool:
    # Unlike Path.is_file, this takes an argument that is too long for a name.
    return os.path.isfile(word) and not word.startswith(("/dev/", "/proc/"))  # noqa: PTH113


def _why_no_program(word: str) -> str:
    if not _is_file(word):
        return "no such program" + ("; do not quote the whole command" if " " in word else "")
    if word.endswith(".py"):
        return f"not a program; run it as: python {word}"
    return "not executable" if os.sep in word else f"not on PATH; name it as ./{word}"
