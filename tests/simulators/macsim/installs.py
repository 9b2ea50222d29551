"""Small launches in MacSim's format, and two installs: the user's real one, and a made-up one."""

import gzip
import re
from pathlib import Path

from simulators.accelsim.installs import write
from tracing.external.program import record
from warpmill.models.config import Config, Tools
from warpmill.simulators import TraceFile, get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.traces.macsim import ENDING, pack_kernel

IADD3, LDG, EXIT, VIADD, HGMMA = 32, 73, 139, 166, 187

# A GPU that does not exist, with round numbers.
PARAMS = """\
# a comment
core_type nvbit
num_sim_cores 4
num_sim_cores 99
max_block_per_core  8
num_llc 4
llc_num_set 64
llc_assoc 16
dram_num_mc 2
dram_num_channel 4
dram_bus_width 50
debug_print_trace 1
"""
_DEFAULTS = {
    "float": dict.fromkeys(["clock_gpu", "clock_cpu", "clock_llc", "clock_noc", "clock_mc"], 1),
    "int": {"llc_line_size": 128, "max_threads_per_core": 64},
    "uns": dict.fromkeys(["llc_latency", "max_insts", *re.findall(r"(\w+) +\d", PARAMS)], 1),
    "string": {"core_type": "x86"},
}


def make_install(folder):
    """Laid out as a checkout. Its program does what the script in ./behaviour says."""
    write(folder / "bin/params.in", PARAMS)
    write(folder / "bin/macsim", f"#!/bin/sh\n. '{folder}/behaviour'\n").chmod(0o755)
    names = {IADD3: "IADD3", LDG: "LDG", EXIT: "EXIT"}
    opcodes = "".join(f"  NVBIT_{names.get(number, f'OP{number}')},\n" for number in range(163))
    write(folder / "src/trace_read.h", f"enum NVBIT_OPCODE_ {{\n{opcodes} NVBIT_OPCODE_LAST }};")
    write(folder / "src/global_defs.h", "#define MAX_NUM_CORES 128\n")
    lines = [
        f"param<{name.upper()}, \t{name}, {kind}, {value}>"
        for kind, knobs in _DEFAULTS.items()
        for name, value in knobs.items()
    ]
    write(folder / "def/general.param.def", "\n".join(lines))
    return folder


def write_kernel(folder, blocks=2, warps=2, adds=1, opcode=IADD3, blocks_per_sm=32):
    """As the tracer and its compressor leave it. Each warp loads a line, and adds."""
    ids = [65536 * block + warp for block in range(blocks) for warp in range(warps)]
    write(folder / "trace_info.txt", "".join(f"{warp} {adds + 2}\n" for warp in ids))
    listed = "".join(f"{warp} 0\n" for warp in ids)
    write(folder / "trace.txt", f"nvbit\n14\n{blocks_per_sm}\n{len(ids)}\n{listed}")
    for place, warp in enumerate(ids):
        load = record(LDG, 0x1000, True, (1 << 20) + 128 * place)
        records = load + record(opcode, 0x1010) * adds + record(EXIT, 0x1020)
        (folder / f"trace_{warp}.raw").write_bytes(gzip.compress(records))
    return (blocks, 1, 1), (32 * warps, 1, 1)


def kernel(**shape):
    folder = Path("kernels", "-".join(f"{key}{value}" for key, value in shape.items()), "Kernel0")
    packed = Path("kernels", folder.parent.name + ENDING)
    return TraceFile(packed, ENDING, pack_kernel(folder, packed, *write_kernel(folder, **shape)))


class Site:
    """A study in the working folder that names an install."""

    def __init__(self, install):
        self.install = install
        self.config = Config(simulator="macsim", tools=Tools(macsim=str(install)))

    def gpu(self, name, overlay=None):
        write(Path("gpus/SMALL.yaml"), "kind: overlay\nparameters: {sms: 2}")
        write(Path("gpus/X.yaml"), f"kind: overlay\n{overlay}")
        return load_gpu(f"{name}-X" if overlay else name, [Path("gpus")], self.config)

    def simulate(self, file, name="QV100-SMALL", overlay=None, **settings):
        simulator = get_simulator("macsim", self.config.model_copy(update=settings))
        (result,) = simulator.simulate_sequence([file], self.gpu(name, overlay))
        return result
