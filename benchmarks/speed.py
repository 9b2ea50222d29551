"""What a design point, a sweep and a first result cost, as ratios beside an older checkout.

    WARPMILL_CORPUS=... python benchmarks/speed.py [ROW...] [--old FOLDER] [--accelsim FOLDER]

Without a ROW it runs all, which takes an hour. Each figure is of a whole command, with all its
processes. `git worktree add FOLDER COMMIT` makes an older checkout, which needs no installing.
"""

import csv
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

import click
import numpy as np
import yaml

from warpmill.simulators import get_simulator
from warpmill.sources import PROJECT
from warpmill.study.config import load_config
from warpmill.study.gpus import load_gpu
from warpmill.traces import TraceWriter, open_trace
from warpmill.traces.kernel import ADDRESS, Instruction, Kernel
from warpmill.traces.stream import FULL_MASK, Pieces

CORPUS = Path(os.environ.get("WARPMILL_CORPUS", "")).absolute()
KERNELS, PROGRAMS = CORPUS / "h100-kernels", CORPUS / "whole-runs"
TINY = KERNELS / "torch_mm" / "kernel-9.traceg.xz"
REPEATS = 3  # of a short command, whose least cost counts
LOOP = (
    Instruction(0, "LDG.E", ("R2", "[R4]"), width=4, values=(ADDRESS,)),
    *(Instruction(16 * n, "FFMA", (f"R{8 + n % 4}", "R2", "R3", "R6")) for n in range(1, 20)),
)
# As many warps as an H100 holds, which is what decides the model's memory.
BLOCKS, WARPS_PER_BLOCK = 1056, 8
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float  # of the largest process

    def __str__(self) -> str:
        return f"{self.cpu_s:.1f} CPU s, {self.wall_s:.1f} s, {self.peak_mb:.0f} MB"


class Bench(NamedTuple):
    """A checkout, and an empty folder to be its study."""

    project: Path
    study: Path
    cores: int

    def python(self, *arguments: object, **variables: str) -> Cost:
        # -S leaves out an installed checkout, whose Snakemake plugin would not fit an older one.
        search = os.pathsep.join([str(self.project / "src"), sysconfig.get_path("purelib")])
        environment = {**os.environ, "PYTHONPATH": search, "PYTHONDONTWRITEBYTECODE": ""}
        command, start = [sys.executable, "-S", "-m", *map(str, arguments)], time.monotonic()
        with TemporaryFile("w+") as log:
            process = subprocess.Popen(
                command, cwd=self.study, env=environment | variables, stdout=log, stderr=log
            )
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                log.seek(0)
                raise click.ClickException(log.read()[-3000:])
        cpu_s = usage.ru_utime + usage.ru_stime
        return Cost(cpu_s, time.monotonic() - start, usage.ru_maxrss / 1024)

    def snakemake(self, *arguments: str, cores: int = 1, **variables: str) -> Cost:
        options = ["--snakefile", self.project / "Snakefile", f"--cores={cores}"]
        return self.python("snakemake", *options, *arguments, **variables)

    def simulate(self, traces: list[Path], gpu: str) -> Cost:
        """With every instruction, as the checkouts that have no overlay for that always do."""
        overlay = "-EXACT" if (self.project / "config/gpus/EXACT.yaml").exists() else ""
        return self.python("warpmill", "simulate", *traces, "--gpu", gpu + overlay, "--json")

    def add_app(self, source: Path, name: str = "") -> None:
        target = self.study / "apps" / (name or source.name)
        shutil.copytree(source, target, copy_function=shutil.copyfile)

    def configure(self, **settings: object) -> None:
        (self.study / "config").mkdir(exist_ok=True)
        (self.study / "config/config.yaml").write_text(yaml.safe_dump(settings))

    def unpack(self, app: Path) -> None:
        """All that comes before a workload's first GPU, the model's compilation included."""
        self.add_app(app)
        self.snakemake(f"results/{app.name}/traces.json", "results/_tools/builtin.ready")


Figures = Iterator[tuple[str, Cost]]


def programs(bench: Bench) -> Figures:
    for app in sorted(PROGRAMS.glob("*/")):
        bench.unpack(app)
        for gpu in ("SM90_H100", "SM90_H200"):
            yield f"{app.name} on {gpu}", bench.snakemake(f"results/{app.name}/{gpu}/stats.csv")


def exact(bench: Bench) -> Figures:
    traces = accelsims_kernels()
    bench.simulate([TINY], "SM7_QV100")
    least = min(bench.simulate(traces, "SM7_QV100") for _ in range(REPEATS))
    yield f"{len(traces)} kernels, every instruction", least


def one_more_gpu(bench: Bench) -> Figures:
    bench.unpack(bench.project / "apps/torch_mm")
    bench.snakemake("results/torch_mm/SM90_H100/stats.csv")
    targets = (f"results/torch_mm/SM90_H100-sms_{100 + i}/stats.csv" for i in range(REPEATS))
    yield "one more GPU for torch_mm", min(map(bench.snakemake, targets))


