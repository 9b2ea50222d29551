import pytest

from warpmill.tracing.listing import find_spin_loops, parse_sass

POLL = "LDG.E.STRONG.GPU R0, desc[UR4][R2.64]"
TEST = "ISETP.NE.AND P0, PT, R0, RZ, PT"
COUNT = "IADD3 R8, R8, 0x1, RZ"
TRY = "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR4+0x10], R4"


def loops(*body):
    lines = ["NOP", *body, "@!P0 BRA 0x10", "EXIT"]
    return list(find_spin_loops([parse_sass(line, 16 * i) for i, line in enumerate(lines)]))


@pytest.mark.parametrize(
    "body",
    [
        [POLL, TEST],
        ["LDS R0, [R5]", "YIELD", TEST],
        ["ATOMG.E.CAS.STRONG.GPU PT, R0, [R2], R4, R5", TEST],
        ["NANOSLEEP R8", COUNT, POLL, TEST],
        [TRY, "@!P0 NANOSLEEP.SYNCS 0xc350", "@!P0 SYNCS.PHASECHK.TRANS64 P0, [UR4+0x10], R4"],
    ],
)
def test_waiting_loops(body):
    assert loops(*body) == [range(1, len(body) + 2)]


@pytest.mark.parametrize(
    "body",
    [
        [POLL, "FADD R9, R9, R0", COUNT, "ISETP.GE.AND P0, PT, R8, R7, PT"],  # sums one address
        ["LDG.E.64 R2, desc[UR4][R2.64]", "ISETP.EQ.AND P0, PT, R2, RZ, PT"],  # chases pointers
        [POLL, "STG.E desc[UR4][R4.64], R0", TEST],
        ["ATOMG.E.ADD.STRONG.GPU PT, R0, desc[UR4][R2.64], R4", TEST],  # takes work from a queue
        [POLL, "BAR.SYNC.DEFER_BLOCKING 0x0", TEST],
        [COUNT, "ISETP.GE.AND P0, PT, R8, R7, PT"],
    ],
)
def test_working_loops(body):
    assert loops(*body) == []


@pytest.mark.parametrize(
    ("text", "guard", "opcode", "operands"),
    [
        ("@!UP0 BRA 0x90 ;", "!UP0", "BRA", ("0x90",)),
        ("EXIT ;", "", "EXIT", ()),
        ("RET.REL.NODEC R20 0x0;", "", "RET.REL.NODEC", ("R20", "0x0")),
        ("FMUL R0, -|R1|.reuse, c[0x0] [0x8] ;", "", "FMUL", ("R0", "-|R1|.reuse", "c[0x0][0x8]")),
        ("DEPBAR.LE SB0, 0x1, {4,3} ;", "", "DEPBAR.LE", ("SB0", "0x1", "{4,3}")),
        ('BRX R4 -0x90 (*"BRANCH_TARGETS .L_1,.L_2"*);', "", "BRX", ("R4", "-0x90")),
    ],
)
def test_sass_is_split_into_operands(text, guard, opcode, operands):
    instruction = parse_sass(text, 0)
    assert (instruction.guard, instruction.opcode, instruction.operands) == (
        guard,
        opcode,
        operands,
    )
