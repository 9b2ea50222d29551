"""Checking the files of Accel-Sim's tracer, of any generation, without changing them.

Its tools end with status 0 whatever they have lost. Only what all generations write alike is read
here: the header, and each line's mask and opcode.
"""

import re
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from warpmill._core.errors import WarpmillError
from warpmill._core.files import decode, open_bytes
from warpmill.profiling.signatures import Signature
from warpmill.traces.geometry import impossible_field
from warpmill.traces.kernel import Kernel

_CHUNK_BYTES = 1 << 22
_HEADER_BYTES = 1 << 16
_FIELD = re.compile(r"^-([^=\n]+?) = ([^\n]*)$", re.MULTILINE)
_NUMBERS = {"shared_bytes": "shmem", "registers": "nregs", "binary_version": "binary version"}
_VERSIONS = {"nvbit": "nvbit version", "trace_version": "accelsim tracer version"}
_INSTRUCTION = re.compile(rb" ([0-9a-f]{8}) \d (?:U?R\d+ )*([A-Z]\w*)")
_WARP_LENGTH = re.compile(rb"\ninsts = (\d+)")
# Accel-Sim 2.0 puts these around spin loops. They are not instructions.
_MARKERS = ("REPLAY_START", "REPLAY_END")
_INDEX_POINTER_BYTES = 8


class Survey(NamedTuple):
    """Of a raw trace. An LDGSTS has two lines there, and counts once."""

    warp_instructions: int
    facts: dict[str, Any]


def read_facts(raw: Path, launch: Signature) -> dict[str, Any]:
    """The header of the trace of `launch`."""
    with closing(_chunks(raw, _HEADER_BYTES)) as chunks:
        start = next(chunks, b"").partition(b"\n#")[0]
    fields = dict(_FIELD.findall(decode(start, raw)))
    try:
        grid, block = (_dim(fields[key]) for key in ("grid dim", "block dim"))
        numbers: dict[str, Any] = {name: int(fields[key]) for name, key in _NUMBERS.items()}
        kernel = Kernel(fields["kernel name"], grid, block, **numbers)
    except (KeyError, ValueError) as error:
        raise WarpmillError(f"{raw}: its header is incomplete or damaged: {error}") from error
    if (written := Signature(kernel.name, grid, block)) != launch:
        raise WarpmillError(f"{raw} is of {written}, but the tracer's table has {launch}")
    if impossible_field(kernel):
        values = ", ".join(f"{key} = {fields[key]}" for key in _NUMBERS.values())
        raise WarpmillError(
            f"{raw}: the tracer wrote an impossible header ({values}), as it does with CUDA 13 "
            "until it is patched: see docs/simulators.md"
        )
    return {
        "kernel": {"name": kernel.name, "grid": grid, "block": block, **numbers},
        "stream": fields.get("cuda stream id", "0"),
        "versions": {name: fields[key] for name, key in _VERSIONS.items() if key in fields},
    }


def survey_raw(raw: Path, reported_lines: int) -> Survey:
    found: Counter[tuple[bytes, bytes]] = Counter()
    for chunk in _chunks(raw, _CHUNK_BYTES):
        found.update(_INSTRUCTION.findall(chunk))
    opcodes: Counter[str] = Counter()
    lanes: Counter[str] = Counter()
    for (mask, name), count in found.items():
        if (opcode := name.decode()) not in _MARKERS:
            opcodes[opcode] += count
            lanes[opcode] += count * int(mask, 16).bit_count()
    lines = opcodes.total()
    # Fewer are in order where the tracer leaves out the turns of spin loops, which it can from
    # the generation on that compresses. An .xz that is cut short shows by itself.
    if not lines or (raw.suffix != ".xz" and lines % 2**32 != reported_lines):
        raise WarpmillError(
            f"{raw} has {lines:,} instructions, and the tracer counted {reported_lines:,}"
        )
    for tally in (opcodes, lanes):
        tally["LDGSTS"] //= 2
    facts = {"thread_instructions": lanes.total(), "opcodes": dict(sorted((+opcodes).items()))}
    return Survey(opcodes.total(), facts)


def check_grouped(grouped: Path, facts: dict[str, Any], raw: Survey) -> None:
    if grouped.suffix == ".tracez":
        size = grouped.stat().st_size - _INDEX_POINTER_BYTES
        with grouped.open("rb") as stream:
            stream.seek(max(size, 0))
            if not 0 < int.from_bytes(stream.read(), "little") < size:
                raise WarpmillError(f"{grouped} is cut short: it does not end in an index")
        return
    blocks = instructions = 0
    for chunk in _chunks(grouped, _CHUNK_BYTES):
        blocks += chunk.count(b"#END_TB")
        instructions += sum(map(int, _WARP_LENGTH.findall(b"\n" + chunk)))
    whole = prod(facts["kernel"]["grid"])
    # It takes ARRIVES.LDGSTSBAR for half of a pair too, and so drops some of those.
    least = raw.warp_instructions - raw.facts["opcodes"].get("ARRIVES", 0)
    if blocks != whole or instructions < least:
        raise WarpmillError(
            f"{grouped} has {blocks:,} of {whole:,} thread blocks and {instructions:,} of "
            f"{raw.warp_instructions:,} instructions"
        )


def _dim(text: str) -> tuple[int, int, int]:
    x, y, z = map(int, text.strip("()").split(","))
    return x, y, z


def _chunks(path: Path, size: int) -> Generator[bytes, None, None]:
    """Each ends with a whole line."""
    with open_bytes(path) as stream:
        while chunk := stream.read(size):
            yield chunk + stream.readline()
