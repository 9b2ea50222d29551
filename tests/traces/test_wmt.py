import gc
import io
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traces.launches import (
    EXIT,
    LISTED_CODE,
    SASS_CODE,
    Step,
    grouped_text,
    kernel_of,
    opened,
    pieces_of,
    random_launch,
    raw_text,
    read,
    steps_in,
    write,
)
from warpmill._core.errors import WarpmillError
from warpmill.traces import TraceWriter, open_trace, transcode
from warpmill.traces.kernel import Cut
from warpmill.traces.stream import FULL_MASK, PIECE_WORDS, SCATTERED, Pieces
from warpmill.traces.wmt.decode import Decoder
from warpmill.traces.wmt.frames import FrameReader, FrameWriter, Kind

CODE = [*LISTED_CODE, *SASS_CODE]
SMALL = write(kernel_of(), random_launch(3, kernel_of(), CODE, lengths=[40]))
LOAD = LISTED_CODE[1]


@pytest.fixture(scope="module")
def large():
    """Several openings frames, and enough sequels for the later ones to need the dictionary."""
    kernel = kernel_of((200, 1, 1), (32, 1, 1), cut=Cut(3, 8))
    launch = random_launch(1, kernel, CODE, lengths=(2, 200, 400, 900))
    return kernel, launch, write(kernel, launch)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    grid=st.tuples(*[st.integers(1, 3)] * 3),
    threads=st.integers(1, 70),
    cut=st.sampled_from([None, Cut(1, 2), Cut(2, 5)]),
    compress=st.booleans(),
)
def test_a_launch_is_read_as_it_was_written(seed, grid, threads, cut, compress):
    kernel = kernel_of(grid, (threads, 1, 1), cut=cut, repairs={"spin": 2}, extras={"note": "é"})
    launch = random_launch(seed, kernel, CODE)
    trace = opened(write(kernel, launch, compress=compress))
    steps = [step for warp in launch.values() for step in warp]
    assert trace.kernel == kernel
    assert read(trace) == launch
    assert trace.code == tuple(dict.fromkeys(step.instruction for step in steps))
    lanes = sum(step.mask.bit_count() for step in steps)
    assert trace.counts == (len(launch) // kernel.warps_per_block, len(launch), len(steps), lanes)


def test_long_warps_come_in_bounded_pieces_in_any_order(large):
    _, launch, content = large
    trace = opened(content)
    frames = list(trace.openings())
    assert len(frames) > 1
    assert sum(frame.sequels.sum() for frame in frames) > 10
    for (warps, start, words), first_sequel, sequels in reversed(frames):
        for at in reversed(range(len(warps))):
            numbers = range(first_sequel[at], first_sequel[at] + sequels[at])
            pieces = [words[start[at] : start[at + 1]], *map(trace.sequel, numbers)]
            assert max(map(len, pieces)) <= PIECE_WORDS
            assert list(steps_in(np.concatenate(pieces), trace.code)) == launch[warps[at]]


@pytest.mark.parametrize("block", [1, 4, 185, 194, 195, 900])
def test_reading_starts_at_a_thread_block(large, block):
    _, launch, content = large
    assert read(opened(content), block) == {w: steps for w, steps in launch.items() if w >= block}


def test_the_file_depends_on_neither_batching_nor_numbering(large):
    kernel, launch, content = large
    assert write(kernel, launch, [EXIT, LOAD._replace(pc=999), *CODE[::-1]], batch=37) == content


def test_the_digest_follows_the_launch_but_not_compression_or_extras():
    kernel, launch = kernel_of(), random_launch(5, kernel_of())
    digest = opened(write(kernel, launch)).digest
    assert (
        opened(write(replace(kernel, extras={"id": "2"}), launch, compress=False)).digest == digest
    )
    assert opened(write(replace(kernel, registers=17), launch)).digest != digest
    assert opened(write(kernel, launch | {3: [*launch[3], Step(EXIT, 0)]})).digest != digest


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_version_is_still_read_and_the_last_written(version):
    """If this fails, the format has changed: raise its version."""
    kernel = kernel_of()
    launch = random_launch(8, kernel, CODE, lengths=[30])
    with open_trace(Path(__file__).with_name(f"version-{version}.wmt")) as trace:
        assert read(trace) == launch
        assert (trace.digest == opened(write(kernel, launch)).digest) == (version == 2)


@pytest.mark.parametrize(
    ("mask", "given", "stored"),
    [
        (0b1101, [SCATTERED, 100, 108, 112], [4, 100]),
        (0b1101, [SCATTERED, 100, 104, 108], [SCATTERED, 100, 104, 108]),
        (0b0100, [SCATTERED, 100], [0, 100]),
        (0b0100, [16, 100], [0, 100]),
    ],
)
def test_a_vector_has_one_spelling(mask, given, stored):
    stream = io.BytesIO()
    writer = TraceWriter(stream, kernel_of((1, 1, 1), (32, 1, 1)))
    writer.add(pieces_of([(0, []), (0, [1 << 56 | mask, *given]), (0, [])]))
    writer.finish([LOAD])
    assert next(opened(stream.getvalue()).pieces()).words[1:].tolist() == stored


def test_a_regular_loop_costs_almost_nothing():
    warp, turn = np.mgrid[:4096, :100]
    base = 0x7F00_0000_0000 + 128 * warp + (turn << 20)
    body = np.broadcast_arrays(1 << 56 | FULL_MASK, 4, base, 1 << 32 | FULL_MASK)
    stream = io.BytesIO()
    writer = TraceWriter(stream, kernel_of((2048, 1, 1)))
    writer.add(Pieces(np.arange(4096), np.arange(4097) * 400, np.stack(body, -1).ravel()))
    writer.finish([LOAD, LISTED_CODE[5]])
    assert opened(stream.getvalue()).counts.warp_instructions == 819_200
    assert stream.tell() < 3000


@pytest.mark.parametrize(
    ("warps", "complaint"),
    [
        ([0, 1, 3], r"warp 0 of thread block \(1,0,0\) is missing"),
        ([0, 1, 2], r"warp 1 of thread block \(1,0,0\) is missing"),
        ([], r"warp 0 of thread block \(0,0,0\) is missing"),
        ([0, 1, 0], "out of order"),
        ([0, 1, 2, 3, 4], "off the grid"),
    ],
)
def test_the_writer_wants_exactly_the_warps_of_the_header(warps, complaint):
    writer = TraceWriter(io.BytesIO(), kernel_of())
    with pytest.raises(WarpmillError, match=complaint):
        writer.add(pieces_of([(warp, [FULL_MASK]) for warp in warps]))
        writer.finish([EXIT])


@pytest.mark.parametrize(
    "words", [[1 << 56 | 3, SCATTERED, 1], [1 << 56, 0, 0], [3], [1 << 56 | 3, 0, 0, 3], [1 << 32]]
)
def test_the_writer_refuses_words_that_do_not_fit_the_code(words):
    writer = TraceWriter(io.BytesIO(), kernel_of((1, 1, 1), (32, 1, 1)))
    with pytest.raises(ValueError, match=r"vectors|`code` has 1"):
        writer.add(pieces_of([(0, words)]))
        writer.finish([LOAD])


def test_the_final_header_replaces_the_first():
    stream, kernel = io.BytesIO(), kernel_of((1, 1, 1), (32, 1, 1))
    writer = TraceWriter(stream, kernel)
    writer.add(pieces_of([(0, [FULL_MASK])]))
    digest = writer.finish([EXIT], replace(kernel, repairs={"spin": np.int64(9)}))
    trace = opened(stream.getvalue())
    assert (trace.kernel.repairs, trace.digest) == ({"spin": 9}, digest)


def test_transcoding_takes_one_trace_after_another(large):
    source, plain = io.BytesIO(large[2] + SMALL), io.BytesIO()
    digests = [transcode(source, plain, compress=False) for _ in range(2)]
    assert digests == [opened(large[2]).digest, opened(SMALL).digest]
    assert plain.tell() > source.tell()
    plain.seek(0)
    for original in (large[2], SMALL):
        packed = io.BytesIO()
        transcode(plain, packed, compress=True)
        assert packed.getvalue() == original


def test_transcoding_notices_other_content_under_the_digest():
    other = write(kernel_of(), random_launch(4, kernel_of()))
    with pytest.raises(WarpmillError, match="does not match its digest"):
        transcode(io.BytesIO(other[:-49] + SMALL[-49:]), io.BytesIO(), True)


def test_every_damaged_byte_and_every_cut_is_refused():
    rng = random.Random(1)
    for at in [*range(40), *range(40, len(SMALL), 23), *range(len(SMALL) - 150, len(SMALL))]:
        flipped = bytearray(SMALL)
        flipped[at] ^= 1 << rng.randrange(8)
        for damaged in (SMALL[:at], flipped, SMALL[:at] + SMALL[at + 1 :]):
            with pytest.raises(WarpmillError, match=r"^memory\.wmt, byte \d+: "):
                opened(damaged).verify()
            with pytest.raises(WarpmillError, match=r"^memory\.wmt, byte \d+: "):
                read(opened(damaged))


def test_nonsense_under_a_good_checksum_stays_inside_the_decoders_arrays():
    content = FrameReader(io.BytesIO(SMALL), "").read(Kind.OPENINGS)
    code, rng, refused = opened(SMALL).code, random.Random(2), 0
    decoder = Decoder(code)
    for _ in range(2000):
        damaged = bytearray(content)
        damaged[rng.randrange(min(len(content), 700))] = rng.randrange(256)
        if decoded := decoder.decode(bytes(damaged)):
            assert decoded[1][-1] == len(decoded[0])
        else:
            refused += 1
    assert refused > 500


def test_a_table_that_is_no_table_is_refused():
    stream = io.BytesIO()
    frames = FrameWriter(stream, compress=False)
    for kind in (Kind.HEADER, Kind.CODE, Kind.EXTRAS):
        frames.write(kind, b"[]")
    frames.finish()
    with pytest.raises(WarpmillError, match="a table does not parse"):
        opened(stream.getvalue())


def test_a_newer_version_is_refused_by_number():
    with pytest.raises(WarpmillError, match=r"byte 6: .* version 3, .* upgrade warpmill"):
        opened(SMALL[:6] + b"\x03" + SMALL[7:])


def python(script, *arguments, **environment):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


def test_header_code_and_checking_need_no_numba(tmp_path):
    (tmp_path / "a.wmt").write_bytes(SMALL)
    script = (
        "import sys; from warpmill.traces import open_trace; trace = open_trace(sys.argv[1]);"
        "trace.verify(); print(trace.digest, bool(trace.code), 'numba' in sys.modules)"
    )
    assert python(script, tmp_path / "a.wmt") == f"{opened(SMALL).digest} True False"


def test_everything_works_without_the_jit(tmp_path):
    kernel = kernel_of()
    launch = random_launch(3, kernel, lengths=[40])
    (tmp_path / "a.trace").write_text(raw_text(kernel, launch))
    script = (
        "import sys; from warpmill.traces import export_text, open_trace;"
        "export_text(open_trace(sys.argv[1]), sys.stdout.buffer)"
    )
    text = python(script, tmp_path / "a.trace", NUMBA_DISABLE_JIT="1", PYTHONWARNINGS="ignore")
    assert text == grouped_text(kernel, launch).strip()


def test_a_finished_writer_is_freed_without_the_garbage_collector(large):
    """Its buffers are tens of megabytes, and a job writes hundreds of traces."""

    def count_writers():
        return sum(type(each) is TraceWriter for each in gc.get_objects())

    gc.disable()
    try:
        before = count_writers()
        write(*large[:2])
        assert count_writers() == before
    finally:
        gc.enable()
