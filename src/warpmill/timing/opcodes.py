"""The class of every known opcode, from Maxwell to Blackwell."""

from functools import cache
from typing import NamedTuple

from warpmill.timing.ops import Action, Pipe, Space


class OpClass(NamedTuple):
    name: str
    pipe: Pipe
    latency: str = "alu_latency"  # the GPU parameter
    action: Action = Action.COMPUTE
    space: Space = Space.GENERIC


def _memory(name: str, action: Action, space: Space = Space.GENERIC) -> OpClass:
    return OpClass(name, Pipe.MEMORY, "shared_latency", action, space)


def _control(name: str, action: Action) -> OpClass:
    return OpClass(name, Pipe.NONE, action=action)


FP32_PAIR = OpClass("FP32 pair", Pipe.FP32)
INTEGER = OpClass("integer", Pipe.INT)
UNIFORM = OpClass("uniform", Pipe.UNIFORM)
TENSOR = OpClass("tensor", Pipe.TENSOR, "tensor_latency")
BRANCH = OpClass("branch", Pipe.NONE)
LOAD = _memory("load", Action.LOAD)
STORE = _memory("store", Action.STORE)
SHUFFLE = _memory("shuffle", Action.SHUFFLE)
NO_OPERATION = OpClass("no operation", Pipe.NONE)
# These have no addresses in a trace, so they cannot go through the caches.
TEXTURE = OpClass("L1 hit", Pipe.MEMORY, "l1_latency", Action.SHUFFLE)

