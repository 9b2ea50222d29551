"""What the rules that simulate a sample, and estimate from it, ask of a study."""

from warpmill._core.errors import WarpmillError
from warpmill._core.hashes import source_hash
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import EstimateRequest, SimulateRequest, SimulatorRequest
from warpmill.study import paths

# The most that the built-in model takes.
_BUILTIN_MB = 1000


@input_functions
class SimulationInputs:
    def __init__(self, study: Workflow) -> None:
        self._study = study
        self._known: dict[tuple[str, str], str] = {}

    def traces(self, wildcards: Wildcards) -> str:
        return self._study.stage_files(paths.TRACES, wildcards.workload, wildcards.gpu)[0]

    def simulator_request(self, wildcards: Wildcards) -> str:
        identity = self._study.simulator(wildcards.simulator).identity()
        request = SimulatorRequest(identity=dict(identity))
        return self._study.request(paths.TOOLS, wildcards.simulator, request)

    def prepared_simulator(self, wildcards: Wildcards) -> str:
        return paths.SIMULATOR.format(simulator=self._study.gpu(wildcards.gpu).simulator)

    def simulate_request(self, wildcards: Wildcards) -> str:
        # Every shard of every round asks.
        if (run := (wildcards.workload, wildcards.gpu)) not in self._known:
            workload, kind = self._study.traced(wildcards), f"simulate-{wildcards.gpu}"
            self._known[run] = self._study.request_of(workload, kind, self._settings(wildcards))
        return self._known[run]

    def memory_mb(self, wildcards: Wildcards) -> int:
        """What one simulation may take, in MB."""
        if not self._study.gpu(wildcards.gpu).kind.is_outside:
            return _BUILTIN_MB
        stated = self._study.workload(wildcards.workload).app.memory_mb
        return stated or self._study.config.simulation.memory_mb

    def estimate_request(self, wildcards: Wildcards) -> str:
        workload = self._study.traced(wildcards)
        request = EstimateRequest(
            name=workload.name,
            hash=workload.hash,
            parts=workload.parts,
            command=workload.shown_command,
            region=dict(workload.region),
            block_limit=workload.block_limit,
            source=source_hash("reporting"),
        )
        return self._study.request_of(workload, "estimate", request)

    def shard_inputs(self, wildcards: Wildcards) -> dict[str, str | list[str]]:
        """In one function, since most jobs are shards and Snakemake pays dearly for each call."""
        workload, gpu, number = wildcards.workload, wildcards.gpu, int(wildcards.round)
        return {
            "request": self.simulate_request(wildcards),
            # Not ancient(): Snakemake would then overlook this job whenever that one reruns.
            "simulator": self.prepared_simulator(wildcards),
            "traces": self.traces(wildcards),
            "previous_round": self._study.shards(workload, gpu, number - 1),
        }

    def last_round(self, wildcards: Wildcards) -> list[str]:
        return self._study.stage_files(paths.SHARD, wildcards.workload, wildcards.gpu)

    def _settings(self, wildcards: Wildcards) -> SimulateRequest:
        workload, gpu = self._study.traced(wildcards), self._study.gpu(wildcards.gpu)
        is_sampled = workload.app.profile or not workload.app.traces
        if gpu.cache_start == "sequence" and is_sampled and workload.sampling.method != "all":
            raise WarpmillError(
                f"{gpu.name} runs launches in sequence, which needs every launch of "
                f"{workload.name}: set sampling: {{method: all}}"
            )
        config, is_outside = self._study.config, gpu.kind.is_outside
        limits = {"seconds": config.time_limits.simulate, "memory_mb": self.memory_mb(wildcards)}
        return SimulateRequest(
            gpu=gpu,
            simulator=dict(self._study.simulator(gpu.simulator).identity()),
            limits=limits if is_outside else {},
            statistics=config.statistics if is_outside else {},
            allow_partial=config.allow_partial,
            shards=self._study.shard_count(wildcards.gpu),
        )
