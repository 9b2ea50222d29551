import gzip
import io
import lzma
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traces.launches import (
    EXIT,
    LISTED_CODE,
    Step,
    grouped_text,
    kernel_of,
    listed,
    random_launch,
    raw_text,
    read,
)
from warpmill._core.errors import WarpmillError
from warpmill.traces import export_text, open_trace
from warpmill.traces.accelsim import source
from warpmill.traces.stream import FULL_MASK

KERNEL = kernel_of()
LOAD = Step(LISTED_CODE[1], 0b0111, ((0x100, 0x108, 0x120),))
LAUNCH = {warp: [Step(LISTED_CODE[0], FULL_MASK), LOAD, Step(EXIT, FULL_MASK)] for warp in range(4)}
GROUPED, RAW = grouped_text(KERNEL, LAUNCH), raw_text(KERNEL, LAUNCH)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "kernel"

    def load(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_trace(path)

    return load


def with_columns(launch, immediates=True, line_info=False):
    def column(each):
        line = each.pc // 32 if line_info else None
        return each._replace(immediate=each.immediate if immediates else None, line=line)

    return {
        warp: [step._replace(instruction=column(step.instruction)) for step in steps]
        for warp, steps in launch.items()
    }


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    grid=st.tuples(*[st.integers(1, 2)] * 3),
    layout=st.sampled_from(
        [("1.2", 0, 0), ("3", 0, 0), ("4", 0, 1), ("4", 1, 0), ("5", 1, 0), ("5", 1, 1)]
    ),
    every_address=st.booleans(),
)
def test_raw_and_grouped_text_of_every_version_give_the_launch(
    load, seed, grid, layout, every_address
):
    version, immediates, line_info = layout
    kernel = kernel_of(grid, (11, 3, 1), shared_base=0x7F00_0000_0000)
    launch = with_columns(random_launch(seed, kernel), immediates, line_info)
    grouped = load(grouped_text(kernel, launch, version, line_info, every_address))
    assert read(grouped) == launch
    assert (
        load(raw_text(kernel, launch, version, line_info, every_address)).digest == grouped.digest
    )
    exported = io.BytesIO()
    export_text(grouped, exported)
    again = load(exported.getvalue())
    assert (again.digest, again.kernel) == (grouped.digest, grouped.kernel)
    if version != "1.2":
        assert exported.getvalue().decode() == grouped_text(kernel, launch, version, line_info)


@pytest.mark.parametrize("spell", [grouped_text, raw_text])
def test_chunks_may_end_anywhere(load, monkeypatch, spell):
    launch = random_launch(2, KERNEL, lengths=[40])
    monkeypatch.setattr(source, "CHUNK_BYTES", 61)
    assert read(load(spell(KERNEL, launch))) == launch


LOOP = [Step(listed(0x10 * n, "IADD3", "R10", "R20 R30"), FULL_MASK) for n in range(3)]


@pytest.mark.parametrize(
    "odd",
    [
        Step(listed(0x1010, "IADD3", "R10", "R20 R30"), FULL_MASK),
        Step(listed(0x10, "IADD3", "R11", "R20 R30"), FULL_MASK),
        Step(listed(0x10, "IADD3", "R10", "R20 R31"), FULL_MASK),
        LOOP[1]._replace(mask=FULL_MASK - 1),
        Step(LOOP[1].instruction._replace(immediate=1), FULL_MASK),
    ],
)
def test_one_character_tells_a_line_from_those_of_a_loops_earlier_turns(load, odd):
    steps = [*LOOP * 3, LOOP[0], odd, LOOP[2], *LOOP * 2, Step(EXIT, FULL_MASK)]
    launch = dict.fromkeys(range(4), steps)
    assert read(load(grouped_text(KERNEL, launch))) == launch


def test_a_fault_after_a_loop_has_its_line_number(load):
    text = grouped_text(KERNEL, {warp: [*LOOP * 9, Step(EXIT, FULL_MASK)] for warp in range(4)})
    line = text[: text.index("warp = 1")].count("\n") - 1
    with pytest.raises(WarpmillError, match=f"line {line}: .* has more instructions"):
        load(text.replace("insts = 28", "insts = 27"))


SAVED = {
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "two xz streams": lambda text: b"".join(
        lzma.compress(part.encode(), preset=0) for part in (text[:500], text[500:])
    ),
    "gzip": lambda text: gzip.compress(text.encode()),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no final newline": str.rstrip,
    "no trailing spaces": lambda text: text.replace(" \n", "\n"),
    "no blank lines": lambda text: re.sub("\n+", "\n", text),
    "tabs and indents": lambda text: text.replace(" R", "\tR").replace("\n", "\n  "),
    "remarks": lambda text: "# from the lab\n" + text.replace("EXIT 0 0 0 \n", "EXIT 0 0 0\n# x\n"),
}


@pytest.mark.parametrize("text", [GROUPED, RAW], ids=["grouped", "raw"])
@pytest.mark.parametrize("way", SAVED)
@pytest.mark.slow
def test_text_as_people_save_it(load, text, way):
    assert load(SAVED[way](text)).digest == load(GROUPED).digest


