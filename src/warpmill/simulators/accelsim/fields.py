"""The fields within an option that the built-in model does not honour, though it reads others."""

import re
from collections.abc import Mapping
from itertools import zip_longest

from warpmill.simulators.accelsim.options import TRACE_TIMING

_CACHE = (
    "kind sets line ways replacement write allocation write_allocation indexing mshr_kind mshrs "
    "mshr_merges miss_queue result_queue port_bytes"
)
_DRAM_TIMING = "nbk CCD RRD RCD RAS RP RC CL WL CDLR WR nbkgrp CCDL RTPL"
_NAMES = {
    "-gpgpu_clock_domains": "core interconnect L2 DRAM",
    "-gpgpu_shader_core_pipeline": "threads warp_size",
    "-gpgpu_cache:": _CACHE,
    "-gpgpu_dram_timing_opt": _DRAM_TIMING,
    "-dram_write_queue_size": "size high_watermark low_watermark",
    TRACE_TIMING: "latency interval",
    "-ptx_opcode_": "ADD MAX MUL MAD DIV SHFL",
}
# The built-in model's caches are all sectored, with lines of 128 bytes, and LRU.
_LIKE_OURS = {"kind": "S", "line": "128", "replacement": "L"}


def fields_of(name: str, value: str) -> dict[str, str]:
    """By name. Empty for an option that is one thing."""
    if named := re.findall(r"(\w+)=(\w+)", value):
        return dict(named)
    names = next((each.split() for start, each in _NAMES.items() if name.startswith(start)), [])
    texts = [text.strip() for text in re.split("[:,]", value)] if names else []
    pairs = enumerate(zip_longest(names[: len(texts)], texts), 1)
    return {field or f"field{number}": text for number, (field, text) in pairs}


def ignored_fields(name: str, options: Mapping[str, str]) -> str | None:
    """Of an option that is read, as in `-gpgpu_cache:dl2(replacement=F,mshrs=64)`."""
    fields = fields_of(name, options[name])
    honoured = _honoured(name, fields, options)
    left = [f"{key}={text}" for key, text in fields.items() if not _same(text, honoured.get(key))]
    return f"{name}({','.join(left)})" if left else None


def _honoured(name: str, fields: dict[str, str], options: Mapping[str, str]) -> dict[str, str]:
    """The value that the model takes each field to have."""

    def read(*keys: str) -> dict[str, str]:
        return {key: fields[key] for key in keys if key in fields}

    first = next(iter(fields.values()), "")
    if name.startswith("-ptx_opcode_"):
        return dict.fromkeys(fields, first)
    if name == TRACE_TIMING + "int":  # one latency serves integers and FP32
        latency = options.get(TRACE_TIMING + "sp", "").partition(",")[0]
        return {"latency": latency} | read("interval")
    sized = ["sets"] if _same(options.get("-gpgpu_adaptive_cache_config", "0"), "0") else []
    return {
        "-gpgpu_clock_domains": {"interconnect": first, "L2": first} | read("core", "DRAM"),
        "-gpgpu_shader_core_pipeline": {"warp_size": "32"} | read("threads"),
        # Of L1, only the miss registers and, unless it is adaptive, the capacity.
        "-gpgpu_cache:dl1": _LIKE_OURS | {"write": "T"} | read("mshrs", *sized),
        "-gpgpu_cache:dl2": _LIKE_OURS | {"write": "B"} | read("sets", "ways", "mshrs"),
        "-gpgpu_dram_timing_opt": read("nbk", "RRD", "RCD", "RP", "RC", "CL"),
        "-dram_write_queue_size": read("size"),
        TRACE_TIMING + "spec_op_3": read("interval"),
    }.get(name, fields)


def _same(text: str, other: str | None) -> bool:
    try:
        return other is not None and float(text) == float(other)
    except ValueError:
        return text == other
