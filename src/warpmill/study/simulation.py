"""A workload's sample, round by round, and its results in the store: on one GPU, or on several."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.hashes import hash_value
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import with_time
from warpmill.models.results import LaunchResult
from warpmill.sampling import ROUNDS, Plan
from warpmill.simulators import get_simulator
from warpmill.simulators.builtin import Builtin
from warpmill.simulators.interface import HasOwnTracer, TraceFile
from warpmill.store import Store, TraceRecord
from warpmill.study.upkeep.repair import discard_damaged_build, sound_trace

if TYPE_CHECKING:
    from warpmill.traces import Trace


# These may be the machine's doing, so they stand only while the limits stay as they were.
_UNDER_LIMITS = ("crashed", "timeout", "out_of_memory")


def result_keys(
    gpu: Gpu, identity: Mapping[str, str], traces: Mapping[int, TraceRecord]
) -> dict[int, str]:
    """By launch, given each one's trace."""
    setting = hash_value([gpu.setting, identity])
    digests = {launch: trace["digest"] for launch, trace in traces.items()}
    if gpu.cache_start == "history":
        digests = {i: digests[i] + trace.get("history", "") for i, trace in traces.items()}
    if gpu.cache_start != "sequence":
        keys = {digest: hash_value([digest, setting]) for digest in set(digests.values())}
        return {launch: keys[digest] for launch, digest in digests.items()}
    # A result depends on the launches before it and, where streams overlap, after it.
    launches = sorted(digests)
    whole = hash_value([setting, [digests[launch] for launch in launches]])
    return {launch: hash_value([whole, place]) for place, launch in enumerate(launches)}


def keys_under_limits(key: str, limits: Mapping[str, float]) -> tuple[str, str]:
    """The key of a lasting result, and that of one which other limits might change."""
    return key, hash_value([key, limits])