_MEMBERS = {
    OpClass("FP32", Pipe.FP32): (
        "FADD FADD32I FFMA FFMA32I FMUL FMUL32I FSWZADD HADD2 HADD2_32I HFMA2 HFMA2_32I HMUL2 "
        "HMUL2_32I HSET2 HSETP2 RRO FHADD FHFMA"
    ),
    FP32_PAIR: "FADD2 FFMA2 FMUL2",
    OpClass("integer multiply", Pipe.IMAD): "IDP IDP4A IMAD IMADSP IMUL IMUL32I VIADD XMAD",
    INTEGER: (
        "BFE BFI BMSK CS2R CSET CSETP F2FP F2IP FCMP FMNMX FSEL FSET FSETP HMNMX2 I2FP I2I I2IP "
        "IABS IADD IADD3 IADD32I ICMP IMNMX ISCADD ISCADD32I ISET ISETP LEA LEPC LOP LOP3 LOP32I "
        "MOV MOV32I P2R PLOP3 PRMT PSET PSETP R2P SEL SGXT SHF SHL SHR VABSDIFF VABSDIFF4 "
        "FMNMX3 VHMNMX VIADDMNMX VIMNMX VIMNMX3 VOTE"
    ),
    OpClass("FP64", Pipe.FP64, "fp64_latency"): "DADD DFMA DMNMX DMUL DSET DSETP",
    OpClass("SFU", Pipe.SFU, "sfu_latency"): "BREV F2F F2I FCHK FLO FRND I2F MUFU POPC",
    TENSOR: "BMMA DMMA HMMA IMMA OMMA QMMA",
    TENSOR._replace(action=Action.ASYNC_MMA): "BGMMA HGMMA IGMMA QGMMA",
    OpClass("tensor memory product", Pipe.UNIFORM, "tensor_latency", Action.TENSOR_MEMORY_MMA): (
        "UTCHMMA UTCIMMA UTCOMMA UTCQMMA"
    ),
    OpClass("tensor memory access", Pipe.MEMORY, "shared_latency"): "LDT LDTM STT STTM",
    UNIFORM: (
        "ELECT R2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULEPC ULOP ULOP3 "
        "ULOP32I UMOV UP2UR UPLOP3 UPOPC UPRMT UPSETP UR2UP USEL USGXT USHF USHL USHR VOTEU "
        "CS2UR UF2F UF2I UF2IP UFADD UFFMA UFMNMX UFMUL UFRND UFSEL UFSET UFSETP UI2F UI2FP UI2I "
        "UI2IP UIABS UIMNMX UTCCP UTCSHIFT UVIADD UVIMNMX"
    ),
    OpClass("special", Pipe.UNIFORM, "special_latency"): "CREDUX GETLMEMBASE LDCU REDUX UTCATOMSWS",
    OpClass("special", Pipe.UNIFORM, "special_latency", Action.SPECIAL): "B2R LDC S2R S2UR",
    BRANCH: (
        "BRA BREAK BRK BRX BRXU BSYNC CAL CALL CONT EXIT JCAL JMP JMX JMXU KILL RET SYNC WARPSYNC"
    ),
    NO_OPERATION: (
        "ACQBULK BMOV BPT BSSY CCTL CCTLL CCTLT CGAERRBAR ENDCOLLECTIVE ERRBAR FENCE "
        "NANOSLEEP NOP PBK PCNT PEXIT PMTRIG PREEXIT PRET R2B RPCMOV SETCTAID SETLMEMBASE SSY "
        "SYNCS UBLKPF UCGABAR_ARV USETMAXREG USETSHMSZ UTMACCTL UTMAPF WARPGROUP WARPGROUPSET "
        "YIELD ACQSHMINIT UGETNEXTWORKID UMEMSETS UVIRTCOUNT"
    ),
    LOAD: "LD",
    STORE: "ST",
    _memory("atomic", Action.ATOMIC): "ATOM RED",
    _memory("global load", Action.LOAD, Space.GLOBAL): "LDG",
    _memory("global store", Action.STORE, Space.GLOBAL): "STG",
    _memory("global atomic", Action.ATOMIC, Space.GLOBAL): "ATOMG REDG",
    _memory("asynchronous copy", Action.COPY, Space.GLOBAL): "LDGSTS",
    _memory("shared load", Action.LOAD, Space.SHARED): "LDS LDSM",
    _memory("shared store", Action.STORE, Space.SHARED): "STAS STS STSM",
    _memory("shared atomic", Action.ATOMIC, Space.SHARED): "ATOMS REDAS",
    _memory("local load", Action.LOAD, Space.LOCAL): "LDL",
    _memory("local store", Action.STORE, Space.LOCAL): "STL",
    SHUFFLE: "MATCH MOVM QSPC SHFL",
    TEXTURE: "SUATOM SULD SURED SUST TEX TEXS TLD TLD4 TLD4S TLDS TMML TXD TXQ",
    _control("fence", Action.FENCE): "MEMBAR",
    _control("barrier", Action.BARRIER_SYNC): "BAR UCGABAR_WAIT",
    _control("barrier arrival", Action.BARRIER_ARRIVE): "BAR.ARV",
    _control("commit", Action.COMMIT): "LDGDEPBAR UTMACMDFLUSH",
    _control("wait", Action.WAIT_GROUPS): "DEPBAR WARPGROUP.DEPBAR",
    _control("bulk load", Action.BULK_LOAD): "UBLKCP.S UTMALDG",
    _control("bulk store", Action.BULK_STORE): "UBLKCP UBLKRED UTMAREDG UTMASTG",
    _memory("mbarrier set-up", Action.MBARRIER_INIT): "SYNCS.EXCH",
    _memory("mbarrier arrival", Action.MBARRIER_ARRIVE): "ARRIVES SYNCS.ARRIVE UTCBAR",
    _memory("mbarrier wait", Action.MBARRIER_WAIT): "SYNCS.PHASECHK",
}
_CLASSES = {opcode: kind for kind, members in _MEMBERS.items() for opcode in members.split()}

# The compute capabilities that have an opcode, where other GPUs have no unit for it.
GENERATIONS = {
    opcode: range(first, end)
    for (first, end), opcodes in {
        (75, 100): "BMMA",
        (75, 1000): "LDSM MOVM",
        (80, 1000): "DMMA LDGSTS REDUX",
        (89, 1000): "QMMA",
        (90, 100): "BGMMA HGMMA IGMMA QGMMA",
        (90, 1000): "STSM SYNCS UBLKCP UCGABAR_WAIT UTMALDG UTMAREDG UTMASTG",
        (100, 120): "LDTM STTM UTCHMMA UTCIMMA UTCOMMA UTCQMMA",
        (120, 1000): "OMMA",
    }.items()
    for opcode in opcodes.split()
}


@cache
def known_class(opcode: str) -> OpClass | None:
    parts = opcode.split(".")
    return _CLASSES.get(".".join(parts[:2])) or _CLASSES.get(parts[0])


def assumed_class(opcode: str, has_address: bool, has_result: bool) -> OpClass:
    """The best guess for an opcode that is not in the table."""
    if has_address:
        return LOAD if has_result else STORE
    if "MMA" in opcode.partition(".")[0]:
        return TENSOR
    return UNIFORM if opcode.startswith("U") else INTEGER
