"""Time and memory of reading a profile with its marks and dependences, and of replaying it.

    python benchmarks/marked_profiles.py [--launches 200000 2000000]

The export is made up: training steps of 100 layers, with 7.5 NVTX ranges for each launch, where
llama1b_train has 5.3. Two million launches take 3 GB under TMPDIR.
"""

import argparse
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

LAYERS, VIEWS = 100, 5
PROCESS = 1 << 48 | 70 << 24
INPUTS = "sizes = [[2048, 4096], [4096, {}], [], []], input_op_ids = [(124,0), (71,0), (0,-1)]"


class Step:
    """One step's rows. `number` is an operator's place in the forward pass."""

    def __init__(self):
        self.clock, self.thread = count(0, 300), PROCESS | 70
        self.ranges, self.launches = [], []
        for layer in range(LAYERS):
            with self.within(f"warpmill module: Net.layers.{layer}"):
                self.operator("aten::addmm", layer, number=layer)
        self.thread += 1
        for layer in reversed(range(LAYERS)):
            with (
                self.within("autograd::engine::evaluate_function: AddmmBackward0", rest=""),
                self.within("AddmmBackward0", layer, ", sizes = []"),
            ):
                self.operator("aten::mm", layer + LAYERS)
        self.period = next(self.clock)

    @contextmanager
    def within(self, name, number=None, rest=None):
        start = next(self.clock)
        yield
        self.ranges.append((start, next(self.clock), self.thread, name, number, rest))

    def operator(self, name, kernel, number=None):
        inputs = ", " + INPUTS.format(kernel)
        for view in range(VIEWS):
            with self.within("aten::view", number if view % 2 else None, inputs):
                pass
        with self.within(name, number, inputs):
            self.launches.append((next(self.clock), self.thread, kernel))


def write_export(path, launches):
    step = Step()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            CREATE TABLE steps (step);
            CREATE TABLE ranges (start, stop, thread, name, number, rest);
            CREATE TABLE launches (start, thread, kernel);
            INSERT INTO StringIds VALUES (9999, 'cudaLaunchKernel_v7000');""")
        tables = {
            "StringIds": [(kernel, f"kernel{kernel}()") for kernel in range(2 * LAYERS)],
            "steps": [(number,) for number in range(launches // len(step.launches))],
            "ranges": sorted(step.ranges, key=lambda row: row[0]),
            "launches": step.launches,
        }
        for name, rows in tables.items():
            database.executemany(
                f"INSERT INTO {name} VALUES ({','.join('?' * len(rows[0]))})", rows
            )
        shift = f"step * {step.period}"
        database.executescript(f"""
            CREATE TABLE NVTX_EVENTS AS SELECT
                start + {shift} AS start, stop + {shift} AS "end", 59 AS eventType,
                thread AS globalTid, name || ifnull(', seq = ' || (step * {LAYERS} + number), '')
                    || ifnull(', op_id = ' || (start + {shift}) || rest, '') AS text
                FROM steps CROSS JOIN ranges;
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS SELECT
                start + {shift} AS start, start + {shift} + 200 AS "end", thread AS globalTid,
                step * {len(step.launches)} + kernel + 1 AS correlationId, 9999 AS nameId
                FROM steps CROSS JOIN launches;
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT
                start + 5000 AS start, start + 9000 AS "end", 0 AS deviceId, 7 AS streamId,
                correlationId, {PROCESS} AS globalPid,
                (correlationId - 1) % {len(step.launches)} AS demangledName,
                1 AS gridX, 1 AS gridY, 1 AS gridZ, 32 AS blockX, 1 AS blockY, 1 AS blockZ
                FROM CUPTI_ACTIVITY_KIND_RUNTIME;""")


def measure(path):
    """Run in a fresh process, so that imports and peak memory count."""
    from warpmill.profiling.reading import read_launches
    from warpmill.profiling.steps import find_steps

    profile = read_launches(path, with_dependences=True)
    table, reading = profile.table, time.process_time()
    assert table.module[len(table) - 1] == "Net.layers.0"
    assert len(find_steps(table).strings) == len(table) // (2 * LAYERS)
    profile.dependences.replay(table.duration_ns)
    # Not getrusage's figure, which starts from the parent's.
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    rest = time.process_time() - reading
    print(f"| {len(table):,} | {reading:.1f} s | {rest:.1f} s | {peak_kb * 1024 / 1e9:.2f} GB |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--launches", type=int, nargs="+", default=[200_000, 2_000_000])
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(options.measure)
        return
    print("| Launches | Reading | Steps and replay | Peak memory |\n|--:|--:|--:|--:|", flush=True)
    for launches in options.launches:
        with TemporaryDirectory() as folder:
            write_export(path := Path(folder) / "profile.sqlite", launches)
            subprocess.run([sys.executable, __file__, "--measure", path], check=True)


if __name__ == "__main__":
    main()
