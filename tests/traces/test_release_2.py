"""Accel-Sim 2.0's text and .tracez. The files here are written from its tracer's source."""

import io
import random
import re
import struct
from itertools import pairwise, product

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from timing.handmade import HEAP, make_trace, sass, tensor_copy
from traces.launches import header_text, kernel_of, read
from warpmill._core.errors import WarpmillError
from warpmill.traces import boxes, export_text, is_trace, list_trace_folder, open_trace
from warpmill.traces.accelsim import source, tracez
from warpmill.traces.kernel import ADDRESS, COMMITS
from warpmill.traces.sass import registers

KERNEL = kernel_of((2, 2, 1), (64, 1, 1))
BY_LANE = " ".join(f"{lane * 16:08x}" if lane in (1, 3) else "00000000" for lane in range(32))
COPY = "0040 00000001 0 UTMALDG.2D.MULTICAST 0 2 0x00000408 1 0x0003 12 4 4 0x9000 6 2 2 252 2 2"
LINES = [
    "0000 ffffffff 1 UR4 ULDC.64 0 0 0 0 NoVal ",
    "0010 00000001 1 UR63 SYNCS.EXCH.64 2 R255 UR4 8 2 0x408 0 0 Val "
    "1 00000000 1 00000000 1 7ffff800001ffffe ",
    "0020 ffffffff 1 R7 BAR.SYNC.DEFER_BLOCKING 0 0 64 0 Val 1 00000003 ",
    "0030 0000000a 1 R255 SYNCS.ARRIVE.TRANS64 2 R255 R2 4 2 0x408 0 0 0 Val "
    f"1 00000000 1 00000000 32 {BY_LANE} ",
    f"{COPY} 0 0 NoVal ",
    "0040 00000000 0 UTMALDG.2D.MULTICAST 0 0 0x0 0 0 0 4 0x0 0 0 0 NoVal ",
    "0050 ffffffff 1 R24 HGMMA.64x8x16.F32 1 R24 1 0 0 0 NoVal ",
    "0060 00000007 1 R2 LDG.E 1 R4 4 2 0x100 8 24 0 0 NoVal ",
    "0070 ffffffff 0 EXIT 0 0 0 0 NoVal ",
]
START, END = (f"0000 ffffffff 0 REPLAY_{end} 0 0 0 0" for end in ("START", "END"))
# A block's id, its cluster's, its position there, and its rank. Clusters are 1 by 2.
PLACES = [(x, y, 0, x, 0, 0, 0, y, 0, y) for y in range(2) for x in range(2)]


def grouped(lines=LINES, **header):
    warps = (f"\nwarp = {warp}\ninsts = {len(lines)}\n" + "\n".join(lines) for warp in range(2))
    body = "\n".join(warps)
    return header_text(KERNEL, **{"version": "6", **header}) + "".join(
        "\n#BEGIN_TB\n\nthread block = {},{},{}\ncluster id = {},{},{}\ncluster cta = {},{},{}\n"
        "cluster rank = {}\n{}\n\n#END_TB\n".format(*place, body)
        for place in PLACES
    )


def raw(lines=LINES, **header):
    return header_text(KERNEL, **{"version": "6", **header}) + "".join(
        " ".join(map(str, [*place[:3], warp, *place[3:], line])) + "\n"
        for line, place, warp in product(lines, PLACES[::-1], range(2))
    )


def packed(lines=LINES, chunk=4, trained=True, **header):
    samples = [f"{number:04x}{line[4:]}".encode() for number in range(20) for line in LINES]
    dictionary = zstandard.train_dictionary(1024, samples, k=64, d=8) if trained else None
    stored = dictionary.as_bytes() if trained else b""
    compress = zstandard.ZstdCompressor(dict_data=dictionary).compress
    data = header_text(KERNEL, **{"version": "6", **header}).encode()
    data += b"\0" + struct.pack("<II", len(stored), chunk) + stored
    size = chunk or len(lines)
    chunks = [lines[first : first + size] for first in range(0, len(lines), size)]
    index = struct.pack("<I", len(PLACES))
    for place in PLACES:
        index += struct.pack("<11I", *place, 2)
        for _ in range(2):
            counts = struct.pack("<II", len(lines), len(chunks))
            index += counts + struct.pack(f"<Q{len(chunks)}I", len(data), *map(len, chunks))
            frames = [compress("\n".join(each).encode()) for each in chunks]
            data += counts + b"".join(struct.pack("<I", len(frame)) + frame for frame in frames)
    return data + index + struct.pack("<Q", len(data))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "kernel"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_trace(path)

    return load


def exported(trace, version=None):
    stream = io.BytesIO()
    export_text(trace, stream, version=version)
    return stream.getvalue().decode()


def rows_of(step):
    starts = np.zeros(1 << 14, np.int64)
    rows, size = boxes.list_rows(np.array([vector[0] for vector in step.vectors]), starts)
    return starts[:rows].tolist(), size


