"""What `import warpmill` offers of a study's GPUs, simulators and results. See docs/python.md."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from math import nan
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any

from warpmill import traces
from warpmill._core.csv_files import cell_number, cell_text, read_rows
from warpmill._core.errors import WarpmillError
from warpmill.models.config import Config
from warpmill.models.gpu import Gpu
from warpmill.models.metrics import metrics_of, with_derived
from warpmill.models.results import LaunchResult
from warpmill.models.simulators import SIMULATORS
from warpmill.simulators import builtin, get_simulator
from warpmill.study import gpus, paths
from warpmill.study.config import load_config
from warpmill.study.gpus.files import GpuFiles

if TYPE_CHECKING:
    import pandas as pd

    from warpmill.traces import Trace
    from warpmill.traces.footprint import Past

AnyPath = str | os.PathLike[str]

_NUMBERS = ("value", "ci_low", "ci_high")
_COLUMNS = ["workload", "gpu", "simulator", "metric", *_NUMBERS, "unit"]
_TEXTS = ("by", "name", "bound", "verdict")  # of breakdown.csv


def load_gpu(name: str, study: AnyPath = ".") -> Gpu:
    """A preset and any overlays, such as SM90_H100-L2_DOUBLE. The study's own files come first.

    Its caches start cold, unless an overlay chooses another start.
    """
    folder = _folder(study)
    config = load_config(folder)
    start = None if _runs_programs(name, folder, config) else "cold"
    return gpus.load_gpu(
        name, [folder / paths.GPUS], config.model_copy(update={"cache_start": start})
    )


def simulate(
    trace: "AnyPath | Trace", gpu: str | Gpu, study: AnyPath = ".", inside: bool = False
) -> dict[str, Any]:
    """One launch's metrics, with the keys of `warpmill simulate --json`.

    If the simulator cannot run the launch, `status` and `message` say why, and no metric is known.
    With `inside`, the keys `instructions` and `over_time` have the counters as lists of rows.
    """
    if not isinstance(trace, str | os.PathLike | traces.Trace):
        raise WarpmillError(f"a trace is a path or an open trace, and not {trace!r:.60}")
    with Launcher(gpu, study, inside) as launcher:
        if not isinstance(trace, traces.Trace):
            return launcher.simulate(launcher.enter_context(traces.open_trace(Path(trace))))
        if trace.closed:
            raise WarpmillError(f"{trace.name}: the trace has been closed")
        return launcher.simulate(trace)


def read_results(study: AnyPath = ".") -> "pd.DataFrame":
    """The rows of every workload's stats.csv on every GPU, in the order of their names."""
    import pandas as pd

    rows = (
        row | {name: cell_number(row, name, place) if row[name] else nan for name in _NUMBERS}
        for path in _result_files(study, paths.STATS)
        for place, row in read_rows(path, _COLUMNS)
    )
    return pd.DataFrame(rows, columns=_COLUMNS)


def read_breakdown(study: AnyPath = ".") -> "pd.DataFrame":
    """The rows of every breakdown.csv, each with its workload and GPU."""
    import pandas as pd

    def value(row: dict[str, str], heading: str, place: str) -> str | float:
        if heading in _TEXTS:
            return cell_text(row[heading])
        return cell_number(row, heading, place) if row[heading] else nan

    return pd.DataFrame(
        {"workload": path.parents[1].name, "gpu": path.parent.name}
        | {heading: value(row, heading, place) for heading in row}
        for path in _result_files(study, paths.BREAKDOWN)
        for place, row in read_rows(path, _TEXTS)
    )


def _result_files(study: AnyPath, pattern: str) -> list[Path]:
    pattern = pattern.format(workload="*", gpu="*")
    if not (files := sorted(_folder(study).glob(pattern))):
        raise WarpmillError(f"{Path(study) / pattern}: there is no such file; run snakemake first")
    return files


class Launcher(ExitStack):
    """Simulates traces on one GPU: each alone or, with the history start, after those before it."""

    def __init__(self, gpu: str | Gpu, study: AnyPath = ".", inside: bool = False) -> None:
        super().__init__()
        folder = _folder(study)
        config = load_config(folder)
        # Before the GPU is loaded, which would complain of a missing build.
        if gpu.is_executed if isinstance(gpu, Gpu) else _runs_programs(gpu, folder, config):
            name = gpu.name if isinstance(gpu, Gpu) else gpu
            raise WarpmillError(
                f"GPU {name}: GPGPU-Sim runs programs, and not traces; end the name with -BUILTIN "
                f"or -ACCELSIM, or ask Snakemake for results/<app>/{name}/stats.csv"
            )
        self.gpu = gpu if isinstance(gpu, Gpu) else load_gpu(gpu, folder)
        if self.gpu.cache_start == "sequence":
            raise WarpmillError(
                f"GPU {self.gpu.name}: this runs each trace alone; for cache_start: sequence, name "
                "the traces' folder in an app.yaml"
            )
        if inside and self.gpu.simulator != "builtin":
            raise WarpmillError(
                f"GPU {self.gpu.name}: only the built-in model can look inside a kernel"
            )
        self._model = builtin.Builtin(inside)
        self._simulator = self._model if inside else get_simulator(self.gpu.simulator, config)

    @cached_property
    def _past(self) -> "Past":
        from warpmill.traces.footprint import Past

        return Past(self.enter_context(NamedTemporaryFile()))

    def simulate(self, trace: "Trace") -> dict[str, Any]:
        if self.gpu.cache_start == "history":
            result = self._model.simulate_after(self._past.history(), trace, self.gpu)
            self._past.add(trace)
        else:
            result = self._simulator.simulate(trace, self.gpu)
        message = result.message if result.counters else f"{trace.name}: {result.message}"
        message += f"; repeat it with: {result.repeat}" if result.repeat else ""
        return self.report(trace.name, trace.kernel.name, replace(result, message=message))

    def report(self, trace: str, kernel: str | None, result: LaunchResult) -> dict[str, Any]:
        return {
            "trace": trace,
            "kernel": kernel,
            "gpu": self.gpu.name,
            "simulator": self.gpu.simulator,
            "status": result.status,
            "message": result.message,
            **metrics_of(with_derived(result.counters, self.gpu)),
            "counters": result.counters,
            "substitutions": result.substitutions,
            "ignored_options": list(self.gpu.ignored),
            "details": result.details,
            "repeat": result.repeat,
            **result.inside,
        }


def _folder(study: AnyPath) -> Path:
    if not (isinstance(study, str | os.PathLike) and Path(study).is_dir()):
        raise WarpmillError(f"{study}: a study is a folder, and this is none")
    return Path(study)


def _runs_programs(name: str, folder: Path, config: Config) -> bool:
    if not isinstance(name, str):
        raise WarpmillError(f"a GPU's name is text, such as 'SM90_H100', and not {name!r:.60}")
    layers = GpuFiles([folder / paths.GPUS], config.tools).layers(name, for_accelsim=False)
    return SIMULATORS[gpus.chosen_simulator(layers, config)].runs_programs
