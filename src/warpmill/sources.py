"""Where warpmill's own files are, and hashes of its source."""

import re
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from warpmill.files import hash_files

PACKAGE = Path(__file__).resolve().parent
# The folder that holds the Snakefile, workflow/, config/, profiles/ and apps/: a wheel carries it
# inside the package, and otherwise it is the checkout.
PROJECT = PACKAGE / "_project" if (PACKAGE / "_project").is_dir() else PACKAGE.parents[1]
# For `include:` and `module` in another Snakefile.
SNAKEFILE = str(PROJECT / "Snakefile")

_SOURCE_ENDINGS = {".py", ".cu", ".cuh", ".cpp", ".h", ".jinja"}
# What this part resolves, such as a GPU, reaches the others as data, which their keys hold. It
# imports nearly everything, so following it would let any edit discard every simulation.
_SETTINGS = "study"
# Every job reads these, and `ast` would take it half a second.
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


@cache
def source_hash(*parts: str) -> str:
    """Hash files and folders of the package, such as "timing" or "jit.py", and all they import."""
    return hash_files(PACKAGE, source_files(*parts))


def source_files(*parts: str) -> set[Path]:
    waiting = [path for part in parts for path in _named(PACKAGE / part)]
    found: set[Path] = set()
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            homes = (_home(*each) for each in (_imports(path) if path.suffix == ".py" else ()))
            waiting += (each for each in homes if each and each.parent != PACKAGE / _SETTINGS)
    return found


def _named(place: Path) -> list[Path]:
    below = [path for path in place.rglob("[!.]*") if path.suffix in _SOURCE_ENDINGS]
    if not (below or place.is_file()):
        raise FileNotFoundError(f"{place}: no source of warpmill's is there to be hashed")
    return below or [place]


@cache
def _imports(path: Path) -> list[tuple[str, str]]:
    """Each module, with a name that is taken from it or none. Those in functions count too."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    return [
        (resolve_name(module, package), name) if module else (name, "")
        for module, names in _IMPORT.findall(path.read_text(encoding="utf-8"))
        for name in re.findall(r"([\w.*]+)(?: as \w+)?", re.sub("#.*", "", names))
    ]


@cache
def _home(module: str, name: str) -> Path | None:
    """The file that defines the name. A package may only pass it on, and may do so lazily."""
    if module.partition(".")[0] != PACKAGE.name:
        return None
    place = PACKAGE.parent.joinpath(*module.split("."))
    if not (front := place / "__init__.py").is_file():
        return file if (file := place.with_suffix(".py")).is_file() else None
    if name.isidentifier() and (submodule := _home(f"{module}.{name}", "")):
        return submodule
    passed_on = _imports(front) if name else ()
    return next((_home(*each) for each in passed_on if each[1] == name), front)
