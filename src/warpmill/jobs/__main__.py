import os
import sys
from functools import partial
from importlib import import_module
from inspect import signature
from pathlib import Path

from warpmill._core.exits import plain_errors
from warpmill.study.upkeep.backups import run_or_restore
from warpmill.study.upkeep.checksums import with_checksums


def main(stage: str, *words: str) -> None:
    module, name = stage.split(".")
    function = getattr(import_module(f"warpmill.jobs.{module}"), name)
    texts = dict(word.removeprefix("--").split("=", 1) for word in words)
    parameters = signature(function).parameters
    # An empty value is an optional input that this job does not have.
    values = {
        key: (int if parameters[key].annotation is int else Path)(text)
        for key, text in texts.items()
        if text and key in parameters
    }
    files = [value for value in values.values() if isinstance(value, Path)]
    with plain_errors(Path(texts["log"])), with_checksums(files):
        run_or_restore(name, files, partial(function, **values))


os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
main(*sys.argv[1:])
