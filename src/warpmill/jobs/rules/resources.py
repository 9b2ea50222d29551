"""What each kind of job asks of this machine or of a cluster, as Snakemake's resources."""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from warpmill._core.devices import device_choices
from warpmill._core.errors import WarpmillError
from warpmill._core.exits import plain_errors
from warpmill.jobs.rules import Wildcards
from warpmill.jobs.rules.simulation import SimulationInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.sampling import Plan

# For starting Snakemake and Python on a node, and for what a job does around its main work.
_START_MINUTES = 10
_JOB_MB = 500
# The program's own threads, and the tracer's or the profiler's.
_CORES_WITH_GPU = 4
# A job holds the list of all its workload's traces.
_LAUNCHES_PER_MB = 500
# The built-in model streams a trace, so its memory soon levels off.
_BUILTIN_LEAST_MB = 400
_BUILTIN_INSTRUCTIONS_PER_MB = 100_000
# A share that lacks no more than this of a further core gets it.
_NEARLY_A_CORE = 0.25
# The executor's own rule, which it applies only as it submits a job, after others may have run.
_SLURM_MODEL = re.compile(r"[A-Za-z0-9_.]+")

Amount = Callable[[Wildcards, Any, int], float]  # of a job's wildcards, inputs and cores


class JobResources:
    """Each public method gives the `resources:` or the `threads:` of a rule."""

    def __init__(self, study: Workflow, snakemake: Any) -> None:
        self._study, self._simulation = study, SimulationInputs(study)
        self._site = study.config.cluster
        self._snakemake = snakemake
        # Snakemake heeds a resource only if it has a total. Totals for `gpu` and `mem_mb` would
        # bind a cluster too, and the executor is not known yet, so local jobs have their own two.
        snakemake.register_resource("local_devices", len(device_choices(study.config.devices)))
        if "mem_mb" not in snakemake.global_resources:
            machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            snakemake.register_resource("local_mb", machine >> 20)
        if self._site.gpu_model and not _SLURM_MODEL.fullmatch(self._site.gpu_model):
            snakemake.onstart(self._refuse_gpu_model)

    def on_gpu(self, seconds: float) -> dict[str, Any]:
        """For a job that runs the program, for `seconds` at most."""
        site = self._site

        def memory(_: Wildcards, attempt: int) -> int:
            return 0 if self._snakemake.local_exec else _grown(site.gpu_job_memory_mb, attempt)

        return {
            "gpu": 1,
            "local_devices": lambda _: 1 if self._snakemake.local_exec else None,
            "cpus_per_task": _CORES_WITH_GPU,
            "mem_mb": memory,
            # The job ends itself at its time limit, so more would not help a retry.
            "runtime": min(_START_MINUTES + ceil(seconds / 60), site.max_minutes),
            **_stated(
                slurm_account=site.account,
                slurm_partition=site.gpu_partition,
                gpu_model=site.gpu_model,
            ),
        }

    def on_cpu(self, minutes: float, mem_mb: int) -> dict[str, Any]:
        """For a job whose first attempt should need no more than that."""
        return self._on_cpu(lambda *_: _START_MINUTES + minutes, lambda *_: mem_mb)

    def simulation(self) -> dict[str, Any]:
        """For a shard. Its rule has the inputs `request`, `plan` and `traces`."""

        def minutes(wildcards: Wildcards, files: Any, cores: int) -> float:
            gpu, work = self._study.gpu(wildcards.gpu), _work(files)
            sizes = work.first_round if getattr(wildcards, "round", None) == "1" else work.reserve
            shards = self._study.shard_count(wildcards.gpu)
            if not gpu.kind.is_outside:
                sizes, shards = (*work.first_round, *work.reserve), cores
            seconds = [gpu.kind.seconds_to_allow(size) for size in sizes]
            # The most that a shard gets when each launch goes to the one with the least work.
            busiest = min(sum(seconds), sum(seconds) / shards + max(seconds, default=0))
            return (
                _START_MINUTES + (sum(seconds) if gpu.cache_start == "sequence" else busiest) / 60
            )

        def memory(wildcards: Wildcards, files: Any, cores: int) -> float:
            work, simulator = _work(files), self._simulation.memory_mb(wildcards)
            # An outside simulator may take its whole limit, and must not be ended short of it.
            if not self._study.gpu(wildcards.gpu).kind.is_outside:
                largest = max((*work.first_round, *work.reserve), default=0)
                simulator = min(
                    simulator, _BUILTIN_LEAST_MB + largest // _BUILTIN_INSTRUCTIONS_PER_MB
                )
            return _JOB_MB + cores * simulator + work.launches // _LAUNCHES_PER_MB

        return self._on_cpu(minutes, memory)

    def simulation_cores(self, wildcards: Wildcards, input: Any) -> int:
        """One for each shard of the built-in model, or on one machine its share by work.

        So a long result is not left with one core when the short ones have ended.
        """
        gpu, shards = self._study.gpu(wildcards.gpu), self._study.config.simulation.shards
        if gpu.kind.is_outside or gpu.cache_start == "sequence":
            return 1
        if not self._snakemake.local_exec:
            return shards
        cores: int = self._snakemake.resource_settings.cores or 1
        own, total, seen = _instructions(input) or 1, 0, set()
        for job in self._snakemake.dag.needrun_jobs():
            names = job.wildcards_dict
            if "shard" in names and (result := (names["workload"], names["gpu"])) not in seen:
                seen.add(result)
                total += _instructions(job.input) or own
            if total >= cores * own:
                return 1
        return min(shards, int(cores * own / max(total, own) + _NEARLY_A_CORE))

    def execution(self) -> dict[str, Any]:
        """For a run on GPGPU-Sim, whose length nothing foretells."""
        return self._on_cpu(
            lambda *_: self._site.max_minutes,
            lambda wildcards, *_: _JOB_MB + self._simulation.memory_mb(wildcards),
        )

    def _refuse_gpu_model(self, log: object) -> None:
        """Before the first job, when the executor is known. Others take any name."""
        if self._snakemake.executor_plugin.name == "slurm":
            with plain_errors():
                raise WarpmillError(
                    f"cluster.gpu_model: {self._site.gpu_model!r} has more than the letters, digits"
                    ", _ and . that Snakemake's Slurm executor takes; choose those GPUs by "
                    "cluster.gpu_partition, or by the resource `constraint` as in docs/cluster.md"
                )

    def _on_cpu(self, minutes: Amount, mem_mb: Amount) -> dict[str, Any]:
        def runtime(wildcards: Wildcards, input: Any, attempt: int, threads: int) -> int:
            return min(_grown(minutes(wildcards, input, threads), attempt), self._site.max_minutes)

        def memory(wildcards: Wildcards, input: Any, attempt: int, threads: int) -> int:
            return _grown(mem_mb(wildcards, input, threads), attempt)

        def local_memory(
            wildcards: Wildcards, input: Any, attempt: int, threads: int
        ) -> int | None:
            return (
                memory(wildcards, input, attempt, threads) if self._snakemake.local_exec else None
            )

        site = _stated(slurm_account=self._site.account, slurm_partition=self._site.cpu_partition)
        return {"runtime": runtime, "mem_mb": memory, "local_mb": local_memory, **site}


