"""Speed of tracing and post-processing, on a machine with a GPU.

    python benchmarks/tracing.py NVBIT_FOLDER [--accelsim FOLDER]

FOLDER is util/tracer_nvbit of an Accel-Sim checkout in which the tracer and the post-processor
have been built. They are then timed beside warpmill's, on smaller kernels.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from warpmill._core import processes
from warpmill._core.processes import Command
from warpmill.profiling import LaunchTable, nsys, read_profile
from warpmill.traces import open_trace
from warpmill.traces.grouping import RUN_WORDS, merge_runs
from warpmill.tracing.build import build_tracer
from warpmill.tracing.capture import capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.packing import packed_records, usable_threads
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool, expected_peak_bytes
from warpmill.tracing.traced_run import Tracer

SOURCE = Path(__file__).parent / "tracing_load" / "load.cu"
KERNELS = (("triad", 200_000_000), ("nbody", 16_384), ("sgemm", 1024), ("gather", 82_000_000))
# Small enough for Accel-Sim's tools.
SHARED_KERNELS = (("triad", 5_000_000), ("sgemm", 320))
LAUNCHES = 100_000
TIME_LIMIT = 300


class Bench:
    def __init__(self, folder: Path, nvbit: Path) -> None:
        self.folder = folder
        self.log = folder / "log"
        self.tracer = Tracer(folder / "tracer.so", 1 << 40, TIME_LIMIT, check_disk=False)
        with subprocess.Popen(["nvcc", "-O3", "-arch=native", "-o", folder / "load", SOURCE]):
            build_tracer(nvbit, None, self.tracer.library, self.log)

    def command(self, kind: str, size: int) -> Command:
        return Command(["./load", kind, str(size)], self.folder)

    def seconds(self, command: Command) -> float:
        start = time.perf_counter()
        processes.run(command, str(command), self.log, TIME_LIMIT)
        return time.perf_counter() - start

    def profile(self, command: Command) -> LaunchTable:
        profiler, report = nsys.find_nsys(None), self.folder / "report.nsys-rep"
        nsys.profile(profiler, command, report, self.log, TIME_LIMIT)
        nsys.export(profiler, report, self.folder / "launches.csv", self.log, TIME_LIMIT)
        return read_profile(self.folder / "launches.csv")

    def ours(self, kind: str, size: int, repeats: int = 1) -> int:
        """Time the program's whole run under the tracer, then post-processing."""
        command, spool = self.command(kind, size), Spool(self.folder / "spool")
        table, path = self.profile(command), self.folder / "trace.wmt"
        with peak_disk_use(spool.folder, path) as peak:
            start, cpu = time.perf_counter(), time.process_time()
            if missing := capture(
                self.tracer, in_place(command), table, [0], spool, self.log
            ).missing:
                raise SystemExit(missing[0])
            tracing, packing = time.perf_counter() - start, time.process_time() - cpu
            for _ in range(repeats):
                start, cpu = time.perf_counter(), time.process_time()
                with path.open("wb") as stream:
                    postprocess(spool, 0, stream, usable_threads())
                processing, cpu = time.perf_counter() - start, time.process_time() - cpu
        with open_trace(path) as trace:
            count: int = trace.counts.warp_instructions
        batches = merge_runs(packed_records(spool.launch_folder(0)), RUN_WORDS)
        raw = sum(batch.read().words.nbytes for batch in batches)
        report(f"warpmill  {kind} {size}", count, tracing, processing, raw, path.stat().st_size)
        expected = expected_peak_bytes(table, [0], self.tracer.block_limit)
        print(
            f"    CPU {packing:.2f} s packing, {cpu:.2f} s post-processing; "
            f"{raw / table.total_ns:.0f} raw bytes for each profiled ns, packed to "
            f"1/{raw / spool.size(0):.1f}; peak on disk {peak.result() / 1e6:.0f} MB, "
            f"estimated {expected / 1e6:.0f} MB"
        )
        path.unlink()
        shutil.rmtree(spool.folder)
        return count

    def theirs(self, accelsim: Path, kind: str, size: int, count: int) -> None:
        tool = accelsim.absolute() / "tracer_tool"
        environment = {"CUDA_INJECTION64_PATH": str(tool / "tracer_tool.so")}
        tracing = self.seconds(replace(self.command(kind, size), environment=environment))
        processor = tool / "traces-processing" / "post-traces-processing"
        processing = self.seconds(Command([processor, "traces/kernelslist"], self.folder))
        sizes = (
            (self.folder / "traces" / f"kernel-1.{end}").stat().st_size
            for end in ("trace", "traceg")
        )
        report(f"Accel-Sim {kind} {size}", count, tracing, processing, *sizes)
        shutil.rmtree(self.folder / "traces")

    def overhead(self) -> None:
        """A program of many launches, under a tracer that is asked for none of them."""
        plain = self.command("launches", LAUNCHES)
        environment = {
            "CUDA_INJECTION64_PATH": str(self.tracer.library),
            "WARPMILL_TRACE_FOLDER": str(self.folder),
            "WARPMILL_TRACE_PLAN": os.devnull,
        }
        for name, command in (
            ("plain", plain),
            ("traced", replace(plain, environment=environment)),
        ):
            seconds = statistics.median(self.seconds(command) for _ in range(3))
            launching = self.log.read_text().split()[-2]
            print(f"{LAUNCHES} launches, {name}: {seconds:.2f} s, the launch loop {launching} s")


@contextmanager
def peak_disk_use(*paths: Path) -> Iterator[Future[int]]:
    """The most bytes that these files and folders take during the block, as `du` sees them."""
    ended = threading.Event()

    def used() -> int:
        rows = subprocess.run(["du", "-sB1", *paths], capture_output=True, check=False).stdout
        return sum(int(row.split()[0]) for row in rows.splitlines())

    def watch() -> int:
        peak = 0
        while not ended.wait(0.05):
            peak = max(peak, used())
        return max(peak, used())

    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(watch)
        finally:
            ended.set()


def report(name: str, count: int, tracing: float, processing: float, raw: int, final: int) -> None:
    print(
        f"{name}: {count / 1e6:.1f} M warp instructions, tracing {tracing:.2f} s, post-processing "
        f"{processing:.2f} s, together {count / (tracing + processing) / 1e6:.2f} M/s; bytes an "
        f"instruction: {raw / count:.1f} raw, {final / count:.3f} stored",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("nvbit", type=Path)
    parser.add_argument("--accelsim", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.nvbit)
        bench.overhead()
        # The first pass loads or compiles the post-processor, and is not the one reported.
        counts = [bench.ours(kind, size, repeats=2) for kind, size in SHARED_KERNELS]
        for kind, size in KERNELS:
            bench.ours(kind, size)
        if options.accelsim:
            for (kind, size), count in zip(SHARED_KERNELS, counts, strict=True):
                bench.theirs(options.accelsim, kind, size, count)


if __name__ == "__main__":
    main()