def sweep(bench: Bench) -> Figures:
    axes = {"parameters": {"sms": [132, 144, 160, 176]}, "scale": {"dram_gb_per_s": [1, 2, 3, 4]}}
    grid = {"workloads": ["llama8b_decode"], "baseline": "SM90_H100", **axes}
    bench.configure(sweeps={"grid": grid})
    bench.unpack(PROGRAMS / "llama8b_decode")
    cost = bench.snakemake("sweeps", cores=bench.cores)
    yield f"16 GPUs for llama8b_decode, with --cores {bench.cores}", cost


def dry_run(bench: Bench) -> Figures:
    apps, gpus = [f"app{i}" for i in range(50)], [f"SM90_H100-sms_{100 + i}" for i in range(20)]
    for app in apps:
        bench.add_app(bench.project / "apps/heat", app)
    for count in (25, 50):
        bench.configure(workloads=apps[:count], gpus=gpus)
        yield f"dry run of {count} workloads on 20 GPUs", bench.snakemake("--dry-run")


def first_result(bench: Bench) -> Figures:
    bench.add_app(bench.project / "apps/torch_mm")
    target, empty = "results/torch_mm/SM7_QV100/stats.csv", str(bench.study / "numba")
    yield "first result, which compiles", bench.snakemake(target, NUMBA_CACHE_DIR=empty)


def memory(bench: Bench) -> Figures:
    bench.simulate([TINY], "SM90_H100")
    for wanted in (10**7, 10**8):
        written = write_long_kernel(path := bench.study / "long.wmt", wanted)
        yield f"{written:,} warp instructions in one kernel", bench.simulate([path], "SM90_H100")


ROWS = {
    row.__name__: row
    for row in (programs, exact, one_more_gpu, sweep, dry_run, first_result, memory)
}


def write_long_kernel(path: Path, instructions: int) -> int:
    """Every warp streams through its own memory, with 19 multiply-adds for each load."""
    warps = BLOCKS * WARPS_PER_BLOCK
    turns = max(instructions // warps // len(LOOP), 1)
    heads = [index << 32 | FULL_MASK for index in range(len(LOOP))]
    words = np.tile([1 << 56 | heads[0], 4, 0, *heads[1:]], (turns, 1))
    kernel = Kernel("long", (BLOCKS, 1, 1), (32 * WARPS_PER_BLOCK, 1, 1), 32, 0, 90)
    with path.open("wb") as stream:
        writer = TraceWriter(stream, kernel)
        for warp in range(warps):
            words[:, 2] = (1 << 40) + 128 * (warp + warps * np.arange(turns))
            writer.add(Pieces(np.array([warp]), np.array([0, words.size]), words.ravel()))
        writer.finish(LOOP)
    return warps * turns * len(LOOP)


def accelsims_kernels() -> list[Path]:
    """Those of the corpus that Accel-Sim can finish."""
    with (KERNELS / "kernels.csv").open(encoding="utf-8") as stream:
        return [KERNELS / row["file"] for row in csv.DictReader(stream) if row["accelsim_cpu_s"]]


def accelsim_seconds(build: Path) -> float:
    """The CPU time of Accel-Sim's own processes, one for each trace."""
    with TemporaryDirectory() as study, chdir(study):
        config = load_config(Path(), {"tools": {"accelsim": str(build)}})
        simulator, gpu = get_simulator("accelsim", config), load_gpu("QV100-ACCELSIM", [], config)
        simulator.prepare(gpu)
        before = os.times()
        for path in accelsims_kernels():
            with open_trace(path) as trace:
                if (result := simulator.simulate(trace, gpu)).status != "ok":
                    raise click.ClickException(f"{path}: {result.message}")
        after = os.times()
    return after.children_user + after.children_system - sum(before[2:4])


def measure(row: str, project: Path, cores: int) -> dict[str, Cost]:
    with TemporaryDirectory() as study:
        return dict(ROWS[row](Bench(project, Path(study), cores)))


@click.command(help=__doc__)
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)))
@click.option("--old", type=FOLDER, help="An older checkout.")
@click.option("--accelsim", type=FOLDER, help="A build to set beside `exact`: a quarter hour.")
@click.option("--cores", default=2, show_default=True, help="For the sweep.")
def main(rows: tuple[str, ...], old: Path | None, accelsim: Path | None, cores: int) -> None:
    if not KERNELS.is_dir():
        raise click.UsageError("WARPMILL_CORPUS must name the corpus")
    for row in rows or ROWS:
        ours = measure(row, PROJECT, cores)
        # An older checkout may not read the traces that this one writes.
        theirs = measure(row, old, cores) if old and row != "memory" else {}
        for what, cost in ours.items():
            click.echo(f"{what}: {cost}")
            if before := theirs.get(what):
                click.echo(f"  {before.cpu_s / cost.cpu_s:.2f} times less CPU than old's {before}")
            if accelsim and row == "exact":
                seconds = accelsim_seconds(accelsim)
                click.echo(
                    f"  {seconds / cost.cpu_s:.0f} times less than Accel-Sim's {seconds:.0f}"
                )


if __name__ == "__main__":
    main()