@pytest.mark.parametrize(("spell", "line_info"), [(raw_text, 0), (raw_text, 1), (grouped_text, 1)])
@pytest.mark.parametrize("chunk", [50, 1 << 20])
def test_an_ldgsts_pair_is_one_instruction_with_the_global_address(
    load, monkeypatch, spell, line_info, chunk
):
    copy = listed(0x20, "LDGSTS.E", "", "R1 R2", width=4)
    shared, in_global, idle = Step(copy, 3, ((0, 4),)), Step(copy, 3, ((800, 900),)), Step(copy, 0)
    rest = [Step(listed(0x30, "ARRIVES.LDGSTSBAR.64"), 3)] * 2 + [Step(EXIT, 3)]
    paired = dict.fromkeys(range(4), [shared, in_global] * 2 + [idle] * 4 + rest)
    joined = dict.fromkeys(range(4), [in_global] * 2 + [idle] * 2 + rest)
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    trace = load(spell(KERNEL, with_columns(paired, line_info=line_info), "5", line_info))
    assert read(trace) == with_columns(joined, line_info=line_info)


def test_stored_values_of_a_forks_tracer_survive(load):
    stores = "32 0 STORE_DATA I32 1 REG0:T0:0x0000002a T1:0xffffffff T2:0x00000007  \n"
    text = GROUPED.replace("8 24 0 \n", f"8 {stores}")
    trace, exported = load(text), io.BytesIO()
    assert read(trace)[0][1].vectors == ((0x100, 0x108, 0x128), (42, 2**32 - 1, 7))
    export_text(trace, exported)
    assert exported.getvalue().decode() == text


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


# What is replaced, by what, what stands on the line to be blamed, and the complaint.
GROUPED_FAULTS = [
    ("insts = 3", "insts = 4", "warp = 1", r"warp 0 .* has 3 instructions, but line 24 says"),
    ("insts = 3", "insts = 2", "1000 ", r"warp 0 .* has more instructions, but line 24 says"),
    ("insts = 3", "insts = 0", "insts", r"warp 0 of thread block \(0,0,0\) is missing"),
    ("warp = 1", "warp = 2", "warp = 2", r"warp 1 of thread block \(0,0,0\) is missing"),
    ("block = 0,0,0", "block = 1,0,0", "thread block", r"thread block \(0,0,0\) is missing"),
    ("(64,1,1)", "(96,1,1)", "#END_TB", r"warp 2 of thread block \(0,0,0\) is missing"),
    ("(64,1,1)", "(32,1,1)", "warp = 1", "expected '#END_TB'"),
    ("(2,1,1)", "(1,1,1)", "block = 1", "one block more than the grid"),
    ("(2,1,1)", "(0,1,1)", "-grid", "impossible header: grid dim"),
    ("(2,1,1)", "(2,1)", "-grid", "expected a value such as"),
    ("(64,1,1)", "(64,64,1)", "-block", "1 to 1024 threads"),
    ("nregs = 16", "nregs = 300", "-nregs", "at most 255 registers"),
    ("shmem = 256", "shmem = 1152080336", "-shmem", "impossible header: shmem"),
    ("shmem = 256", "shmem = -9", "-shmem", "CUDA 13.* -9, nregs = 16, binary version = 80: copy"),
    ("version = 80", "version = 329122848", "-binary", "impossible header: binary version"),
    ("-nregs = 16\n", "", "#BEGIN_TB", "no '-nregs' line"),
    ("-nregs = 16\n", "-nregs = 16\n-nregs = 8\n", "-nregs = 8", "twice"),
    ("0 0 -7 ", "0 0 -7 0 ", "0000 f", "unexpected fields"),
    ("0 0 -7 ", "0 0 -7 NoVal ", "0000 f", "unexpected fields"),
    ("be trusted", "be\0trusted", "#traces", "it has a NUL byte"),
    ("#traces", "\0" * 20, "\0", "it has a NUL byte"),
    ("#traces", "traces", "traces", "not an instruction"),
    ("8 24 0 ", "8 24 ", "0010 ", "lacks a field"),
    ("8 24 0 ", "8 24 8 0 ", "0010 ", "unexpected fields"),
    ("8 24 0 ", "", "0010 ", "addresses do not fit"),
    ("8 2 0x100", "8 7 0x100", "0010 ", "addresses do not fit"),
    ("7 1 R2 LDG.E.64 1 R4 8 2 0x100 8 24", "5 1 R2 LDG 1 R4 8 1 0x100 8", "0010 ", "do not fit"),
    ("0010 00000007", "0010 100000007", "0010 ", "not an instruction"),
    ("0010 00000007", "0010 0000000g", "0010 ", "not an instruction"),
    ("1 R4 8", "1 X4 8", "0010 ", "'X4' is not a register"),
    ("LDG.E.64", "L" * 300, "0010 ", "not an instruction"),
]
FIRST_RAW = re.search(r"\n(\d \d \d \d) ", RAW)[1]
RAW_FAULTS = [
    (f"\n{FIRST_RAW} ", "\n2 0 0 0 ", "2 0 0 0 0000", r"no place in a grid of \(2,1,1\)"),
    (f"\n{FIRST_RAW} ", "\n0 0 0 2 ", "0 0 0 2 0000", "with 2 warps a block"),
    (" 0000 f", " 0 0 0 0 0 0 0 17 3 0000 f", " 0000 f", "TOOL_TRACE_CORE"),
    (" 0000 f", " 17 3 0000 f", " 0000 f", "TOOL_TRACE_CORE"),
    (f"\n{FIRST_RAW} ", "\n", "0000 f", "neither '#BEGIN_TB'"),
]


