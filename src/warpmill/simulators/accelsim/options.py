"""Accel-Sim's options, read by the rules of its own parser, and their defaults."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from warpmill._core.errors import WarpmillError
from warpmill._core.files import read_text

# By name, with its hyphen. Accel-Sim keeps the last value of an option, and so does a dict.
Options = dict[str, str]

# These end a whole run early, at a count of thread instructions, cycles or blocks.
LIMITS = ("-gpgpu_max_insn", "-gpgpu_max_cycle", "-gpgpu_max_cta", "-gpgpu_max_completed_cta")

_NAME = re.compile(r"-[A-Za-z_]\S*")
_WORD = re.compile(r'"(.*?)"(?!\S)|(\S+)', re.DOTALL)
_DEEPEST_INCLUSION = 8

TRACE_TIMING = "-trace_opcode_latency_initiation_"

# The defaults of `option_parser_register` in gpu-sim.cc, cuda-sim.cc and trace_driven.cc, for the
# options that a hardware parameter depends on.
_OUTLINE = {
    "-gpgpu_n_clusters": "10",
    "-gpgpu_n_cores_per_cluster": "3",
    "-gpgpu_clock_domains": "500.0:2000.0:2000.0:2000.0",
}
_GPGPUSIM = {
    **_OUTLINE,
    "-gpgpu_compute_capability_major": "7",
    "-gpgpu_compute_capability_minor": "0",
    "-gpgpu_kernel_launch_latency": "0",
    "-gpgpu_shader_core_pipeline": "1024:32",
    "-gpgpu_shader_cta": "32",
    "-gpgpu_shader_registers": "8192",
    "-gpgpu_num_sched_per_core": "1",
    "-gpgpu_scheduler": "gto",
    "-gpgpu_num_sp_units": "1",
    "-gpgpu_num_sfu_units": "1",
    "-gpgpu_num_dp_units": "0",
    "-gpgpu_num_int_units": "0",
    "-ptx_opcode_latency_int": "1,1,19,25,145,32",
    "-ptx_opcode_latency_fp": "1,1,1,1,30",
    "-ptx_opcode_latency_dp": "8,8,8,8,335",
    "-ptx_opcode_latency_sfu": "8",
    "-ptx_opcode_initiation_int": "1,1,4,4,32,4",
    "-ptx_opcode_initiation_fp": "1,1,1,1,5",
    "-ptx_opcode_initiation_dp": "8,8,8,8,130",
    "-ptx_opcode_initiation_sfu": "8",
    "-ptx_opcode_initiation_tensor": "64",
    "-gpgpu_adaptive_cache_config": "0",
    "-gpgpu_unified_l1d_size": "0",
    "-gpgpu_shmem_option": "0",
    "-gpgpu_shmem_size": "16384",
    "-gpgpu_smem_latency": "3",
    "-gpgpu_cache:dl1": "none",
    "-gpgpu_l1_latency": "1",
    # GPGPU-Sim still spells this one in the form of version 3, without the kind and the indexing.
    "-gpgpu_cache:dl2": "N:64:128:8,L:B:m:N:L,A:16:4,4",
    "-gpgpu_l2_rop_latency": "85",
    "-gpgpu_n_mem": "8",
    "-gpgpu_n_sub_partition_per_mchannel": "1",
    "-gpgpu_n_mem_per_ctrlr": "1",
    "-gpgpu_dram_buswidth": "4",
    "-dram_data_command_freq_ratio": "2",
    "-dram_latency": "30",
    "-gpgpu_dram_timing_opt": "4:2:8:12:21:13:34:9:4:5:13:1:0:0",
    "-gpgpu_frfcfs_dram_sched_queue_size": "0",
    "-gpgpu_dram_return_queue_size": "0",
    "-dram_write_queue_size": "32:28:16",
    # Builds from before this option take one request a cycle.
    "-gpgpu_simple_dram_clock_multiplier": "1",
}
_ACCELSIM = {
    **{TRACE_TIMING + unit: "4,1" for unit in ("int", "sp", "dp", "sfu")},
    TRACE_TIMING + "spec_op_3": "4,4",
}


def read_options(path: Path, depth: int = 0) -> Options:
    if depth > _DEEPEST_INCLUSION:
        raise WarpmillError(f"{path}: it includes itself through -config")
    return parse_options(read_text(path), str(path), path.parent, depth)


def parse_options(text: str, source: str, folder: Path, depth: int = 0) -> Options:
    """A file that the text includes is looked for in `folder`."""
    options: Options = {}
    for name, value in _pairs(text, source):
        if name == "-config":
            options |= read_options(folder / value, depth + 1)
        elif name != "-trace":
            options[name] = value
    return options


def format_options(options: Mapping[str, str]) -> str:
    return "".join(
        f"{name} {value}\n" if value.split() == [value] else f'{name} "{value}"\n'
        for name, value in options.items()
    )


def respelled(changes: Mapping[str, str], options: Mapping[str, str]) -> Options:
    """Several of Accel-Sim's own extras lack a prefix that their options have since gained."""

    def current(name: str) -> str:
        prefixed = f"-gpgpu_{name[1:]}"
        return prefixed if name not in options and prefixed in options else name

    return {current(name): value for name, value in changes.items()}


def whole_number(options: Mapping[str, str], name: str, position: int = 0) -> int:
    """A field of an option's value; 0 where there is none, which turns most options off."""
    fields = re.split("[:,]", options.get(name, ""))
    digits = re.match(r"\d+", fields[position]) if position < len(fields) else None
    return int(digits[0]) if digits else 0


def limits_of(options: Mapping[str, str]) -> dict[str, int]:
    return {name: limit for name in LIMITS if (limit := whole_number(options, name))}


def _pairs(text: str, source: str) -> Iterator[tuple[str, str]]:
    text = re.sub(r"#.*", "", re.sub(r"\r\n?", "\n", text))
    name = None
    for word in _WORD.finditer(text):
        quoted, bare = word.groups()
        if bare and _NAME.fullmatch(bare):
            if name:
                yield name, "1"  # a switch needs no value
            name = bare
        elif name and not (bare or "").startswith('"'):
            yield name, bare or " ".join(quoted.split())
            name = None
        else:
            line = text.count("\n", 0, word.start()) + 1
            cause = "a quotation is not closed" if name else "expected an option, such as -name"
            raise WarpmillError(f"{source}, line {line}: {cause}, at {word[0][:40]!r}")
    if name:
        yield name, "1"


def defaults_for(options: Mapping[str, str]) -> Options:
    """None for text that does not even outline a GPU; Accel-Sim's only with a trace.config."""
    if not _OUTLINE.keys() & options.keys():
        return {}
    is_traced = any(name.startswith(TRACE_TIMING) for name in options)
    return _GPGPUSIM | (_ACCELSIM if is_traced else {})
