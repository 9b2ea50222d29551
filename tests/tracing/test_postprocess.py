"""Records written by hand to nvbit/record.h's layout. tests/gpu checks the real tracer's."""

import io
import json
import random
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from executions import executions
from warpmill._core.errors import WarpmillError
from warpmill.traces import Trace
from warpmill.traces.kernel import Kernel
from warpmill.traces.stream import FULL_MASK, SCATTERED
from warpmill.tracing.postprocess import postprocess
from warpmill.tracing.spool import Spool

FIRST = 700  # the tracer's number for the first instruction
PATTERNED = 1 << 61
CODE = [
    (2, "", "S2R R0, SR_TID.X ;"),
    (0, "", "ISETP.GE.AND P0, PT, R0, 0x4, PT ;"),
    (1, "address", "@P0 LDG.E R2, desc[UR4][R4.64] ;"),
    (0, "", "FADD R2, R2, 1 ;"),
    (2, "address", "LDG.E.STRONG.SYS R3, desc[UR4][R6.64] ;"),
    (0, "", "ISETP.NE.AND P1, PT, R3, RZ, PT ;"),
    (1, "", "@!P1 BRA 0x40 ;"),
    (2, "", "EXIT ;"),
]


def record(warp, place, active=FULL_MASK, passed=None, vector=()):
    guard = 0 if passed is None else 2 if passed else 1
    rest = [guard << 58 | (FIRST + place) << 32 | active, *([passed] if passed else []), *vector]
    return [1 << 47 | (1 + len(rest)) << 37 | warp, *rest]


def poll(warp, address, again):
    return record(warp, 4, vector=[0, address]) + record(warp, 6, passed=None if again else 0)


def spool_of(folder, warps):
    lines = [
        f"{16 * place}\t{starts}\t{4 if values else 0}\t{place}\t{values}\t{sass}\n"
        for place, (starts, values, sass) in enumerate(CODE)
    ]
    (folder / "k.code").write_text("".join(lines))
    kernel = Kernel("k", (warps, 1, 1), (32, 1, 1), 16, 0, 90)
    header = {"kernel": asdict(kernel), "listings": [[FIRST, "k.code"]]}
    (folder / "0.json").write_text(json.dumps(header))
    return Spool(folder)


def trace_of(spool, threads=1):
    stream = io.BytesIO()
    postprocess(spool, 0, stream, threads)
    stream.seek(0)
    return Trace(stream, "processed")


def processed(folder, *chunks, warps=1, patterns=(), threads=1):
    spool = spool_of(Path(tempfile.mkdtemp(dir=folder)), warps)
    spool.launch_folder(0).mkdir()
    for number, words in enumerate(chunks):
        np.array(words, np.int64).tofile(spool.launch_folder(0) / f"{number}.raw")
    np.array(patterns, np.int64).tofile(spool.launch_folder(0) / "patterns")
    return trace_of(spool, threads)


