"""What the rules for hardware statistics and correlation ask of a study."""

from functools import cached_property
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import source_hash
from warpmill._core.log import logger
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.capture import CaptureInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import CorrelatedFiles, CorrelateRequest, HardwareRequest
from warpmill.study import paths
from warpmill.study.apps.workloads import Workload
from warpmill.study.recordings import matching_manifest

# Each is followed by .csv, .png, .pdf or _launches.csv.
CORRELATION = "results/{workload}/{gpu}/correlation"
OVERALL_CORRELATION = "results/_correlation/{gpu}/correlation"


@input_functions
class HardwareInputs:
    def __init__(self, study: Workflow) -> None:
        self._study, self._snakemake = study, study.snakemake
        self.settings = study.config.hardware
        self.is_measured = study.is_live or self.settings.live
        self._shown: set[str] = set()

    def tables(self, _: Wildcards) -> list[str]:
        if self._snakemake.dryrun:
            for name in self._study.listed_workloads():
                if self._study.workload(name).program:
                    self._show_commands(name)
        return [paths.HARDWARE.format(workload=self._program(name).name) for name in self._listed]

    def measure_request(self, wildcards: Wildcards) -> str:
        workload = self._program(wildcards.workload)
        if self._snakemake.dryrun and self._snakemake.output_settings.printshellcmds:
            self._show_commands(workload.name)
        request = HardwareRequest(settings=self.settings, region=dict(workload.region))
        return self._study.request_of(workload, "hardware", request)

    def plan(self, wildcards: Wildcards) -> list[str]:
        is_sampled = self.settings.launches == "sampled"
        return [paths.PLAN.format(workload=wildcards.workload)] if is_sampled else []

    def recording_request(self, wildcards: Wildcards) -> str:
        self._program(wildcards.workload)
        return CaptureInputs(self._study).recording_request(wildcards)

    def correlations(self, _: Wildcards) -> list[str]:
        if not (gpus := self._study.listed_gpus()):
            raise WarpmillError(f"{paths.CONFIG}: list gpus, or name a target")
        stems = [
            *(CORRELATION.format(workload=name, gpu=gpu) for name in self._listed for gpu in gpus),
            *(OVERALL_CORRELATION.format(gpu=gpu) for gpu in gpus),
        ]
        return [f"{stem}.csv" for stem in stems]

    def correlate_request(self, wildcards: Wildcards) -> str:
        simulated = self._study.gpu(self._like_the_hardware(wildcards.gpu))
        preset = wildcards.gpu.partition("-")[0]
        plain = self._study.gpu(preset, simulator=simulated.simulator, cache_start=None)
        before, own = plain.parameters.model_dump(), simulated.parameters.model_dump()
        request = CorrelateRequest(
            name=wildcards.gpu,
            gpu=simulated,
            changed=[
                *(key for key, to in own.items() if before.get(key) != to),
                *simulated.modules,
            ],
            workloads=self._files(wildcards),
            source=source_hash("reporting/correlation"),
        )
        pattern = CORRELATION if hasattr(wildcards, "workload") else OVERALL_CORRELATION
        stem = pattern.format(workload=getattr(wildcards, "workload", ""), gpu=wildcards.gpu)
        return self._study.request(Path(stem).parent, "correlate", request)

    def compared(self, wildcards: Wildcards) -> list[str]:
        return [str(path) for files in self._files(wildcards).values() for _, path in files]

    def _files(self, wildcards: Wildcards) -> dict[str, CorrelatedFiles]:
        names = [wildcards.workload] if hasattr(wildcards, "workload") else self._listed
        gpu = self._like_the_hardware(wildcards.gpu)
        return {
            self._program(name).name: CorrelatedFiles(
                hardware=Path(paths.HARDWARE.format(workload=name)),
                kernels=Path(paths.KERNELS.format(workload=name, gpu=gpu)),
                launches=Path(paths.LAUNCHES.format(workload=name)),
            )
            for name in names
        }

    def _like_the_hardware(self, name: str) -> str:
        """The GPU with the measurement's cache state, unless its name asks for another."""
        gpu, wanted = self._study.gpu(name), self.settings.cache_state
        is_alike = (gpu.cache_start == "cold") == (wanted == "cold")
        if is_alike or wanted not in gpu.kind.cache_starts:
            return name
        is_free = self._study.gpu(name, cache_start=wanted).cache_start == wanted
        return f"{name}-{wanted.upper()}" if is_free else name

    @cached_property
    def _listed(self) -> list[str]:
        """The config's workloads, less those that nothing can measure while others have tables."""
        if not (names := self._study.listed_workloads()):
            raise WarpmillError(f"{paths.CONFIG}: list workloads, or name a target")
        served = [name for name in names if self._can_have_table(self._study.workload(name))]
        if served and (others := [name for name in names if name not in served]):
            logger.info(
                f"left out, with no recorded hardware.csv or no program to run: {', '.join(others)}"
            )
        return served or names

    def _can_have_table(self, workload: Workload) -> bool:
        if not workload.program or self.is_measured:
            return bool(workload.program)
        return f"{Path(paths.HARDWARE).name}.xz" in matching_manifest(workload).files

    def _program(self, name: str) -> Workload:
        workload = self._study.workload(name)
        if not workload.program:
            has = "stages, which only GPGPU-Sim runs" if workload.stages else "only traces"
            raise WarpmillError(f"{name}: measuring it takes a command to run, and it has {has}")
        return workload

    def _show_commands(self, name: str) -> None:
        # Imported late, as it needs pandas.
        from warpmill.study.hardware.profilers import commands

        if name not in self._shown:
            self._shown.add(name)
            lines = commands(self.settings, self._study.config.tools, self._program(name))
            print(*lines, sep="\n", flush=True)
