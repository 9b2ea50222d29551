"""The built-in cycle-level model as a simulator.

The workflow imports this to build its job graph, so the model, which needs Numba, is imported
only where it runs.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from warpmill._core.hashes import source_hash
from warpmill.models.gpu import Gpu
from warpmill.models.parameters import Parameters
from warpmill.models.results import LaunchResult, Status

if TYPE_CHECKING:
    from warpmill.timing.cache import Line
    from warpmill.timing.engine import Run
    from warpmill.timing.hardware import Modules
    from warpmill.timing.tables import Table
    from warpmill.traces import Trace
    from warpmill.traces.history import History

_SOURCES = ("timing", "simulators/builtin.py", "traces/sass.py")
# One warp with one bulk copy, which compiles all of the model. As a file, it needs no encoder.
_ONE_INSTRUCTION = Path(__file__).with_name("one_instruction.wmt")
KNOWN_SHARE = "history_known_share"


@dataclass(frozen=True)
class Builtin:
    looks_inside: bool = False

    def identity(self) -> dict[str, str]:
        return {"name": "builtin", "source_hash": source_hash(*_SOURCES)}

    def prepare(self, example: Gpu) -> None:
        from warpmill.traces import open_trace
        from warpmill.traces.history import NOTHING_KNOWN

        with open_trace(_ONE_INSTRUCTION) as trace:
            self.simulate_after(NOTHING_KNOWN, trace, replace(example, cache_start="warm"))

    def launch_cycles(self, gpu: Gpu) -> int:
        own = _parameters(gpu)
        return round(own.launch_cycles * (own.clock_mhz / own.l2_clock_mhz))

    def simulate(self, trace: "Trace", gpu: Gpu) -> LaunchResult:
        return self._alone(None, trace, gpu)

    def simulate_after(self, history: "History", trace: "Trace", gpu: Gpu) -> LaunchResult:
        """As `simulate`, with L2 as the history leaves it."""
        result = self._alone(history, trace, gpu)
        known = min(history.known_bytes / 1024 / gpu.parameters.l2_kb, 1)
        # What is not known matters only to a launch that does not find all its data.
        share = known if result.counters.get("dram_read_sectors") else 1
        return replace(result, details={KNOWN_SHARE: share})

    def simulate_sequence(self, traces: Iterable["Trace"], gpu: Gpu) -> Iterator[LaunchResult]:
        from warpmill.timing.cache_starts import for_next_launch

        # The next launch needs L2 as the whole of this one leaves it.
        l2, gpu = None, _exact(gpu)
        with _modules(gpu) as modules:
            for trace in traces:
                result, done = self._simulate(trace, gpu, l2, modules)
                if done:
                    l2 = for_next_launch(done.l2)
                yield result

    def _alone(self, history: "History | None", trace: "Trace", gpu: Gpu) -> LaunchResult:
        from warpmill.timing.cache_starts import replay
        from warpmill.timing.steady_state import Unsettled

        with suppress(Unsettled), _modules(gpu) as modules:
            l2 = None if history is None else replay(history, _parameters(gpu), modules)
            return self._simulate(trace, gpu, l2, modules)[0]
        return self._alone(history, trace, _exact(gpu))

    def _simulate(
        self, trace: "Trace", gpu: Gpu, l2: "Table[Line] | None", modules: "Modules"
    ) -> tuple[LaunchResult, "Run | None"]:
        from warpmill.timing import ledger
        from warpmill.timing.assumptions import ASSUMPTION_COUNTERS, list_assumptions
        from warpmill.timing.engine import run
        from warpmill.timing.extrapolate import extrapolate
        from warpmill.timing.occupancy import Unsupported

        traced, grid = trace.kernel.traced_blocks, trace.kernel.grid_blocks
        status: Status = "cut" if traced < grid else "ok"
        warm = gpu.cache_start == "warm"
        try:
            how = extrapolate if status == "cut" else run
            done = how(
                trace, _parameters(gpu), l2, warm, modules=modules, keeps_ledger=self.looks_inside
            )
        except Unsupported as refusal:
            return LaunchResult("unsupported", f"on {gpu.name}, {refusal}"), None
        except MemoryError:
            message = f"the state of {gpu.name} does not fit in memory"
            return LaunchResult("out_of_memory", message), None
        fixed = self.launch_cycles(gpu)
        counters: dict[str, float] = {"cycles": done.cycles + fixed, "launch_cycles": fixed}
        counters["time"] = done.ns + fixed * 1000 / gpu.parameters.clock_mhz
        counters["grid_blocks"] = grid
        counters |= {k: v for k, v in done.counters.items() if k not in ASSUMPTION_COUNTERS}
        message = f"extrapolated from {traced} of {grid} blocks" if status == "cut" else ""
        assumptions = list_assumptions(trace, done, gpu.parameters.compute_capability)
        inside = ledger.read(done.ledger, trace.code, done.counters) if self.looks_inside else {}
        return LaunchResult(status, message, counters, assumptions, inside=inside), done


def _modules(gpu: Gpu) -> AbstractContextManager["Modules"]:
    from warpmill.simulators.modules import compiled_modules

    return compiled_modules(gpu)


def _parameters(gpu: Gpu) -> Parameters:
    assert isinstance(gpu.parameters, Parameters)
    return gpu.parameters


def _exact(gpu: Gpu) -> Gpu:
    return replace(gpu, parameters=_parameters(gpu).changed(skip_steady_state=False))


SIMULATOR = Builtin()
