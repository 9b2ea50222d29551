import pytest

from warpmill.traces.kernel import Instruction
from warpmill.traces.sass import mma_shape, registers

# Lines as nvdisasm prints them, then what they write and what they read.
SASS = [
    ("FFMA R4, -R0, |R5|.reuse, 1", "R4", "R0 R5"),
    ("@!P0 IMAD.MOV R6, RZ, RZ, R5", "R6", "P0 R5"),
    ("IMAD.WIDE R2, R28, 0x4, R8", "R2 R3", "R28 R8 R9"),
    ("UIMAD.WIDE.U32 UR4, UR6, 0x1, UR4", "UR4 UR5", "UR6 UR4 UR5"),
    ("IADD3 R16, P0, P1, R14, R22, R18", "R16 P0 P1", "R14 R22 R18"),
    ("IADD3.X R17, R15, R23, RZ, P0, !PT", "R17", "R15 R23 P0"),
    ("ISETP.GT.U32.OR P0, PT, R10, UR18, P1", "P0", "R10 UR18 P1"),
    ("UISETP.NE.AND UP1, UPT, UR4, URZ, UPT", "UP1", "UR4"),
    ("LOP3.LUT P2, RZ, R7, 0x7fffffff, RZ, 0xc0, !PT", "P2", "R7"),
    ("FCHK P0, R27, R0", "P0", "R27 R0"),
    ("VOTE.ANY R5, PT, P1", "R5", "P1"),
    ("VOTE.ANY P0, P3", "P0", "P3"),
    ("SHFL.UP P0, R19, R28, 0x1, RZ", "P0 R19", "R28"),
    ("R2P PR, R39, 0x5", "P0 P2", "R39"),
    ("P2R R39, PR, RZ, 0x3", "R39", "P0 P1"),
    ("S2R R28, SR_TID.X", "R28", ""),
    ("CS2R R14, SRZ", "R14 R15", ""),
    ("DFMA R6, R6, R14, R16", "R6 R7", "R6 R7 R14 R15 R16 R17"),
    ("DSETP.GT.AND P0, PT, R14, 2, PT", "P0", "R14 R15"),
    ("F2F.F64.F32 R16, R0", "R16 R17", "R0"),
    ("F2I.F64.FLOOR R0, R12", "R0", "R12 R13"),
    ("I2F.S64 R21, R20", "R21", "R20 R21"),
    ("SHF.L.U64.HI R28, R28, 0x2, R30", "R28", "R28 R30"),
    ("LDC.64 R8, c[0x0][R3+0x218]", "R8 R9", "R3"),
    ("LDG.E.64 R18, desc[UR12][R4.64+0x10]", "R18 R19", "UR12 UR13 R4 R5"),
    ("LDG.E.SYS R0, [R2]", "R0", "R2 R3"),
    ("LDG.E R0, [R2.U32+UR4]", "R0", "R2 UR4 UR5"),
    ("STS.128 [R11.X4+0x10], R20", "", "R11 R20 R21 R22 R23"),
    ("LDGSTS.E.BYPASS.128 [R5], desc[UR12][R8.64], P1", "", "R5 UR12 UR13 R8 R9 P1"),
    ("ATOMG.E.CAS.64.STRONG.GPU PT, R4, [R16], R4, R6", "R4 R5", "R16 R17 R4 R5 R6 R7"),
    ("SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR7], R0", "P0", "UR7 R0"),
    ("LDSM.16.M88.4 R4, [R0]", "R4 R5 R6 R7", "R0"),
    ("FFMA2 R8, R8.F32x2.HI_LO, R10.F32x2.HI_LO, R10.F32x2.HI_LO", "R8 R9", "R8 R9 R10 R11"),
    ("IMNMX.S64 PT, PT, R10, R2, UR4, !PT, !PT", "R10 R11", "R2 R3 UR4 UR5"),
    ("ISETP.GE.S64.AND P0, PT, R2, UR4, PT", "P0", "R2 R3 UR4 UR5"),
    ("LDG.E.ENL2.256 R16, R12, [R4.64]", "R16 R17 R18 R19 R12 R13 R14 R15", "R4 R5"),
    ("LDTM.16dp256bit R4, tmem[UR6]", "R4 R5 R6 R7", "UR6"),
    ("STTM.16dp128bit.x2 tmem[UR6], R4", "", "UR6 R4 R5 R6 R7"),
    ("HMMA.1688.F16 R8, R4.reuse, R18, R8", "R8 R9", "R4 R5 R18 R8 R9"),
    ("HMMA.16816.F32 R8, R4, R18, RZ", "R8 R9 R10 R11", "R4 R5 R6 R7 R18 R19"),
    (
        "HGMMA.64x8x16.F32 R24, gdesc[UR4], R24, gsb0",
        "R24 R25 R26 R27",
        "UR4 UR5 UR6 UR7 R24 R25 R26 R27",
    ),
    ("BAR.SYNC.DEFER_BLOCKING R28, R28", "", "R28"),
    ("@P0 BRA P1, 0x120", "", "P0 P1"),
    ("EXIT", "", ""),
]

# Opcode, Accel-Sim's destinations and sources, its access width; then the same two answers.
PLAIN = [
    ("FFMA", "R21", "R2 R255 R21", 0, "R21", "R2 R21"),
    ("IMAD.WIDE", "R2", "R7 R4", 0, "R2 R3", "R7 R4 R5"),
    ("LDG.E.128", "R8", "R14", 16, "R8 R9 R10 R11", "R14 R15"),
    ("STG.E.64", "", "R2 R6", 8, "", "R2 R3 R6 R7"),
    ("STS.64", "", "R11 R8", 8, "", "R11 R8 R9"),
    ("LDGSTS.E.128", "", "R24 R30", 16, "", "R24 R30 R31"),
    ("SHFL.DOWN", "", "R11 R30", 0, "R11", "R30"),
    ("ATOMG.E.ADD.STRONG.GPU", "", "R19 R14 R28", 4, "R19", "R14 R15 R28"),
    ("BRX", "R20", "", 0, "", "R20"),
    ("HMMA.1688.F32", "R4", "R12 R24 R4", 0, "R4 R5 R6 R7", "R12 R13 R24 R4 R5 R6 R7"),
    ("HGMMA.64x8x16.F16", "R24", "R24", 0, "R24 R25", "R24 R25"),
]


@pytest.mark.parametrize(("line", "writes", "reads"), SASS)
def test_sass_operands(line, writes, reads):
    guard, line = line[1:].split(" ", 1) if line.startswith("@") else ("", line)
    opcode, _, rest = line.partition(" ")
    found = registers(Instruction(0, opcode, tuple(rest.split(", ")) if rest else (), guard=guard))
    assert (found.writes, found.reads) == (tuple(writes.split()), tuple(reads.split()))


@pytest.mark.parametrize(("opcode", "first", "rest", "width", "writes", "reads"), PLAIN)
def test_plain_registers(opcode, first, rest, width, writes, reads):
    operands = (*first.split(), *rest.split())
    found = registers(Instruction(0, opcode, operands, len(first.split()), width=width))
    assert (found.writes, found.reads) == (tuple(writes.split()), tuple(reads.split()))


def test_tensor_shapes():
    assert mma_shape("HMMA.16816.F32") == (16, 8, 16)
    assert mma_shape("DMMA.884") == (8, 8, 4)
    assert mma_shape("HGMMA.64x256x16.F32.BF16") == (64, 256, 16)
    assert mma_shape("FFMA") is None
