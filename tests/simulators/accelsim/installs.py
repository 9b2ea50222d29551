"""Small launches, and two installs to run them on: the user's real one, and a made-up one."""

import os
import subprocess
from pathlib import Path

from timing.handmade import USE, load, make_trace, sass, store
from warpmill.models.config import Config, Tools
from warpmill.simulators import get_simulator
from warpmill.study.gpus import load_gpu
from warpmill.traces import export_text

LOGS = Path(__file__).parent / "logs"
EXIT = sass("EXIT")
# Accel-Sim takes as long over an idle cycle or SM as over a busy one.
QUICK = "kind: overlay\nparameters: {sms: 2, launch_cycles: 100}"


def copy_kernel(offset=0, stream=None, blocks=2, **header):
    """Each warp loads a line of its own and stores it elsewhere."""

    def steps(block, warp):
        line = offset + 128 * (2 * block + warp)
        return [load(line), USE, store(line + (1 << 20)), EXIT]

    extras = {} if stream is None else {"cuda stream id": str(stream)}
    return make_trace(steps, blocks, 2, extras=extras, **header)


def stuck_kernel():
    """Half of its lanes never exit."""
    return make_trace([USE, sass("EXIT", mask=0xFFFF)])


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def write_traces(traces, folder=Path()):
    folder.mkdir(exist_ok=True)
    for number, trace in enumerate(traces, 1):
        with (folder / f"kernel-{number}.traceg").open("wb") as text:
            export_text(trace, text)
    Path("list").write_text("".join(f"kernel-{n + 1}.traceg\n" for n in range(len(traces))))


