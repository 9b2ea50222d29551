"""What the rules of the figures ask of a study."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

from warpmill._core.errors import WarpmillError
from warpmill._core.exits import plain_errors
from warpmill._core.hashes import source_hash
from warpmill.jobs.rules import Wildcards, input_functions
from warpmill.jobs.rules.simulation import SimulationInputs
from warpmill.jobs.rules.workflow import Workflow
from warpmill.models.requests import (
    DrawRequest,
    FullRunsRequest,
    Request,
    SampleRequest,
    ScoreRequest,
)
from warpmill.models.sampling import Sampling
from warpmill.study import paths
from warpmill.study.figure_settings import FigureSettings, load_figure_settings
from warpmill.study.recordings import matching_manifest

FOLDER = "results/figures"
EXHIBIT = FOLDER + "/{name}.{ending}"
# The exhibits, by what they are made from. Each part is drawn by one job.
PARTS = {
    "profiles": ("figure1", "figure7", "figure8", "figure9", "figure10", "figure11", "table3"),
    "simulations": ("figure12", "table4"),
    "wall_times": ("table5",),
}
ENDINGS = ("pdf", "png", "csv")

OWN = FOLDER + "/workloads/{workload}"
PLANS = OWN + "/plans.json"
TRIALS = OWN + "/trials.csv"
KERNELS = OWN + "/kernels.csv"
CLUSTERS = OWN + "/clusters.csv"
CYCLES = OWN + "/cycles.csv"
ESTIMATES = OWN + "/estimates.csv"

# The run of every launch lies beside the workload's sampled one, and leaves that as it is.
FULL_PLAN = "results/{workload}/plan-full.json"
FULL_CAPTURE = "results/{workload}/capture-full.json"
FULL_TRACES = "results/{workload}/traces-full.json"


def title_of(exhibit: str) -> str:
    """With two digits, since Snakemake's report sorts its labels as text."""
    kind = exhibit.rstrip("0123456789")
    return f"{kind.title()} {exhibit.removeprefix(kind):0>2}"


@input_functions
class FigureInputs:
    def __init__(self, study: Workflow) -> None:
        self._study, self._simulation = study, SimulationInputs(study)

    @cached_property
    def _figures(self) -> FigureSettings:
        if self._study.is_live and not self._study.has_own_tracer:
            raise WarpmillError(
                f"{paths.CONFIG}: the figures need warpmill's own tracer; set tools.nvbit, and "
                "take out `tracer`"
            )
        return load_figure_settings(self._study)

    def exhibits(self, _: Wildcards) -> list[str]:
        parts = [part for part in PARTS if part != "simulations" or self._figures.simulated]
        names = (name for part in parts for name in PARTS[part])
        return [EXHIBIT.format(name=name, ending=ending) for name in names for ending in ENDINGS]

    def score_request(self, wildcards: Wildcards) -> str:
        self._check_recording(wildcards.workload, paths.COUNTERS, paths.BASIC_BLOCKS)
        scoring = (f"reporting/paper/{name}.py" for name in ("scores", "histograms"))
        request = ScoreRequest(
            trials=self._study.config.figures,
            region=dict(self._study.workload(wildcards.workload).region),
            source=source_hash("sampling", *scoring),
        )
        return self._request(wildcards, "score", request)

    def full_plan_request(self, wildcards: Wildcards) -> str:
        workload = self._study.workload(wildcards.workload)
        if not (self._study.is_live or matching_manifest(workload).complete):
            raise WarpmillError(
                f"{workload.recording} is a partial recording, and Figure 12 simulates every "
                "launch; leave it out of figures.simulated, or set tools.nvbit"
            )
        request = SampleRequest(
            settings=Sampling(method="all"),
            region=dict(workload.region),
            source=source_hash("sampling"),
        )
        return self._request(wildcards, "sample", request)

    def runs_request(self, wildcards: Wildcards) -> str:
        """Each configuration's request to simulate."""
        runs = {
            configuration: SimpleNamespace(workload=wildcards.workload, gpu=gpu)
            for configuration, gpu in self._figures.gpus.items()
        }
        pairs = [(name, Path(self._simulation.simulate_request(run))) for name, run in runs.items()]
        return self._request(wildcards, "runs", FullRunsRequest(runs=pairs))

    def full_runs(self, wildcards: Wildcards) -> list[str]:
        return [
            paths.FULL_SHARD.format(workload=wildcards.workload, gpu=gpu, round=1, shard=shard)
            for gpu in dict.fromkeys(self._figures.gpus.values())
            for shard in range(self._study.shard_count(gpu))
        ]

    def drawing_inputs(self, part: str) -> Callable[[Wildcards], dict[str, str | list[str]]]:
        """The `request`, and the `sources` that it names."""

        @plain_errors()
        def inputs(_: Wildcards) -> dict[str, str | list[str]]:
            groups, keys = self._figures.groups, self._study.config.figures
            files = {
                kind: [(groups[name], name, Path(pattern.format(workload=name))) for name in names]
                for kind, (pattern, names) in self._sources(part).items()
            }
            source = source_hash("reporting")
            request = DrawRequest(
                files=files, error=keys.error, error_bounds=keys.error_bounds, source=source
            )
            return {
                "request": self._study.request(FOLDER, part, request),
                "sources": [str(path) for listed in files.values() for *_, path in listed],
            }

        return inputs

    def _sources(self, part: str) -> dict[str, tuple[str, Iterable[str]]]:
        """For each kind of file, its pattern and the workloads."""
        figures = self._figures
        if part == "simulations":
            if not figures.simulated:
                raise WarpmillError(f"{paths.CONFIG}: figures: simulated lists no workload")
            return {"estimates": (ESTIMATES, figures.simulated)}
        if part == "wall_times":
            for workload in figures.groups:
                self._check_recording(workload, paths.WALL_TIMES)
            return {"wall_times": (paths.WALL_TIMES, figures.groups)}
        return {
            "trials": (TRIALS, figures.groups),
            "kernels": (KERNELS, figures.groups),
            "clusters": (CLUSTERS, [figures.clustered]),
        }

    def _check_recording(self, name: str, *patterns: str) -> None:
        """Before any job starts, and not after minutes of other workloads' simulation."""
        if self._study.is_live:
            return
        workload = self._study.workload(name)
        recorded = matching_manifest(workload).files
        for file in (pattern.rpartition("/")[2] for pattern in patterns):
            if f"{file}.xz" not in recorded:
                raise WarpmillError(
                    f"{workload.recording} was made without {file}, which the figures need; leave "
                    f"{name} out of figures.workloads, or set tools.nvbit to collect it"
                )

    def _request(self, wildcards: Wildcards, kind: str, request: Request) -> str:
        return self._study.request(OWN.format(workload=wildcards.workload), kind, request)
