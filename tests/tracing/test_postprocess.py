"""Records written by hand to nvbit/record.h's layout. tests/gpu checks the real tracer's."""

import io
import json
import random
from dataclasses import asdict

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


def processed(folder, words, warps=1, patterns=()):
    lines = [
        f"{16 * place}\t{starts}\t{4 if values else 0}\t{place}\t{values}\t{sass}\n"
        for place, (starts, values, sass) in enumerate(CODE)
    ]
    (folder / "k.code").write_text("".join(lines))
    kernel = Kernel("k", (warps, 1, 1), (32, 1, 1), 16, 0, 90)
    header = {"kernel": asdict(kernel), "listings": [[FIRST, "k.code"]]}
    (folder / "0.json").write_text(json.dumps(header))
    np.array(words, np.int64).tofile(folder / "0.records")
    np.array(patterns, np.int64).tofile(folder / "0.patterns")
    stream = io.BytesIO()
    postprocess(Spool(folder), 0, stream)
    stream.seek(0)
    return Trace(stream, "processed")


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


def test_the_trace_does_not_depend_on_how_warps_were_interleaved(tmp_path):
    # Long enough to span several batches.
    streams = [
        [record(w, 2, vector=[4, 4096 * w + 128 * i]) for i in range(2000)] + [record(w, 7)]
        for w in range(50)
    ]
    turns = [w for w, stream in enumerate(streams) for _ in stream]
    digests = set()
    for seed in (None, 1, 2):
        if seed:
            random.Random(seed).shuffle(turns)
        cursors = list(map(iter, streams))
        trace = processed(tmp_path, [word for w in turns for word in next(cursors[w])], warps=50)
        digests.add(trace.digest)
    assert len(digests) == 1
    assert trace.counts.warp_instructions == 50 * 4001
    assert executions(trace)[49][-3].vectors[0][31] == 4096 * 49 + 128 * 1999 + 4 * 31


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
    with pytest.raises(WarpmillError, match=rf"0\.records: .* {cause}"):
        processed(tmp_path, record(0, 0) + words)


def test_a_missing_warp_is_refused(tmp_path):
    with pytest.raises(WarpmillError, match="warp"):
        processed(tmp_path, record(0, 7) + record(2, 7), warps=3)