def _grown(amount: float, attempt: int) -> int:
    return ceil(amount) << (attempt - 1)


def _stated(**resources: str | None) -> dict[str, str]:
    """What the config leaves out, a profile's `default-resources` may then give."""
    return {name: value for name, value in resources.items() if value}


class _Work(NamedTuple):
    """Warp instructions of each distinct trace, and how many launches have one."""

    first_round: tuple[int, ...] = ()
    reserve: tuple[int, ...] = ()
    launches: int = 0


def _instructions(files: Any) -> int:
    """Zero until the traces are there."""
    try:
        work = _work(files)
    except FileNotFoundError:
        return 0
    return sum(work.first_round) + sum(work.reserve)


def _work(files: Any) -> _Work:
    # While an input is missing, Snakemake takes the error to mean "ask again later".
    plan, traces = Path(files.plan), Path(files.traces)
    return _read_work(plan, traces, (plan.stat().st_mtime_ns, traces.stat().st_mtime_ns))


@lru_cache(maxsize=1024)
def _read_work(plan: Path, traces: Path, _version: object) -> _Work:
    try:
        first = set(map(str, Plan.from_json(json.loads(plan.read_bytes())).launches))
        records = json.loads(traces.read_bytes())["launches"]
        sizes = {each["digest"]: each["warp_instructions"] for each in records.values()}
    except (WarpmillError, ValueError, KeyError):
        return _Work()  # the job will say what is wrong with its input
    early = {each["digest"] for launch, each in records.items() if launch in first}
    late = sizes.keys() - early
    return _Work(tuple(sizes[d] for d in early), tuple(sizes[d] for d in late), len(records))
