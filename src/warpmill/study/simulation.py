"""A workload's sample, round by round, and its results in the store: on one GPU, or on several.

Nothing here simulates. That is left to the jobs of `jobs/simulate.py`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_json
from warpmill._core.hashes import hash_value
from warpmill.models.config import Site
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import with_derived
from warpmill.models.requests import ComparisonRequest, SimulateRequest
from warpmill.models.results import LaunchResult
from warpmill.sampling import ROUNDS, Plan
from warpmill.simulators import get_simulator
from warpmill.store import Store, TraceRecord
from warpmill.study.gpus import preset_of_product

# Each of an outside simulator's rounds is a set of jobs, so it has fewer than the built-in model.
OUTSIDE_ROUNDS = 4
# What a launch costs however short it is, in warp instructions' worth of time.
_LAUNCH_COST = 50_000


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
        self, request: SimulateRequest, plan: Path, traces: Path, site: Site, gpu: Gpu | None = None
    ) -> None:
        listed = read_json(traces)
        self.gpu = gpu or request.gpu
        # The same launches, in the same simulator, on another GPU.
        self._on = partial(Simulation, request, plan, traces, site)
        self.limits = request.limits
        self.simulator = get_simulator(self.gpu.simulator, request.config(site), request.simulator)
        self.identity = self.simulator.identity()
        self.in_sequence = self.gpu.cache_start == "sequence"
        self.allow_partial = request.allow_partial
        self.shards = request.shards
        self.store = Store()
        self.folder = traces.parent  # the workload's
        self.listing = traces
        self.traces: dict[int, TraceRecord] = {int(i): t for i, t in listed["launches"].items()}
        self.untraced: dict[int, str] = {int(i): why for i, why in listed["missing"].items()}
        planned = Plan.read(plan).without(self.untraced)
        self.first_plan = planned.by_cost(self.costs(planned.traced))
        self.result = cache(self._result)

    @property
    def setting(self) -> list[Any]:
        """All but the traces that can change a result."""
        return [self.gpu.setting, self.identity]

    def key(self, launch: int) -> str:
        return self._keys[launch]

    def costs(self, launches: Collection[int]) -> dict[int, int]:
        """What each takes to simulate, as far as its trace tells."""
        sizes = {i: self.traces[i]["warp_instructions"] for i in self.traces.keys() & launches}
        return {i: sizes.get(i, 0) + _LAUNCH_COST for i in launches}

    def rounds(self) -> Iterator[Plan]:
        """Each round's plan. The next can be asked for once the store has this one's results.

        Every job works them out for itself, so all agree without talking to each other.
        """
        plan, most = self.first_plan, OUTSIDE_ROUNDS if self.gpu.kind.is_outside else ROUNDS
        yield plan
        while plan.in_rounds and plan.round < most and not self.in_sequence:
            failed = self.failed(plan.launches)
            # The estimate will refuse anyway, so further rounds would be wasted.
            if failed and not (self.allow_partial and len(failed) < len(plan.launches)):
                return
            usable = plan.without(failed)
            plan = usable.refine(*self.counter(usable, "cycles"), most)
            if plan is usable:
                return
            yield plan

    def final_plan(self) -> Plan:
        *_, last = self.rounds()
        return last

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
        parts = {"cycles": cycles, "launch_cycles": cycles, "time": ns, "launch_bound_ns": ns}
        fixed = parts.get(name, 0)
        # Accel-Sim leaves some counters out while they are zero.
        values = {i: self.result(i).counters.get(name, 0) - fixed for i in plan.launches}
        return values, fixed * plan.total_launches

    def stored_key(self, launch: int) -> str:
        lasting, limited = keys_under_limits(self.key(launch), self.limits)
        return lasting if self.store.result_path(lasting).exists() else limited

    def stored(self, launch: int) -> LaunchResult | None:
        return self.store.result(self.stored_key(launch))

    def reference(self, profile: Mapping[str, Any]) -> "Simulation | None":
        """The same launches on the preset of the GPU that was profiled, to tell the model's error.

        That may be this very simulation.
        """
        gpu, products = self.gpu, profile["gpus"]
        if gpu.kind.is_outside or len(products) != 1 or not profile.get("timed", True):
            return None
        preset = preset_of_product(products[0])
        if preset and preset.parameters == gpu.parameters and not gpu.modules:
            return self
        if preset and gpu.model_error is not None:
            return self._on(replace(preset, cache_start=gpu.cache_start))
        return None

    @cached_property
    def _keys(self) -> dict[int, str]:
        plan = self.first_plan
        if self.in_sequence and len(plan.launches) + len(self.untraced) < plan.total_launches:
            raise WarpmillError(f"{self.gpu.name} runs in sequence, and needs every launch traced")
        launches = plan.launches if self.in_sequence else self.traces
        return result_keys(self.gpu, self.identity, {i: self.traces[i] for i in launches})

    def _result(self, launch: int) -> LaunchResult:
        if not (result := self.stored(launch)):
            raise WarpmillError(
                f"{self.folder}: the store has lost the result of launch {launch} on "
                f"{self.gpu.name}; run again to simulate it"
            )
        return replace(result, counters=with_derived(result.counters, self.gpu))


class Comparison:
    def __init__(self, request: ComparisonRequest, site: Site) -> None:
        self.launches_file, self.shared_file = request.launches, request.shared
        self.simulations = {
            gpu: Simulation(SimulateRequest.load(run.request), request.plan, run.traces, site)
            for gpu, run in request.gpus.items()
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
