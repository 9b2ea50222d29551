"""Which of an app's files differ from those that a recording was made with.

Line ends and byte-order marks do not count, since checkouts and editors change them unasked.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from warpmill._core.hashes import hash_value
from warpmill.study.apps import APP_FILE, LITTER_OF_TOOLS, App, files_below

# The parts of a workload's hash that are made of files.
FILE_PARTS = ("sources", "data")

_MOST_NAMED = 5
_MOST_TRIED = 200


def file_parts(app: App) -> dict[str, str]:
    """For a manifest: a hash of each source, and of each entry of `data` that is here."""
    if app.file.name != APP_FILE:  # a suite's data_dirs hold every other program's data too
        return {}
    hashes = app.file_hashes
    parts = {f"sources/{name}": hashes.of_text(path) for name, path in app.files("sources").items()}
    for key, root in _entries(app):
        files = files_below(root)
        content = {path.relative_to(root).as_posix(): hashes.of_text(path) for path in files}
        parts[key] = hash_value([parts.get(key), content])
    return parts


def changed_files(app: App, part: str, recorded: Mapping[str, str]) -> list[str]:
    """Each difference in words, given a manifest's parts. Data that is not here cannot differ."""
    absent = {key for key, root in _entries(app) if not root.exists()}
    then, now = (
        {key: each for key, each in parts.items() if key.startswith(f"{part}/")}
        for parts in (recorded, file_parts(app))
    )
    if not then:
        return _by_one_hash(app, part, recorded.get(part))
    changes = [
        key.partition("/")[2]
        + (" is new" if key not in then else " was edited" if key in now else " is gone")
        for key in sorted(then.keys() | now.keys())
        if then.get(key) != now.get(key) and not (key in absent and key in then)
    ]
    return _first_few(changes)


def _by_one_hash(app: App, part: str, recorded: str | None) -> list[str]:
    """For a recording with no hash of each file. Its one hash may have taken in junk."""
    if app.file.name != APP_FILE:
        return [f"see {app.file}"]
    hashes = app.file_hashes
    as_text = {name: hashes.of_text(path) for name, path in app.files(part).items()}
    with_junk = {name: hashes.of(path) for name, path in app.files(part, LITTER_OF_TOOLS).items()}
    if recorded in (hash_value(as_text), hash_value(with_junk)):
        return []
    for name in list(as_text)[:_MOST_TRIED]:
        if recorded == hash_value({key: each for key, each in as_text.items() if key != name}):
            return [f"{name} is new"]
    absent = [f"{path} does not exist" for path in app.data.values() if not path.exists()]
    if part == "data" and absent:
        return _first_few(absent)
    return [f"see {', '.join(_first_few([*as_text])) or app.file}"]


def _entries(app: App) -> Iterator[tuple[str, Path]]:
    """Data from elsewhere goes by its last name, since its place is the user's own."""
    for name, root in app.data.items():
        yield f"data/{root.name if name.startswith('__/') else name}", root


def _first_few(texts: list[str]) -> list[str]:
    more = len(texts) - _MOST_NAMED
    return [*texts[:_MOST_NAMED], f"and {more:,} more"] if more > 0 else texts
