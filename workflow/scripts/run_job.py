"""Start a job, as every rule does: run_job.py MODULE.FUNCTION NAME=VALUE ...

The function is one of `warpmill.jobs`, and each value becomes the type of its parameter.
"""

import json
import os
import pkgutil
import sys
from collections import defaultdict
from inspect import get_annotations
from pathlib import Path
from typing import Any

from warpmill._core.exits import plain_errors, start_lean
from warpmill.models.config import Site
from warpmill.models.requests import Request
from warpmill.study.upkeep.backups import run_or_restore
from warpmill.study.upkeep.repair import with_checksums


def argument(kind: Any, texts: list[str]) -> Any:
    if kind is Site:
        return Site.model_validate(json.loads(os.environ["WARPMILL_SITE"]))
    if kind is int:
        return int(texts[0])
    paths = list(map(Path, texts))
    if kind == list[Path]:
        return paths
    if isinstance(kind, type) and issubclass(kind, Request):
        return kind.load(paths[0])
    return paths[0] if paths else None


def main(job: str, *words: str) -> None:
    function = pkgutil.resolve_name(f"warpmill.jobs.{job}")
    kinds = {name: kind for name, kind in get_annotations(function).items() if name != "return"}
    given = defaultdict(list)
    for name, text in (word.split("=", 1) for word in words):
        given[name].append(text)
    files = [Path(text) for name in given if kinds.get(name) is not int for text in given[name]]

    def run() -> None:
        function(**{name: argument(kind, given[name]) for name, kind in kinds.items()})

    with plain_errors(Path(given["log"][0])), with_checksums(files):
        run_or_restore(function.__name__, files, run)


start_lean()
main(*sys.argv[1:])
