"""What the rules of a sweep ask of a study."""

from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import source_hash
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.simulation import SimulationInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import ComparedRun, ComparisonRequest, SweepRequest
from warpmill.study import paths
from warpmill.study.sweeps import load_sweep


@input_functions
class SweepInputs:
    def __init__(self, study: Workflow) -> None:
        self._study = study
        self._simulation = SimulationInputs(study)
        self._sweep = cache(partial(load_sweep, study))

    def summaries(self, _: Wildcards) -> list[str]:
        if not (names := self._study.config.sweeps):
            raise WarpmillError(f"{paths.CONFIG}: it has no sweeps; see docs/gpus.md")
        return [paths.SWEEP_SUMMARY.format(sweep=self._sweep(name).name) for name in names]

    def own_estimates(self, wildcards: Wildcards) -> list[str]:
        gpus = self._sweep(wildcards.sweep).gpus
        stats = [paths.STATS.format(workload=wildcards.workload, gpu=gpu) for gpu in gpus]
        return [*stats, *self._last_rounds(wildcards.sweep, wildcards.workload)]

    def own_estimate(self, wildcards: Wildcards) -> list[str]:
        stats = paths.STATS.format(workload=wildcards.workload, gpu=wildcards.gpu)
        return [stats, *self._simulation.last_round(wildcards)]

    def runs_request(self, wildcards: Wildcards) -> str:
        return self._runs_request(wildcards.sweep, wildcards.workload)

    def summary_request(self, wildcards: Wildcards) -> str:
        sweep = self._sweep(wildcards.sweep)
        request = SweepRequest(
            **asdict(sweep) | {"gpus": list(sweep.gpus.items())},
            runs={name: Path(self._runs_request(sweep.name, name)) for name in sweep.workloads},
            source=source_hash("reporting"),
        )
        folder = Path(paths.SWEEP_SUMMARY.format(sweep=sweep.name)).parent
        return self._study.request(folder, "summary", request)

    def shared_plans(self, wildcards: Wildcards) -> list[str]:
        sweep = self._sweep(wildcards.sweep)
        return [
            paths.SWEEP_PLAN.format(sweep=sweep.name, workload=name) for name in sweep.workloads
        ]

    def shards(self, wildcards: Wildcards) -> list[str]:
        """The records of every workload's simulation on every GPU."""
        sweep, files = self._sweep(wildcards.sweep), []
        for name in sweep.workloads:
            files += self._last_rounds(sweep.name, name)
            # Only `ratio` has rounds, in which one GPU can draw more than another.
            if self._study.workload(name).sampling.method == "ratio":
                files += (
                    paths.SWEEP_SHARD.format(sweep=sweep.name, workload=name, gpu=gpu, shard=shard)
                    for gpu in sweep.gpus
                    for shard in range(self._study.shard_count(gpu))
                )
        return files

    def _last_rounds(self, sweep: str, workload: str) -> list[str]:
        """Named beside the estimates, so that results that the store has lost are made again."""
        study, gpus = self._study, self._sweep(sweep).gpus
        return [path for gpu in gpus for path in study.stage_files(paths.SHARD, workload, gpu)]

    def _runs_request(self, sweep: str, workload: str) -> str:
        runs = {gpu: SimpleNamespace(workload=workload, gpu=gpu) for gpu in self._sweep(sweep).gpus}
        request = ComparisonRequest(
            launches=Path(paths.LAUNCHES.format(workload=workload)),
            plan=Path(paths.PLAN.format(workload=workload)),
            shared=Path(paths.SWEEP_PLAN.format(sweep=sweep, workload=workload)),
            region=dict(self._study.workload(workload).region),
            gpus={
                gpu: ComparedRun(
                    request=Path(self._simulation.simulate_request(run)),
                    traces=Path(self._simulation.traces(run)),
                )
                for gpu, run in runs.items()
            },
        )
        return self._study.request(request.shared.parent, "runs", request)