class Simulation:
    def __init__(
        self, request: Path, plan: Path, traces: Path, site: Config, gpu: Gpu | None = None
    ) -> None:
        wanted, listed = read_json(request), read_json(traces)
        self.gpu = gpu or Gpu.from_json(wanted["gpu"])
        # The same launches, in the same simulator, on another GPU.
        self.on = partial(Simulation, request, plan, traces, site)
        self._limits = wanted["limits"]
        if self._limits:
            memory = replace(site.simulation, memory_mb=self._limits["memory_mb"])
            site = replace(site, simulation=memory)
        self.simulator = get_simulator(self.gpu.simulator, site, wanted["simulator"])
        self.identity = self.simulator.identity()
        self.in_sequence = self.gpu.cache_start == "sequence"
        self.allow_partial: bool = wanted["allow_partial"]
        self.shards: int = wanted["shards"]
        self.store = Store()
        self.folder = traces.parent  # the workload's
        self._listing = traces
        self.traces: dict[int, TraceRecord] = {int(i): t for i, t in listed["launches"].items()}
        self._are_external = any("ending" in trace for trace in self.traces.values())
        self.untraced: dict[int, str] = {int(i): why for i, why in listed["missing"].items()}
        self.first_plan = Plan.from_json(read_json(plan), plan).without(self.untraced)
        self.result = cache(self._result)
        self._check_build_once = cache(self._check_build)

    def key(self, launch: int) -> str:
        return self._keys[launch]

    def plan_of_round(self, number: int) -> Plan:
        """Every job works this out from the store, so all agree without talking to each other."""
        plan = self.first_plan
        for _ in range(0 if self.in_sequence else number - 1):
            failed = self.failed(plan.launches)
            # The estimate will refuse anyway, so further rounds would be wasted.
            if failed and not (self.allow_partial and len(failed) < len(plan.launches)):
                break
            plan = plan.without(failed)
            plan = plan.refine(*self.counter(plan, "cycles"))
        return plan

    def final_plan(self) -> Plan:
        return self.plan_of_round(ROUNDS)

    def stopped(self, launches: Iterable[int]) -> list[int]:
        """Those that a limit on the whole run cut short, or kept from running."""
        return [i for i in launches if self.in_sequence and self.result(i).status == "limit"]

    def cut(self, launches: Iterable[int]) -> list[int]:
        return [i for i in launches if self.result(i).status == "cut"]

    def failed(self, launches: Iterable[int]) -> list[int]:
        return [i for i in launches if not (self.result(i).counters or self.stopped([i]))]

    def counter(self, plan: Plan, name: str) -> tuple[dict[int, float], float]:
        """A counter's sampled values, and the part of its total that needs no sampling."""
        cycles = self.simulator.launch_cycles(self.gpu)
        ns = cycles * 1000 / self.gpu.parameters.clock_mhz
        fixed = {"cycles": cycles, "launch_cycles": cycles, "time": ns}.get(name, 0)
        # Accel-Sim leaves some counters out while they are zero.
        values = {i: self.result(i).counters.get(name, 0) - fixed for i in plan.launches}
        return values, fixed * plan.total_launches

    def stored(self, launch: int) -> LaunchResult | None:
        lasting, limited = keys_under_limits(self.key(launch), self._limits)
        return self.store.result(lasting) or self.store.result(limited)

    def is_settled(self, launch: int) -> bool:
        """False if it has no result yet, or met an accident that the target cannot do without."""
        result = self.stored(launch)
        if result is None:
            return False
        # Where there is no limit to pass, memory ran out on the machine.
        retryable = result.retryable or (result.status == "out_of_memory" and not self._limits)
        return self.allow_partial or not retryable

    def simulate(self, launch: int) -> LaunchResult:
        self._check_build_once()
        if self._are_external:
            (result,) = self._simulate_files([launch])
        elif self.gpu.cache_start == "history":
            assert isinstance(self.simulator, Builtin)
            history = self.store.history(self.traces[launch].get("history"))
            with self._open(launch) as trace:
                result = self.simulator.simulate_after(history, trace, self.gpu)
        else:
            with self._open(launch) as trace:
                result = self.simulator.simulate(trace, self.gpu)
        self._keep(launch, result, result.status in _UNDER_LIMITS)
        return result

    def simulate_sequence(self) -> Iterator[tuple[int, LaunchResult]]:
        self._check_build_once()
        launches = self.first_plan.launches

        def traces() -> Iterator["Trace"]:
            for launch in launches:
                with self._open(launch) as trace:
                    yield trace

        if self._are_external:
            results = self._simulate_files(launches)
        else:
            results = self.simulator.simulate_sequence(traces(), self.gpu)
        after_failure = False
        for launch, result in zip(launches, results, strict=True):
            # Later launches would have met other caches, had this one run to its end.
            after_failure |= result.status in _UNDER_LIMITS
            self._keep(launch, result, after_failure)
            yield launch, result

    @cached_property
    def _keys(self) -> dict[int, str]:
        plan = self.first_plan
        if self.in_sequence and len(plan.launches) + len(self.untraced) < plan.total_launches:
            raise WarpmillError(f"{self.gpu.name} runs in sequence, and needs every launch traced")
        launches = plan.launches if self.in_sequence else self.traces
        return result_keys(self.gpu, self.identity, {i: self.traces[i] for i in launches})

    def _keep(self, launch: int, result: LaunchResult, under_limits: bool) -> None:
        lasting, limited = keys_under_limits(self.key(launch), self._limits)
        self.store.add_result(limited if under_limits else lasting, result)

    def _simulate_files(self, launches: Iterable[int]) -> Iterator[LaunchResult]:
        assert isinstance(self.simulator, HasOwnTracer)
        files = (
            TraceFile(self._trace_path(i), self.traces[i]["ending"], self.traces[i]["facts"])
            for i in launches
        )
        return self.simulator.simulate_files(files, self.gpu)

    def _open(self, launch: int) -> "Trace":
        from warpmill.traces import open_trace

        return open_trace(self._trace_path(launch))

    def _trace_path(self, launch: int) -> Path:
        return sound_trace(self.store, self._listing, self.traces, launch)

    def _check_build(self) -> None:
        if build := self.identity.get("build_hash"):
            discard_damaged_build(self.store, self.gpu.simulator, build)

    def _result(self, launch: int) -> LaunchResult:
        # Shard jobs have run by now; this simulates only what has been lost since.
        result = self.stored(launch) or (
            dict(self.simulate_sequence())[launch] if self.in_sequence else self.simulate(launch)
        )
        return replace(result, counters=with_time(result.counters, self.gpu))


class Comparison:
    def __init__(self, request: Path, site: Config) -> None:
        files = read_json(request)
        self.launches_file, self.shared_file = Path(files["launches"]), Path(files["shared"])
        self.simulations = {
            gpu: Simulation(Path(run["request"]), Path(files["plan"]), Path(run["traces"]), site)
            for gpu, run in files["gpus"].items()
        }

    def shared_plan(self) -> Plan:
        """Every traced launch, less those that gave no result on some GPU.

        A change to the hardware often matters to a few kernels, which a first round may miss.
        """
        plans, failed = [], set()
        for name, simulation in self.simulations.items():
            plan = simulation.final_plan()
            if stopped := simulation.stopped(plan.launches):
                raise WarpmillError(
                    f"{self.shared_file.parent}: a limit stopped the run on {name} in launch "
                    f"{stopped[0]}, so it cannot be compared; take the limit off, or set a region"
                )
            plans.append(plan)
            failed |= {*plan.failed, *simulation.failed(plan.launches)}
        return plans[0].extended(len(plans[0].traced)).without(failed)


def read_plan(path: Path) -> Plan:
    return Plan.from_json(read_json(path), path)