@pytest.mark.parametrize(
    ("text", "fault"),
    [(GROUPED, fault) for fault in GROUPED_FAULTS] + [(RAW, fault) for fault in RAW_FAULTS],
    ids=lambda value: value[1][:24] if isinstance(value, tuple) else "",
)
def test_a_fault_is_named_with_its_line(load, text, fault):
    old, new, blamed, complaint = fault
    damaged = text.replace(old, new, 1)
    with pytest.raises(
        WarpmillError, match=f"kernel, line {line_of(damaged, blamed)}: .*{complaint}"
    ):
        load(damaged)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "line 1: neither .* it is empty"),
        ("Start (ns),Name\n", "line 1: neither .* begins 'Start"),
        (b"x" * (3 << 20), "line 1: not a trace"),
        (b"PK\x03\x04", "a zip file"),
        (SAVED["xz"](GROUPED)[:-20], "cut short"),
        (SAVED["xz"](GROUPED)[:60] + bytes(400), "damaged"),
        (GROUPED.replace("(2,1,1)", "(3,1,1)"), r"\(2,0,0\) should follow; .* lacks thread blocks"),
        (RAW.replace("(2,1,1)", "(2000000000,60000,1)"), r"block \(2,0,0\) is missing"),
        (re.sub("(?m)^0 0 0 1 .*\n", "", RAW), r"warp 1 of thread block \(0,0,0\) is missing"),
        (
            re.sub("(?m)^1 0 0 0 1000.*\n", "", RAW),
            r"warp 0 of .*\(1,0,0\) has not reached its EXIT",
        ),
    ],
    ids=lambda value: "",
)
def test_what_is_no_whole_trace_is_refused(load, content, complaint):
    with pytest.raises(WarpmillError, match=complaint):
        load(content)


@pytest.mark.parametrize("text", [GROUPED, RAW], ids=["grouped", "raw"])
@pytest.mark.slow
def test_text_cut_anywhere_is_refused(load, text):
    whole = len(text.rstrip())
    for size in [*range(0, whole, 11), *range(whole - 30, whole)]:
        with pytest.raises(WarpmillError, match=r"kernel, line \d+: "):
            load(text[:size])


@pytest.mark.parametrize("text", [GROUPED, RAW], ids=["grouped", "raw"])
@pytest.mark.slow
def test_a_damaged_byte_is_refused_in_one_line_or_changes_no_count(load, text):
    rng, refused = random.Random(1), 0
    for _ in range(250):
        damaged = bytearray(text.encode())
        damaged[rng.randrange(len(damaged))] = rng.choice(b"\0\n -,09fR=\xff")
        try:
            assert load(bytes(damaged)).counts[:3] == (2, 4, 12)
        except WarpmillError as error:
            assert re.fullmatch(r".*kernel(, line \d+: |: not UTF-8).+", str(error))
            refused += 1
    assert refused > 100


def accessing(opcode, mask, *vectors):
    access = listed(0x10, opcode, "R2", "R4", width=4)
    steps = [*(Step(access, mask, (each,) if mask else ()) for each in vectors), LAUNCH[0][-1]]
    return dict.fromkeys(range(4), steps)


@pytest.mark.parametrize("text", [grouped_text, raw_text])
@pytest.mark.parametrize(("opcode", "mask"), [("LDG.E", 0b111), ("STG.E", 0b10101)])
def test_lost_addresses_are_refused(load, text, opcode, mask):
    with pytest.raises(WarpmillError, match=f"{opcode} at PC 0010 always has the address 0.*lost"):
        load(text(KERNEL, accessing(opcode, mask, (0, 0, 0))))


def test_stray_lanes_at_address_0_are_counted(load, capsys):
    vectors = (0, 4, 8), (8, 4, 0), (12, 8, 4), (64, 0, 0), (4, 8, 12)
    load(grouped_text(KERNEL, accessing("LDG.E", 0b1110, *vectors)))
    assert "kernel: 16 global accesses have the address 0" in capsys.readouterr().err


@pytest.mark.parametrize(("opcode", "mask"), [("LDS", 0b111), ("LDL", 0b111), ("LDG.E", 0)])
def test_address_0_is_normal_in_other_spaces_and_with_no_lane(load, capsys, opcode, mask):
    launch = accessing(opcode, mask, (0, 0, 0))
    assert read(load(grouped_text(KERNEL, launch))) == launch
    assert capsys.readouterr().err == ""
