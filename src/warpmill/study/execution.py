"""Running one stage: every range of its epochs that the store lacks.

    results/_store/gpgpusim/<key>/<last epoch, or "run">/

The key covers all that a run starts from, the outputs of the range before it included. A folder is
complete once it has its run.json.
"""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from math import isfinite
from pathlib import Path
from typing import IO, Any, TypedDict

from filelock import FileLock

from warpmill._core.errors import WarpmillError
from warpmill._core.files import is_whole_gzip, log_lines, open_bytes, read_json, write_json
from warpmill._core.hashes import FileHashes, hash_value
from warpmill._core.log import logger
from warpmill.models.app import PREVIOUS
from warpmill.models.config import Site
from warpmill.models.requests import StageRequest
from warpmill.simulators.accelsim.runs import with_power
from warpmill.simulators.gpgpusim.install import set_up
from warpmill.simulators.gpgpusim.logs import LaunchRecord, Output, launch_records, read_output
from warpmill.simulators.gpgpusim.runs import FILES, LOG, Runner, settings_of
from warpmill.store import Store
from warpmill.study.apps.stage_inputs import content_hash
from warpmill.study.apps.stages import for_epochs

_DONE = "run.json"
_WHOLE = "run"
_CONTENTS = "contents"  # in run.json: the hashes of the outputs


class StageRecord(TypedDict):
    name: str
    runs: list[dict[str, Any]]
    inputs: dict[str, str]
    outputs: dict[str, str]
    environment: dict[str, str]
    version: str
    launches: list[LaunchRecord]
    metrics: dict[str, float | None]
    caveats: list[str]


@dataclass(frozen=True)
class StageRun:
    folder: Path
    epochs: tuple[int, int] | None

    @property
    def label(self) -> str:
        return "epochs {} to {}".format(*self.epochs) if self.epochs else "the run"


