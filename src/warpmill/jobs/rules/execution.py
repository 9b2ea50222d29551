"""What the rules of execution-driven runs ask of a study."""

from functools import cached_property
from pathlib import Path

from warpmill._core.errors import WarpmillError, unknown
from warpmill._core.hashes import source_hash
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.app import HOST, Stage
from warpmill.models.requests import ExecutionRequest, Request, StageRequest, StageTablesRequest
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.study import paths
from warpmill.study.apps.stage_inputs import content_hash, inputs_of, stages_of

_READERS = ("study/execution.py",)
_WRITERS = ("reporting/execution.py", "reporting/execution.html.jinja")


@input_functions
class ExecutionInputs:
    def __init__(self, study: Workflow) -> None:
        self._study = study

    def stage_request(self, wildcards: Wildcards) -> str:
        config, hashes = self._study.config, self._study.file_hashes
        workload, stage = self._study.workload(wildcards.workload), self._stage(wildcards)
        inputs = inputs_of(stage, self._stages(wildcards), workload.app)
        copied, linked = (
            {name: (path, content_hash(path, hashes)) for name, path in each.items()}
            for each in (inputs.copied, inputs.linked if workload.stages else {})
        )
        program = Path(stage.command.arguments[0])
        outside = {
            "program": hashes.of(program) if program.is_absolute() and program.is_file() else ""
        }
        if workload.program:
            # A suite's data_dirs hold every other program's data too, and so are never hashed.
            linked = {name: (path, "") for name, path in inputs.linked.items()}
            parts = workload.program.parts
            outside |= {"data": parts["data"]} if stage.mode == HOST else parts
        place = {"workload": workload.name, "gpu": wildcards.gpu}
        request = StageRequest(
            workload=workload.name,
            stage=stage,
            copied=copied,
            linked=linked,
            made={
                name: Path(paths.STAGE_FILES.format(**place, stage=maker))
                for name, maker in inputs.made_by.items()
            },
            outside=outside,
            cuda=self._identity["cuda"],
            memory_mb=config.simulation.memory_mb,
            source=source_hash(*_READERS),
        )
        if stage.mode != HOST:
            simulated = {
                "gpu": self._study.gpu(wildcards.gpu),
                "simulator": self._identity,
                "statistics": config.statistics,
                "allow_partial": config.allow_partial,
                "memory_mb": workload.app.memory_mb or request.memory_mb,
            }
            request = request.model_copy(update=simulated)
        return self._request(wildcards, stage.name, request)

    def earlier_files(self, wildcards: Wildcards) -> list[str]:
        app = self._study.workload(wildcards.workload).app
        makers = inputs_of(self._stage(wildcards), self._stages(wildcards), app).made_by.values()
        return self._paths(paths.STAGE_FILES, wildcards, sorted(set(makers)))

    def report_request(self, wildcards: Wildcards) -> str:
        stages = self._stages(wildcards)
        hashes = self._study.file_hashes
        request = ExecutionRequest(
            workload=wildcards.workload,
            gpu=self._study.gpu(wildcards.gpu),
            simulator=self._identity,
            records=list(map(Path, self.records(wildcards))),
            supplied={
                stage.name: {n: content_hash(Path(p), hashes) for n, p in stage.supplied.items()}
                for stage in stages
                if stage.supplied
            },
            source=source_hash(*_WRITERS),
        )
        return self._request(wildcards, "_all", request)

    def tables_request(self, wildcards: Wildcards) -> str:
        if self._stage(wildcards).mode == HOST:
            raise WarpmillError(f"stage {wildcards.stage} runs on the host, and has no statistics")
        request = StageTablesRequest(
            workload=wildcards.workload,
            gpu=self._study.gpu(wildcards.gpu),
            source=source_hash(*_WRITERS),
        )
        return self._request(wildcards, "_tables", request)

    def records(self, wildcards: Wildcards) -> list[str]:
        names = [stage.name for stage in self._stages(wildcards) if not stage.supplied]
        return self._paths(paths.STAGE_RECORD, wildcards, names)

    def stage_results(self, wildcards: Wildcards) -> list[str]:
        stages = [stage for stage in self._stages(wildcards) if not stage.supplied]
        simulated = [stage.name for stage in stages if stage.mode != HOST]
        files = self._paths(paths.STAGE_FILES, wildcards, [stage.name for stage in stages])
        return [*files, *self._paths(paths.STAGE_STATS, wildcards, simulated)]

    @cached_property
    def _identity(self) -> dict[str, str]:
        return set_up(self._study.config.tools).identity(self._study.file_hashes)

    def _stages(self, wildcards: Wildcards) -> tuple[Stage, ...]:
        workload = self._study.workload(wildcards.workload)
        if not self._study.gpu(wildcards.gpu).is_executed:
            raise WarpmillError(f"only GPGPU-Sim runs stages; ask for {wildcards.gpu}-GPGPUSIM")
        return stages_of(workload)

    def _stage(self, wildcards: Wildcards) -> Stage:
        stages = {stage.name: stage for stage in self._stages(wildcards)}
        if wildcards.stage not in stages:
            cause = unknown("stage", wildcards.stage, stages)
            raise WarpmillError(f"{wildcards.workload}: {cause}")
        if stages[wildcards.stage].supplied:
            raise WarpmillError(
                f"{wildcards.workload}: stage {wildcards.stage} does not run, "
                "since its outputs are supplied"
            )
        return stages[wildcards.stage]

    def _request(self, wildcards: Wildcards, kind: str, request: Request) -> str:
        folder = Path(paths.STATS.format(workload=wildcards.workload, gpu=wildcards.gpu)).parent
        return self._study.request(folder, kind, request)

    @staticmethod
    def _paths(pattern: str, wildcards: Wildcards, stages: list[str]) -> list[str]:
        place = {"workload": wildcards.workload, "gpu": wildcards.gpu}
        return [pattern.format(**place, stage=stage) for stage in stages]