def test_values_copies_and_clusters_are_read(load):
    trace = load(grouped())
    _, set_up, barrier, arrival, copy, idle, product, *_ = read(trace)[7]
    assert trace.kernel.cluster == (1, 2, 1)
    assert set_up.vectors[-1] == (0x7FFFF800_001FFFFE,)
    assert registers(set_up.instruction) == (("UR4", "UR5"), ())
    assert (barrier.instruction.immediate, barrier.vectors) == (64, ((3,) * 32,))
    assert arrival.instruction.values == (ADDRESS, "R255", "R255", "R2")
    assert arrival.vectors[-1] == (16, 48)
    assert copy.vectors[:5] == ((2,), (0x408,), (3,), (12,), (4,))
    assert rows_of(copy) == ([0x9000, 0x9100], 6)
    assert idle.instruction == copy.instruction
    assert product.instruction.operands == ("R24", "R24", COMMITS)


@pytest.mark.parametrize("spell", [grouped, raw, packed])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("0020 ", f"{START}\n0020 "),
        ("0070 ", f"{END}\n0070 "),
        ("R24 1 0 0 0 NoVal", f"R24 1 0 0 0 Val 32 {BY_LANE} 1 00000000"),
        (" 4 0x9000 6 2 2 252 2 2", " 3 6 0x9000 0x9002 0x9004 0x9100 0x9102 0x9104"),
        ("0x9000 6", "0x9000 8"),
        (" 2 2 0 0 NoVal", " 2 2 140737488355328 -9223372036854775807 NoVal"),
    ],
    ids=["start", "end", "sums", "every address", "count with outside", "stray immediates"],
)
def test_every_spelling_gives_one_launch(load, monkeypatch, spell, old, new):
    expected = load(grouped()).digest
    monkeypatch.setattr(source, "CHUNK_BYTES", 61)
    monkeypatch.setattr(tracez, "_BATCH_BYTES", 61)
    assert load(spell("\n".join(LINES).replace(old, new).split("\n"))).digest == expected


@pytest.mark.parametrize("spell", [grouped, raw, packed])
def test_markers_have_no_source_line(load, spell):
    trace = load(spell([f"7 {LINES[0]}", START, *(f"8 {x}" for x in LINES[1:])], line_info=True))
    assert [step.instruction.line for step in read(trace)[0]] == [7, *[8] * 8]


def test_a_tracez_needs_no_dictionary_and_may_have_whole_warps(load):
    assert load(packed(chunk=0, trained=False)).digest == load(grouped()).digest


def test_a_folder_lists_its_tracez_before_the_raw_text(tmp_path):
    name = "kernel-1-ctx_0x5a"
    (tmp_path / f"{name}.tracez").write_bytes(packed())
    (tmp_path / f"{name}.trace").write_text(raw())
    assert list_trace_folder(tmp_path) == [tmp_path / f"{name}.tracez"]
    (tmp_path / "kernelslist.g").write_text(f"{name}.tracez\n")
    assert list_trace_folder(tmp_path) == [tmp_path / f"{name}.tracez"]
    assert is_trace(tmp_path / f"{name}.tracez")


def test_text_is_written_back_in_its_own_layout_or_the_older_one(load):
    assert exported(load(grouped())) == grouped()
    valueless = grouped([re.sub("(No)?Val .*", "", line) for line in LINES], version="5")
    assert exported(load(valueless)) == valueless
    with pytest.raises(WarpmillError, match=r"needs the operands of SYNCS\.EXCH\.64"):
        exported(load(valueless), 6)
    older = exported(load(grouped()), 5)
    assert not re.search("cluster id|UR|Val", older)
    assert (
        "0 UTMALDG.2D.MULTICAST 0 0 0 \n0050 ffffffff 1 R24 HGMMA.64x8x16.F32 1 R24 0 0 " in older
    )
    assert load(older).counts == load(grouped()).counts


def test_sass_is_written_as_version_6():
    to_global = {"UR8": 0x200, "UR9": 0x7F, "UR6": 0x400, "UR7": 0, "UR4": 3}
    steps = [
        sass("SYNCS.EXCH.64 URZ, [UR8], UR4", (0x408, 0), mask=1, UR4=0x1FFFFE, UR5=0x7FFFF800),
        sass("SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R3+URZ], R0", (0x408, 0), R0=1 << 31),
        sass("BAR.ARV 0x1, 0x80"),
        tensor_copy(row=6, receivers=0b11),
        sass("UBLKCP.G.S [UR8], [UR6], UR4", **to_global),
        sass("HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0"),
    ]
    text = exported(make_trace(steps, blocks=2, cluster=(2, 1, 1)), 6)
    assert "version = 6\n" in text
    assert "= 1,0,0\ncluster id = 0,0,0\ncluster cta = 1,0,0\ncluster rank = 1\n" in text
    row = "1 " * 127
    assert [line[14:] for line in text.splitlines()[-8:-2]] == [
        "1 UR63 SYNCS.EXCH.64 2 R255 UR4 8 2 0x408 0 0 Val "
        "1 00000000 1 00000000 1 7ffff800001ffffe ",
        "0 SYNCS.PHASECHK.TRANS64.TRYWAIT 2 R3 R0 4 1 0x408 0 0 0 Val 1 00000000 1 80000000 ",
        "0 BAR.ARV 0 0 1 128 Val ",
        f"0 UTMALDG.2D.MULTICAST 0 1 0x00008000 1 0x0003 256 256 4 {HEAP + 6 * 1024:#x} 256 "
        f"{row}897 {row}0 0 NoVal ",
        "0 UBLKCP.G.S 0 16 0x00000000 0 48 0 4 0x7f00000200 3 16 16 0 0 NoVal ",
        "1 R24 HGMMA.64x8x16.F32 1 R24 1 0 0 0 NoVal ",
    ]
    with pytest.raises(WarpmillError, match=r"needs the addresses of UTMALDG\.2D"):
        exported(make_trace([sass("UTMALDG.2D R0, R0", (0x400, 0), plain=0)]), 6)


