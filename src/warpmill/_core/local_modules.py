"""The user's own files that a script imports, calls or names, found without running it."""

import ast
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template

# No source that a person wrote is larger, and parsing one takes a hundred times its size.
_MOST_BYTES = 4 << 20
_WORD = re.compile(r"[\w.~/${}+@-]+")
_FOLDER_UNKNOWN = re.compile(r"^(.*[$}][^/]*)?/+")


def local_modules(
    scripts: Sequence[Path], module: str | None = None, searched: Sequence[Path] = ()
) -> set[Path]:
    """Those beside the scripts, in the current folder or in `searched`, imported directly or not.

    `module` is one that is run by `python -m`.
    """
    roots = [*(script.resolve().parent for script in scripts), Path.cwd(), *searched]
    starts = {script.resolve() for script in scripts}
    run = set(module_files(f"{module}.__main__", [Path.cwd(), *searched]) if module else ())
    imported = (file for _, files in walk_imports(starts | run, roots) for file in files)
    return {*run, *imported} - starts


def walk_imports(
    scripts: Iterable[Path], roots: Sequence[Path]
) -> Iterator[tuple[str, list[Path]]]:
    """Each name that is imported, directly or not, and its files. A library has none in `roots`."""
    waiting = list(scripts)
    seen = set(waiting)
    while waiting:
        for name, places in _imported_by(waiting.pop(), roots):
            files = list(module_files(name, places))
            yield name, files
            waiting += set(files) - seen
            seen.update(files)


def called_scripts(words: Iterable[str]) -> set[Path]:
    """Those below the current folder that `words` name, directly or through shell scripts."""
    here = Path.cwd()
    waiting, found = list(places_named(words, [here], {})), set()
    while waiting:
        path = waiting.pop()
        if path not in found and path.is_relative_to(here) and path.is_file():
            if is_shell_script(path):
                found.add(path)
                waiting += places_named(words_of(path), [here, path.parent], {})
            elif path.suffix == ".py":
                found.add(path)
    return found


def is_shell_script(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as stream:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*sh\b", stream.readline(200)))
    return False


def split_words(text: str) -> set[str]:
    """Whatever may be a path or a variable's name, in any language."""
    return {*_WORD.findall(text), *re.findall(r"\w+", text)}


def words_of(path: Path) -> set[str]:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < _MOST_BYTES:
            return split_words(os.fsdecode(path.read_bytes()))
    return set()


def places_named(
    words: Iterable[str], folders: Sequence[Path], environment: Mapping[str, str]
) -> set[Path]:
    """Those that exist. In `$DIR/train.py`, one of `folders` may be what is not known."""
    expanded = {os.path.expanduser(Template(each).safe_substitute(environment)) for each in words}  # noqa: PTH111
    names = {*expanded, *(_FOLDER_UNKNOWN.sub("", name) for name in expanded)} - {""}
    places = {os.path.normpath(folder / name) for folder in folders for name in names}
    # Unlike Path.exists, this says no to a word that cannot be a name.
    return {Path(place) for place in places if os.path.exists(place)}  # noqa: PTH110


def _imported_by(path: Path, roots: Sequence[Path]) -> Iterator[tuple[str, Sequence[Path]]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes() if path.stat().st_size < _MOST_BYTES else "")
    except (SyntaxError, ValueError, RecursionError):
        return  # it may be for a newer Python, and if not, running it will say more
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name, roots
        elif isinstance(node, ast.ImportFrom):
            places = path.parents[node.level - 1 : node.level] if node.level else roots
            for alias in node.names:
                yield f"{node.module or ''}.{alias.name}", places


def module_files(name: str, roots: Sequence[Path]) -> Iterator[Path]:
    """Importing a.b runs a's files too."""
    for place in roots:
        for part in filter(str.isidentifier, name.split(".")):
            place /= part
            yield from filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py")))