class StageJob:
    def __init__(self, request: StageRequest, site: Site, followed: IO[bytes]) -> None:
        self._request = request
        self._stage = request.stage
        self._gpu = request.gpu
        store = Store()
        self._home = store.simulator_folder("gpgpusim")
        self._hashes = FileHashes(store.hashes_folder)
        self._followed = followed
        self._runner = Runner(
            request.stage,
            request.gpu,
            set_up(site.tools),
            site.time_limits,
            request.memory_mb,
            request.allow_partial,
            followed,
        )
        self._copied = {name: path for name, (path, _) in request.copied.items()}
        self._copied |= {name: files / name for name, files in request.made.items()}
        self._linked = {name: path for name, (path, _) in request.linked.items()}
        self._inputs = self._input_hashes()

    def run(self) -> tuple[StageRecord, Path]:
        """The record, and the files that the last run left."""
        stage = self._stage
        record = StageRecord(
            name=stage.name,
            runs=[],
            inputs=self._inputs,
            outputs={},
            environment=settings_of(stage, self._gpu),
            version="",
            launches=[],
            metrics={},
            caveats=[],
        )
        for run in self._runs():
            done = read_json(run.folder / _DONE)
            del done[_CONTENTS]
            record["runs"].append({"epochs": run.epochs, "folder": str(run.folder), **done})
            if done["partial"] and not self._runner.allow_partial:
                raise WarpmillError(done["partial"][0])
            record["caveats"] += [*done["partial"], *done["doubts"]]
            output = self._read(run)
            self._add(output, record)
            record["outputs"] = self._output_hashes(run)
        record["metrics"] = {name: self._metric(name, output) for name in stage.metrics}
        record["caveats"] = list(dict.fromkeys(record["caveats"]))
        return record, run.folder / FILES

    def _runs(self) -> Iterator[StageRun]:
        epochs = self._stage.epochs
        run = self._run(epochs.first if epochs else 0, None)
        yield run
        while epochs and run.epochs and run.epochs[1] < epochs.last:
            run = self._run(run.epochs[1] + 1, run)
            yield run

    def _run(self, first: int, previous: StageRun | None) -> StageRun:
        """The longest stored range from `first` on, whatever `per_run` was then, or a new one."""
        stage, epochs = self._stage, self._stage.epochs
        command = stage.command_from(first)
        before = self._output_hashes(previous) if previous else {}
        start = [asdict(command), epochs and first, before, self._inputs, self._setting()]
        shelf = self._home / hash_value(start)[:24]
        shelf.mkdir(parents=True, exist_ok=True)
        # `warpmill gc` reads this, and so keeps the ranges of a stage that was cut short.
        logger.debug(f"using {shelf}")
        # GPUs share what runs on the host, and variants the epochs that they have in common.
        with FileLock(shelf / "lock"):
            run = StageRun(shelf / _WHOLE, None)
            if epochs:
                stored = [int(path.parent.name) for path in shelf.glob(f"*/{_DONE}")]
                steps = (first - epochs.first) // epochs.per_run + 1
                planned = min(epochs.first + steps * epochs.per_run - 1, epochs.last)
                last = max((each for each in stored if each <= epochs.last), default=planned)
                run = StageRun(shelf / str(last), (first, last))
                command = for_epochs(command, first, last)
            if self._is_whole(run):
                logger.debug(f"found {run.label} in the store")
                with open_bytes(run.folder / LOG) as log:
                    shutil.copyfileobj(log, self._followed)
                self._followed.flush()
                return run

            self._check_build()
            say = logger.info if epochs else logger.debug
            say(f"{self._request.workload}: running {run.label}")
            shutil.rmtree(run.folder, ignore_errors=True)
            copied = dict(self._copied)
            if previous:
                copied |= {f"{PREVIOUS}/{n}": previous.folder / FILES / n for n in stage.outputs}
            try:
                partial, doubts = self._runner.run(command, run.folder, copied, self._linked)
            except WarpmillError as error:
                raise WarpmillError(f"{run.label}: {error}" if epochs else str(error)) from error
            self._check_inputs()
            done = {"command": command.arguments, "partial": partial, "doubts": doubts}
            write_json(run.folder / _DONE, {**done, _CONTENTS: self._contents(run)})
        return run

    def _is_whole(self, run: StageRun) -> bool:
        if not (run.folder / _DONE).is_file():
            return False
        with suppress(WarpmillError, KeyError):
            contents = self._contents(run)
            noted = read_json(run.folder / _DONE)[_CONTENTS]
            is_same = all(contents.get(name, digest) == digest for name, digest in noted.items())
            if is_same and is_whole_gzip(run.folder / LOG):
                return True
        logger.info(f"{run.folder} is damaged, and is run again")
        return False

    def _contents(self, run: StageRun) -> dict[str, str | None]:
        paths = {name: run.folder / FILES / name for name in self._stage.outputs}
        return {n: content_hash(p, self._hashes) if p.exists() else None for n, p in paths.items()}

    def _setting(self) -> list[Any]:
        request, gpu = self._request, self._gpu
        setting = [settings_of(self._stage, gpu), request.outside, request.cuda]
        if gpu:
            named = {name: file["sha256"] for name, file in gpu.environment_files.items()}
            ptx = [file["sha256"] for file in gpu.ptx]
            files = {name: file["sha256"] for name, file in gpu.files.items()}
            setting += [request.simulator, gpu.options, files, named, ptx]
        return setting

    def _input_hashes(self) -> dict[str, str]:
        for name, path in self._copied.items():
            if not path.exists():
                raise WarpmillError(f"inputs: there is no {path}, for {name}")
        copied = {name: content_hash(path, self._hashes) for name, path in self._copied.items()}
        return copied | {name: digest for name, (_, digest) in self._request.linked.items()}

    def _check_inputs(self) -> None:
        """Each range copies them anew, and must not be stored under what they were before."""
        if self._input_hashes() != self._inputs:
            raise WarpmillError("its inputs changed during this run; run it again")

    def _check_build(self) -> None:
        install = self._runner.install
        if self._gpu and install.identity(self._hashes) != self._request.simulator:
            raise WarpmillError(f"{install.library} was rebuilt during this run; run it again")

    def _output_hashes(self, run: StageRun) -> dict[str, str]:
        files = run.folder / FILES
        for name in self._stage.outputs:
            if not (files / name).exists():
                raise WarpmillError(
                    f"{run.label} left no {name} in {files}; correct the stage's outputs or "
                    f"command, or delete {run.folder} to run it again"
                )
        return {name: content_hash(files / name, self._hashes) for name in self._stage.outputs}

    def _read(self, run: StageRun) -> Output:
        patterns = {name: each.pattern for name, each in self._request.statistics.items()}
        output = read_output(log_lines(run.folder / LOG), patterns, self._stage.metrics)
        with_power(output.log, run.folder / FILES)
        return output

    def _add(self, output: Output, record: StageRecord) -> None:
        if self._gpu is None:
            return
        if output.at_limit and self._stage.outputs:
            raise WarpmillError(
                f"a limit of {self._gpu.name}, such as -gpgpu_max_insn, stopped the program before "
                "it could make its outputs; drop the limit, or supply them"
            )
        if output.at_limit:
            record["caveats"].append("the simulator reached its limit, and the figures end there")
        kinds = {name: each.kind for name, each in self._request.statistics.items()}
        record["launches"] += launch_records(output, self._gpu, kinds)
        record["version"] = output.version

    def _metric(self, name: str, output: Output) -> float | None:
        """From the last run. After a limit, what the program prints rests on skipped kernels."""
        if output.at_limit and self._gpu:
            return None
        if name not in output.printed:
            raise WarpmillError(f"metrics.{name}: no line of {self._followed.name} matches")
        try:
            value = float(output.printed[name])
        except ValueError as error:
            text = output.printed[name][:60]
            raise WarpmillError(f"metrics.{name}: it matches {text!r}, not a number") from error
        return value if isfinite(value) else None