class Site:
    """A study in the working folder that names an install."""

    def __init__(self, install):
        self.install = install
        self.config = Config(simulator="accelsim", tools=Tools(accelsim=str(install)))

    def gpu(self, name, **files):
        for stem, text in {"QUICK": QUICK, **files}.items():
            write(Path("gpus", f"{stem}.yaml"), text)
        return load_gpu(name, [Path("gpus")], self.config)

    def simulator(self, **settings):
        return get_simulator("accelsim", self.config.model_copy(update=settings))

    def simulate(self, trace, name="QV100-QUICK", **settings):
        return self.simulator(**settings).simulate(trace, self.gpu(name))

    def sequence(self, traces, name="QV100-QUICK", options="", **settings):
        gpu = self.gpu(f"{name}-SEQUENCE-X", X=f"kind: overlay\noptions: '{options}'")
        return list(self.simulator(**settings).simulate_sequence(traces, gpu))

    def by_hand(self, kernel_list, *options):
        """Run the real accel-sim.out as its README says, with nothing of warpmill's."""
        root = self.install / "gpu-simulator"
        (libraries,) = root.glob("gpgpu-sim/lib/*/*/release")
        command = [
            root / "bin/release/accel-sim.out",
            *("-trace", f"./{kernel_list}"),
            *("-config", root / "gpgpu-sim/configs/tested-cfgs/SM7_QV100/gpgpusim.config"),
            *("-config", root / "configs/tested-cfgs/SM7_QV100/trace.config"),
            *options,
        ]
        return subprocess.run(
            command,
            env={**os.environ, "LD_LIBRARY_PATH": str(libraries)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        ).stdout


# A GPU that does not exist, with round numbers.
CONFIG = """\
-gpgpu_compute_capability_major 7   # a comment
-gpgpu_compute_capability_minor 0
-gpgpu_n_clusters 10 -gpgpu_n_cores_per_cluster 2
-gpgpu_clock_domains 1000.0:1000.0:500.0:800.0
-gpgpu_kernel_launch_latency 100
-gpgpu_shader_core_pipeline 1024:32
-gpgpu_shader_cta 8
-gpgpu_shader_registers 32768
-gpgpu_num_sched_per_core 2
-gpgpu_num_sp_units 2
-gpgpu_scheduler lrr
-gpgpu_adaptive_cache_config 1
-gpgpu_unified_l1d_size 64
-gpgpu_shmem_option 0,16,48
-gpgpu_shmem_size 49152
-gpgpu_cache:dl1 S:4:128:32,L:T:m:L:L,A:64:4,8:0,32
-gpgpu_gmem_skip_L1D 0
-gpgpu_n_mem 4
-gpgpu_n_sub_partition_per_mchannel 2
-gpgpu_n_mem_per_ctrlr 1
-gpgpu_cache:dl2 S:32:128:8,L:B:m:L:P,A:64:4,8:0,32
-gpgpu_dram_buswidth 16
-gpgpu_dram_burst_length 2
-dram_data_command_freq_ratio 2
-dram_latency 50
-gpgpu_dram_timing_opt "nbk=8:RCD=10:
    RP=14:CL=16"
"""
TRACE_CONFIG = """\
-trace_opcode_latency_initiation_sp 3,4
-specialized_unit_1 1,2,4,2,2,BRA
"""
DEFINITIONS = """\
SMALL:
    base_file: "$GPGPUSIM_ROOT/configs/tested-cfgs/SM7_QV100/gpgpusim.config"
GONE:
    base_file: "${GPGPUSIM_ROOT}/configs/tested-cfgs/GONE/gpgpusim.config"
SASS:
    extra_params: "# only a remark"
4SM:
    extra_params: "-gpgpu_n_clusters 1"
4SM:
    extra_params: "-gpgpu_n_clusters 2"
NO_L1:
    extra_params: "-gmem_skip_L1D 1"
1K_INSN:
    extra_params: "-gpgpu_max_insn 1000"
POWER:
    extra_params: "-power_simulation_enabled 1
    \\n-accelwattch_xml_file watts.xml"
"""
_OLD = {
    **dict.fromkeys(["IADD3", "MOV", "NOP"], "ALU_OP"),
    **{"LDG": "LOAD_OP", "STG": "STORE_OP", "RED": "STORE_OP", "EXIT": "EXIT_OPS"},
    "BRA": "SPECIALIZED_UNIT_1_OP",
}
_NEW = _OLD | {
    "LDGSTS": "LOAD_OP",
    "HMMA": "SPECIALIZED_UNIT_2_OP",
    "UIADD3": "SPECIALIZED_UNIT_2_OP",
    "HGMMA": "ALU_OP",
}


def make_install(folder):
    """Laid out as a checkout. Its program does what the script in ./behaviour says."""
    root = folder / "gpu-simulator"
    newer = CONFIG.replace("major 7", "major 8") + "-gpgpu_shmem_size 98304"
    for name, config, units in (
        ("SM7_QV100", CONFIG, ""),
        ("SM80_NEWER", newer, "-specialized_unit_2 1,2,4,2,2,MORE"),
    ):
        write(root / "gpgpu-sim/configs/tested-cfgs" / name / "gpgpusim.config", config)
        write(root / "gpgpu-sim/configs/tested-cfgs" / name / "watts.xml", "<watts/>")
        write(root / "configs/tested-cfgs" / name / "trace.config", TRACE_CONFIG + units)
    write(folder / "util/job_launching/configs/define-standard-cfgs.yml", DEFINITIONS)
    for name, version, table in (("old", 70, _OLD), ("new", 80, _NEW)):
        entries = [f'{{"{op}",\n OpcodeChar(OP_{op}, {unit})}},' for op, unit in table.items()]
        lines = [f"#define {name}_BINART_VERSION {version}", *entries]
        lines.append('// {"VIADD", OpcodeChar(OP_VIADD, ALU_OP)},')
        write(root / "ISA_Def" / f"{name}_opcode.h", "\n".join(lines))
    program = write(root / "bin/release/accel-sim.out", f"#!/bin/sh\n. '{folder}/behaviour'\n")
    program.chmod(0o755)
    return folder