def copy_of(load, addresses, element):
    steps = " ".join(str(after - before) for before, after in pairwise(addresses))
    line = f"0000 00000001 0 UTMASTG.5D 0 {element} 0x0 0 0 0 4 {addresses[0]:#x} 1 {steps} 0 0"
    trace = load(grouped([line, LINES[-1]]))
    return trace, *rows_of(read(trace)[0][0])


@settings(max_examples=25)
@given(
    element=st.sampled_from([1, 2, 8]),
    counts=st.lists(st.integers(1, 4), min_size=1, max_size=5),
    gaps=st.lists(st.integers(1, 3), min_size=5, max_size=5),
    order=st.permutations(range(1, 5)),
)
def test_a_box_keeps_every_address(load, element, counts, gaps, order):
    counts, steps, step = [*counts, 1, 1, 1, 1][:5], [element] * 5, element * counts[0]
    for dimension in order:
        steps[dimension] = step * gaps[dimension]
        step = steps[dimension] * counts[dimension]
    places = product(*map(range, counts[::-1]))
    addresses = [HEAP + int(np.dot(place, steps[::-1])) for place in places]
    trace, starts, size = copy_of(load, addresses, element)
    assert [start + at for start in starts for at in range(0, size, element)] == addresses
    assert not trace.kernel.repairs


def test_rows_that_form_no_box_are_spread_and_counted(load):
    addresses = [HEAP + 64 * pixel + at for pixel in (0, 1, 2, 5, 6, 8, 12) for at in (0, 16)]
    trace, starts, size = copy_of(load, addresses, 16)
    assert (starts, size) == ([HEAP + 128 * row for row in range(7)], 32)
    assert trace.kernel.repairs == {"irregular_copies": 8}


def test_a_copy_that_is_wholly_out_of_bounds_has_no_rows(load):
    assert copy_of(load, [0], 2)[1] == []


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("cluster cta = 0,1,0", "cluster cta = 0,2,0", r"clusters of \(1,3,1\) do not divide"),
        ("cluster rank = 0", "cluster size = 0", "expected warp 0"),
        ("Val 1 00000003", "Val 2 00000003", "not an instruction"),
        ("Val 1 00000003", "Val", "not an instruction"),
        ("8 24 0 0 NoVal", "8 0 0 NoVal", "lacks a field"),
        ("12 4 4 0x9000", "12 4 2 0x9000", "addresses do not fit"),
        ("MULTICAST 0 2 0x", "MULTICAST 0 99999 0x", "addresses do not fit"),
        ("version = 6", "version = 7", "too new"),
    ],
)
def test_a_fault_is_named(load, old, new, complaint):
    with pytest.raises(WarpmillError, match=rf"kernel, line \d+: .*{complaint}"):
        load(grouped().replace(old, new, 1))


def test_a_tracez_that_unpacks_to_too_much_is_refused_at_once(load):
    with pytest.raises(WarpmillError, match="not the 1 lines that the index says"):
        load(packed(["\n" * (1 << 22)], trained=False))
    with pytest.raises(WarpmillError, match=r"the line is over \d+ bytes long"):
        load(packed([" " * (1 << 22)], trained=False))


@pytest.mark.slow
def test_a_tracez_cut_anywhere_is_refused(load):
    whole = packed()
    for size in [*range(0, len(whole), 97), *range(len(whole) - 12, len(whole))]:
        with pytest.raises(WarpmillError):
            load(whole[:size])


@pytest.mark.parametrize("spell", [grouped, raw, packed])
@pytest.mark.slow
def test_a_damaged_byte_is_refused_in_one_line_or_changes_no_count(load, spell):
    whole, rng, refused = spell(), random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(whole if spell is packed else whole.encode())
        damaged[rng.randrange(len(damaged))] = rng.choice(b"\0\n -,09fR=\xff")
        try:
            assert load(bytes(damaged)).counts[:3] == (4, 8, 8 * len(LINES))
        except WarpmillError as error:
            assert re.fullmatch(r".*kernel(, line \d+)?: .+", str(error))
            refused += 1
    assert refused > 20
