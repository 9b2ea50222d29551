"""Measure and trace the validation kernels on this machine's GPU, which must be otherwise idle.

    python benchmarks/simulator_record.py --nvbit NVBIT FOLDER

FOLDER gets calibration.yaml and, for each program, launches.csv (nsys), counters.csv (ncu, caches
flushed) and a trace of each kernel's last run. A part that fails does not stop the others.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from simulator_kernels import APPS, COUNTERS, DIAGNOSTICS, runs_of_kernels

from warpmill import read_profile
from warpmill._core import processes
from warpmill._core.errors import WarpmillError
from warpmill._core.files import replacing
from warpmill._core.processes import Command
from warpmill._core.tools import find_cuda_program
from warpmill.profiling import ncu, nsys
from warpmill.tracing.build import build_tracer
from warpmill.tracing.capture import capture
from warpmill.tracing.injection import in_place
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool
from warpmill.tracing.traced_run import Tracer

# Most of the time of tracing goes into disassembly, on the host, so several runs share the work.
SHARDS = {"cuda": 3, "torch": 10}
NO_BLOCK_LIMIT = 1 << 30


@contextmanager
def part(name):
    start, outcome = time.monotonic(), "done"
    try:
        yield
    except (WarpmillError, OSError) as error:
        outcome = f"FAILED: {error}"
    print(f"{name}, {time.monotonic() - start:.0f} s: {outcome}", flush=True)


def compile_app(source, program, arguments):
    with part(f"building {program.name}"):
        nvcc = find_cuda_program("nvcc", None)
        options = ["-O3", "-std=c++17", f"-arch={arguments.arch}", "-o", program, APPS / source]
        processes.run(Command([nvcc, *options]), "nvcc", arguments.folder / "build.log", 300)


def compile_tracer(library, arguments):
    with part("building the tracer"):
        build_tracer(arguments.nvbit, None, library, arguments.folder / "tracer.log")


def time_launches(command, folder, scratch, arguments):
    with part(f"{folder.name}: nsys"):
        profiler, log, limit = nsys.find_nsys(arguments.nsys), folder / "nsys.log", arguments.limit
        report = scratch / f"{folder.name}.nsys-rep"
        nsys.profile(profiler, command, report, log, limit)
        nsys.export(profiler, report, folder / "launches.csv", log, limit)


def count(command, folder, arguments):
    with part(f"{folder.name}: ncu"):
        profiler, metrics = ncu.find_ncu(arguments.ncu), [*COUNTERS.values(), *DIAGNOSTICS]
        path, log = folder / "counters.csv", folder / "ncu.log"
        ncu.collect(profiler, command, metrics, path, log, 2 * arguments.limit)


def trace_shard(command, folder, shard, scratch, limit):
    with part(f"{folder.name}: tracing, part {shard}"):
        table = read_profile(folder / "launches.csv")
        ids = [runs[-1] for runs in runs_of_kernels(table).values()][shard :: SHARDS[folder.name]]
        spool = Spool(scratch / f"spool-{folder.name}-{shard}")
        tracer = Tracer(
            scratch / "tracer.so", NO_BLOCK_LIMIT, limit, check_disk=False, remembers=False
        )
        missing = capture(
            tracer, in_place(command), table, ids, spool, folder / f"trace-{shard}.log"
        ).missing
        for launch in ids:
            with part(f"{folder.name}: launch {launch}"):
                if launch in missing:
                    raise WarpmillError(missing[launch])
                with replacing(folder / f"kernel-{launch}.wmt") as draft, draft.open("wb") as file:
                    postprocess(spool, launch, file)


def record(arguments, scratch):
    top = arguments.folder
    programs = {
        top / "torch": Command([arguments.python, APPS / "validation_torch" / "operators.py"]),
        top / "cuda": Command([scratch / "kernels"]),
    }
    with ThreadPoolExecutor() as builders:
        builders.submit(compile_tracer, scratch / "tracer.so", arguments)
        builds = [
            builders.submit(compile_app, "validation_cuda/main.cu", scratch / "kernels", arguments),
            builders.submit(compile_app, "calibrate/calibrate.cu", scratch / "bench", arguments),
        ]
        # Whatever is timed has the GPU to itself.
        for folder, command in programs.items():
            time_launches(command, folder, scratch, arguments)
            count(command, folder, arguments)
            for build in builds:
                build.result()
        with part("calibration"):
            command = Command([scratch / "bench"], stdout=top / "calibration.yaml")
            processes.run(command, "calibrate", top / "calibration.log", arguments.limit)
    with ProcessPoolExecutor(sum(SHARDS.values()), get_context("spawn")) as tracers:
        shards = [
            tracers.submit(trace_shard, command, folder, shard, scratch, arguments.limit)
            for folder, command in programs.items()
            for shard in range(SHARDS[folder.name])
        ]
    for shard in shards:
        shard.result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--nvbit", type=Path, required=True, help="an unpacked NVBit release")
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--nsys", help="if it is not in the usual places")
    parser.add_argument("--ncu", help="likewise")
    parser.add_argument("--arch", default="native", help="for nvcc")
    parser.add_argument("--limit", type=float, default=60, help="seconds for a run of a program")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="warpmill-") as scratch:
        record(arguments, Path(scratch))
    sizes = [path.stat().st_size for path in arguments.folder.glob("*/*.wmt")]
    print(f"{len(sizes)} traces, {sum(sizes) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
