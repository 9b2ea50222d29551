"""Time and memory of a run with nothing to do, on finished trees of growing size.

    python benchmarks/workflow_scale.py [WORKLOADSxGPUS ...]

The settings are the defaults. One workload really runs on one GPU. Its files and Snakemake's
metadata are then copied under the other names, which spares hours of simulating.
The exit status is 1 if a target is missed.
"""

import os
import shutil
import subprocess
import sys
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import SimpleNamespace
from typing import NamedTuple

import click

from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.simulation import SimulationInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.sources import PROJECT

APP = "heat"
USUAL_RESULTS = 20 * 20
USUAL_SECONDS = 30
# How much more a result may cost in a larger tree before that counts as faster growth.
NOISE = 1.15
# Snakemake, less the tenth of a second that --touch sleeps for each job.
SNAKEMAKE = """
from snakemake.cli import main
from snakemake.executors.touch import Executor
Executor.SLEEPING_TIME = 0
main()
"""


class Cost(NamedTuple):
    results: int
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str


def snakemake(study: Path, results: int, *arguments: str) -> Cost:
    command = [sys.executable, "-c", SNAKEMAKE, "--snakefile", PROJECT / "Snakefile", *arguments]
    with TemporaryFile("w+") as log:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=study, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.monotonic() - start
        log.seek(0)
        output = log.read()
    if status:
        raise click.ClickException(output[-3000:])
    return Cost(results, wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)


def finish(study: Path, workloads: int, gpus: int) -> None:
    apps, names = [f"app{i}" for i in range(workloads)], [f"GPU{i}" for i in range(gpus)]
    (study / "config/gpus").mkdir(parents=True)
    (study / "config/config.yaml").write_text(f"workloads: {apps}\ngpus: {names}\n")
    for name in names:
        (study / f"config/gpus/{name}.yaml").write_text("kind: preset\nbase: SM90_H100\n")
    for app in apps:
        shutil.copytree(PROJECT / "apps" / APP, study / "apps" / app)
    first = study / "results" / apps[0]
    snakemake(study, 1, f"results/{apps[0]}/{names[0]}/stats.csv")
    for name in names[1:]:
        shutil.copytree(first / names[0], first / name)
    only_first = ["--config", f"workloads={apps[:1]}"]
    snakemake(study, gpus, "--touch", "--forceall", "--cores=200", *only_first)
    with chdir(study):
        clone(apps[0], apps[1:])


def clone(original: str, copies: list[str]) -> None:
    """Copy a workload's results, and what Snakemake remembers of how they were made."""
    workflow, metadata = Workflow({}), Path(".snakemake/metadata")
    capture, simulation = CaptureInputs(workflow), SimulationInputs(workflow)
    folder = f"results/{original}/"
    records = {
        urlsafe_b64decode(file.name).decode(): file.read_text() for file in metadata.iterdir()
    }

    def named_requests(workload: str) -> list[str]:
        wildcards = SimpleNamespace(workload=workload)
        return [capture.recording_request(wildcards), simulation.estimate_request(wildcards)]

    for copy in copies:
        shutil.copytree(folder, f"results/{copy}")
        renames = dict(zip(named_requests(original), named_requests(copy), strict=True))
        for old, new in renames.items():
            shutil.copystat(old, new)
            Path(new).with_name(Path(old).name).unlink()
        renames[folder] = f"results/{copy}/"
        for output, record in records.items():
            if output.startswith(folder):
                for old, new in renames.items():
                    output, record = output.replace(old, new), record.replace(old, new)
                (metadata / urlsafe_b64encode(output.encode()).decode()).write_text(record)


def measure(size: str) -> Cost:
    workloads, gpus = map(int, size.split("x"))
    with TemporaryDirectory() as study:
        finish(Path(study), workloads, gpus)
        cost = snakemake(Path(study), workloads * gpus)
    # Without its metadata, Snakemake would have less to check.
    if "Nothing to be done" not in cost.output or "metadata" in cost.output:
        raise click.ClickException(
            f"{size}: the tree does not count as finished:\n{cost.output[:3000]}"
        )
    click.echo(
        f"{size:>7}: {cost.wall_s:6.1f} s, {cost.cpu_s:6.1f} CPU s, {cost.peak_mb:5.0f} MB; "
        f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )
    return cost


@click.command(help=__doc__)
@click.argument("sizes", nargs=-1)
def main(sizes: tuple[str, ...]) -> None:
    costs = [measure(size) for size in sizes or ("20x20", "200x20")]
    misses = [
        f"{cost.results} results took over {USUAL_SECONDS} s"
        for cost in costs
        if cost.results <= USUAL_RESULTS and cost.wall_s > USUAL_SECONDS
    ]
    for small, large in pairwise(costs):
        work = large.results / small.results
        cpu, memory = large.cpu_s / small.cpu_s, large.peak_mb / small.peak_mb
        click.echo(f"{work:g} times the work: {cpu:.1f} times the CPU, {memory:.1f} the memory")
        if max(cpu, memory) > work * NOISE:
            misses.append(f"from {small.results} to {large.results} results, cost outgrew the work")
    if misses:
        raise click.ClickException("; ".join(misses))


if __name__ == "__main__":
    main()