def interleaved(streams, seed, chunks):
    """The warps' records in a random order that keeps each warp's own, cut into chunks."""
    turns = [w for w, stream in enumerate(streams) for _ in stream]
    random.Random(seed).shuffle(turns)
    cursors, size = list(map(iter, streams)), -(-len(turns) // chunks)
    return [
        [word for w in turns[at : at + size] for word in next(cursors[w])]
        for at in range(0, len(turns), size)
    ]


def test_a_guard_narrows_the_first_instruction_of_a_segment_alone(tmp_path):
    words = [
        *record(0, 0),
        *record(0, 2, active=0xFF, passed=0b10110000, vector=[SCATTERED, 40, 8, 96]),
        *record(0, 2, active=0xFF00, passed=0),
        *record(0, 7),
    ]
    stream = executions(processed(tmp_path, words))[0]
    assert [(each.instruction.pc, each.mask, each.vectors) for each in stream] == [
        (0x00, FULL_MASK, []),
        (0x10, FULL_MASK, []),
        (0x20, 0b10110000, [[40, 8, 96]]),
        (0x30, 0xFF, []),
        (0x20, 0, []),
        (0x30, 0xFF00, []),
        (0x70, FULL_MASK, []),
    ]
    load = stream[2].instruction
    assert (load.guard, load.opcode, load.width, load.control) == ("P0", "LDG.E", 4, 2)
    assert load.operands == ("R2", "desc[UR4][R4.64]")


@pytest.mark.parametrize("passed", [None, 0b1011_0100])
def test_a_pattern_gives_the_trace_that_its_lanes_would(tmp_path, passed):
    lanes = [lane for lane in range(32) if (passed or FULL_MASK) >> lane & 1]
    distances = [4 * ((lane ^ 5) - (lanes[0] ^ 5)) for lane in range(32)]
    spelt = [SCATTERED, *(9000 + distances[lane] for lane in lanes)]
    digests = {
        processed(
            tmp_path,
            record(0, 2, passed=passed, vector=vector) * 20_000 + record(0, 7),
            patterns=[4095, *distances],
        ).digest
        for vector in (spelt, [PATTERNED + 4095, 9000])
    }
    assert len(digests) == 1


@pytest.mark.parametrize("patterns", [[0, 1], [4096] + [0] * 32])
def test_damaged_patterns_are_refused(tmp_path, patterns):
    with pytest.raises(WarpmillError, match="patterns are damaged"):
        processed(tmp_path, record(0, 7), patterns=patterns)


@pytest.mark.slow
def test_the_trace_does_not_depend_on_how_warps_were_interleaved(tmp_path):
    streams = [
        [record(w, 2, vector=[4, 4096 * w + 128 * i]) for i in range(2000)] + [record(w, 7)]
        for w in range(50)
    ]
    digests = set()
    for chunks in (1, 2, 12):
        trace = processed(tmp_path, *interleaved(streams, chunks, chunks), warps=50)
        digests.add(trace.digest)
    assert len(digests) == 1
    assert trace.counts.warp_instructions == 50 * 4001
    assert executions(trace)[49][-3].vectors[0][31] == 4096 * 49 + 128 * 1999 + 4 * 31


@pytest.mark.parametrize(("threads", "batch_words"), [(1, 3000), (3, 3000), (3, 70_000)])
@pytest.mark.slow
def test_the_file_does_not_depend_on_threads_or_batches(
    tmp_path, monkeypatch, threads, batch_words
):
    # Warps with and without sequels, some longer than a batch, that fill several frames. Spins
    # run across batches, and the first instruction is new long after the start.
    rng = random.Random(1)
    streams = [
        [record(w, 0)] * (w in (200, 290))
        + [poll(w, 64, again=True)] * rng.choice([0, 3, 3, 700])
        + [
            record(w, 2, vector=[PATTERNED, rng.randrange(1 << 20)])
            for _ in range(rng.choice([1, 20, 130, 400]))
        ]
        + [record(w, 7)]
        for w in range(300)
    ]
    launch = {"warps": 300, "patterns": [0, *(lane % 16 for lane in range(32))]}
    plain = processed(tmp_path, *interleaved(streams, 0, 1), **launch)
    monkeypatch.setattr("warpmill.tracing.postprocess._BATCH_WORDS", batch_words)
    trace = processed(tmp_path, *interleaved(streams, 1, 7), **launch, threads=threads)
    assert (trace.digest, trace.counts, trace.kernel) == (plain.digest, plain.counts, plain.kernel)
    assert trace.kernel.repairs["spin_instructions_dropped"] > 100_000
    assert executions(trace)[299] == executions(plain)[299]


def test_a_launch_that_an_earlier_release_spooled_needs_no_gpu(tmp_path):
    spool_of(tmp_path, 2)
    words = record(1, 0) + record(0, 7) + record(1, 7)
    np.array(words, np.int64).tofile(tmp_path / "0.records")
    (tmp_path / "0.patterns").touch()
    spool = Spool(tmp_path)
    assert 0 in spool
    assert trace_of(spool).digest == processed(tmp_path, words, warps=2).digest


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-12] + b"?" + data[-11:], None],
)
def test_a_damaged_or_lost_chunk_is_refused(tmp_path, damage):
    processed(tmp_path, record(0, 0), record(0, 7))
    (chunk,) = tmp_path.glob("*/0/0.zst")
    chunk.write_bytes(damage(chunk.read_bytes())) if damage else chunk.unlink()
    with pytest.raises(WarpmillError, match=r"records are (damaged|gone)"):
        trace_of(Spool(chunk.parent.parent))


@pytest.mark.parametrize("failed_polls", [2, 3, 5000])
def test_a_spin_keeps_one_failed_poll_and_the_one_that_passed(tmp_path, failed_polls):
    words = poll(0, 64, again=True) * failed_polls + poll(0, 64, again=False) + record(0, 7)
    trace = processed(tmp_path, words)
    assert trace.counts.warp_instructions == 7
    assert trace.kernel.repairs == {"spin_instructions_dropped": 3 * (failed_polls - 1)}


def test_polls_of_different_addresses_are_all_kept(tmp_path):
    words = [word for i in range(9) for word in poll(0, 64 * i, again=i < 8)] + record(0, 7)
    trace = processed(tmp_path, words)
    assert trace.counts.warp_instructions == 28
    assert not trace.kernel.repairs


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (record(0, 2, vector=[4, 0])[:-1], "cut short"),
        (record(0, 99), "damaged"),
        (record(0, 1), "damaged"),
        (record(0, 2), "damaged"),
        (record(0, 2, vector=[SCATTERED, 1, 2]), "damaged"),
        (record(0, 2, vector=[PATTERNED + 4096, 0]), "damaged"),
        ([0, 0], "damaged"),
    ],
)
def test_bad_records_are_refused(tmp_path, words, cause):
    with pytest.raises(WarpmillError, match=rf"/0.*: the records .*{cause}"):
        processed(tmp_path, record(0, 0) + words)


def test_a_missing_warp_is_refused(tmp_path):
    with pytest.raises(WarpmillError, match="warp"):
        processed(tmp_path, record(0, 7) + record(2, 7), warps=3)
