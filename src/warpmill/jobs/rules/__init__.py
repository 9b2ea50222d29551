"""What the rules ask of a study, and how they start their jobs."""

import json
import os
import sys
from inspect import isfunction
from typing import Any, Protocol, TypeVar

from warpmill._core.exits import adopt_jobs, plain_errors
from warpmill.models.config import Site
from warpmill.sources import PROJECT
from warpmill.store import Store
from warpmill.store.garbage import join
from warpmill.study.upkeep.backups import back_up_outputs
from warpmill.study.upkeep.repair import withdraw_broken_lists, withdraw_broken_shards

Inputs = TypeVar("Inputs", bound=type)


class Wildcards(Protocol):
    app: str
    workload: str
    gpu: str
    simulator: str
    tracer: str
    round: str
    stage: str
    sweep: str


def input_functions(inputs: Inputs) -> Inputs:
    """Bad input ends the run with one line, in any public method of the class.

    Snakemake would wrap an error in a traceback, or hide it behind an output that exists.
    """
    for name, method in list(vars(inputs).items()):
        if isfunction(method) and (name == "__init__" or not name.startswith("_")):
            setattr(inputs, name, plain_errors()(method))
    return inputs


def job(function: str, **numbers: str) -> str:
    """A rule's `shell:`, for a function of `warpmill.jobs`. Its `params:` are `named_files`.

    No path or setting of the site is in it, because Snakemake reruns a job whose command changed.
    """
    words = [
        "{params[0]:q}",
        "log={log[0]:q}",
        *(f"{name}={each}" for name, each in numbers.items()),
    ]
    return f'"$WARPMILL_PYTHON" "$WARPMILL_JOB" {function} {" ".join(words)}'


def named_files(_: Wildcards, input: Any, output: Any) -> list[str]:
    """A job is given only these. A file with no name is one that it merely waits for."""
    return [
        f"{name}={path}"
        for name, files in (*input.items(), *output.items())
        for path in ([files] if isinstance(files, str) else files)
    ]


def begin_run(site: Site, is_main: bool) -> None:
    """`is_main` is false for the Snakemake that wraps one job on a cluster's node."""
    os.environ["WARPMILL_PYTHON"] = sys.executable
    os.environ["WARPMILL_JOB"] = str(PROJECT / "workflow" / "scripts" / "run_job.py")
    os.environ["WARPMILL_SITE"] = json.dumps(site.model_dump())
    store = Store()
    join(store)
    adopt_jobs()
    if is_main:
        withdraw_broken_lists(store)
        withdraw_broken_shards(store)
        back_up_outputs(store.results_folder)
