"""Everything that changes during a simulation, as rows of tables."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpmill.timing.hardware import Hardware
from warpmill.timing.ops import Op, Pipe
from warpmill.timing.tables import Byte, Floats, Int32, Ints, Table
from warpmill.traces.kernel import WARP_SIZE
from warpmill.traces.tensor_maps import COPY_WORDS

NEVER = 1 << 44
# A cause (see scoreboard.py) keeps its reason in this many low bits.
REASON_BITS = 3
ASLEEP = NEVER << REASON_BITS
NONE = -1
NAMED_BARRIERS = 16
# Then come the barrier of a cluster, and those that the model tells apart by their members.
CLUSTER_BARRIER = NAMED_BARRIERS
FIRST_UNNAMED_BARRIER = CLUSTER_BARRIER + 1
BLOCK_BARRIERS = FIRST_UNNAMED_BARRIER + 15
MBARRIERS = 128
GROUPS_KEPT = 16
# Local memory is interleaved by word, so a 32-byte access has eight lines for each lane.
MOST_LINES = 8 * WARP_SIZE


class Stall(IntEnum):
    """Why a warp scheduler issued nothing."""

    IDLE = 0
    DEPENDENCE = 1
    PIPE = 2
    FETCH = 3
    BARRIER = 4
    MEMORY = 5


class Groups:
    """A warp's asynchronous operations of one kind, which it commits and awaits in groups."""

    done_at: int  # of all that were started
    uncommitted: bool
    committed: int
    group_done_at: Annotated[Ints, GROUPS_KEPT]


class Warp:
    at: int  # where its next instruction is in its row of `Sim.words`
    end: int
    fetched: bool  # whether `earliest` covers that instruction
    blocked: bool
    stretch: Int32
    pc: int
    earliest: int  # a cause (see scoreboard.py) that holds the next instruction back
    sm: Int32
    block: Int32
    member: Int32  # its index in the block
    waits_on: Int32  # a barrier; mbarriers follow the block's own
    issued: int
    drained_at: int  # when L2 has taken its stores
    next_sequel: int
    sequels: int
    announced: Int32  # the mbarrier that its next bulk loads signal, or NONE
    loads_first: bool  # it starts bulk loads before it announces them
    loaded_at: int


class Candidate:
    """What a warp scheduler sees of a warp. Apart from `Warp`, to make its scan quick."""

    wake: int  # `Warp.earliest`; ASLEEP while the warp is blocked or the slot is empty
    elders: Int32  # how many slots of its sub-core were filled before this one
    pipe: Byte


class SubCore:
    clock: int  # its first unused issue slot
    last: int  # the warp that issued last
    products_done_at: int  # when the tensor pipe will have taken the asynchronous ones
    pipe_free_at: Annotated[Ints, len(Pipe)]


class Sm:
    blocks_started: int
    started_at: int
    ended_at: int
    code_fetches: int
    partition: int
    coalescer: int


class Fetched:
    """A stretch of code or a line of constants, in one SM or, after the last SM, in L2."""

    number: int  # counts the SM's fetches of code; 0 until it is first asked for
    ready_at: int


class Block:
    """A place for one thread block on an SM."""

    live: int  # warps
    blocked: int
    started_at: int
    ended_at: int
    number: int  # among the traced blocks
    weight: float
    arrived: Annotated[Ints, BLOCK_BARRIERS]
    expected: Annotated[Ints, BLOCK_BARRIERS]
    latest: Annotated[Ints, BLOCK_BARRIERS]


class Stay:
    """A traced block of a cut launch, and its time in its place."""

    weight: float  # how many blocks it stands for
    since: int  # the end of the block before
    until: int
    issued: int
    issued_when_full: int  # by the time that the last block started


class Mbarrier:
    expected: int  # arrivals a phase; 0 if the trace does not say
    arrived: int
    phases: int  # completed
    first_parity: int
    ready: int  # a cause (see scoreboard.py)


class Line:
    """A cache line of four sectors."""

    tag: int
    ready_at: int  # of the sectors that are `arriving`
    used: Int32  # 0 until it is first filled
    valid: Byte
    arriving: Byte
    dirty: Byte


class Request:
    """The memory instruction in hand: its lanes' addresses, then the lines that they touch."""

    address: Annotated[Ints, WARP_SIZE]
    fetch_bytes: int
    hits: int  # sectors, in L1
    anticipated: bool  # whether the host is already fetching their sets in L2
    lines: int
    line: Annotated[Ints, MOST_LINES]
    sectors: Annotated[Ints, MOST_LINES]
    bank_words: Annotated[Ints, WARP_SIZE]
    copy: Annotated[Ints, COPY_WORDS]


class Pattern:
    """The last access of a shared-memory instruction, which its next one usually repeats."""

    pc: int
    mask: int
    stride: int
    offsets: Annotated[Ints, WARP_SIZE]  # of the active lanes from the first, if scattered
    cycles: int
    conflicts: int


class Layout:
    """What follows from the GPU and the kernel together."""

    blocks: int  # to be simulated
    sms: int  # that get any
    blocks_per_sm: int
    blocks_per_cluster: int
    warps_per_block: int
    warps_per_subcore: int
    fetched_per_sm: int
    code_latency: int  # added to the GPU's first fetch of each stretch
    shared_base: int
    local_base: int
    l1_sets: int
    l2_sets: int  # a partition
    l2_slices: int  # a partition
    l2_dirty_ways: int
    link_sector_cycles: float
    store_sector_cycles: float
    # The rest change with the clock.
    clock_mhz: float
    l2_cycle: float
    l2_latency: int
    l2_far_cycles: int
    slice_sector_cycles: float
    dram_sector_cycles: float
    dram_latency: int
    dram_write_wait: float
    refresh_interval: int
    refresh_cycles: int


class Progress:
    epoch: int  # the first cycle of the current quantum
    turn: int  # and of the current turn of an SM's sub-cores
    # Where the quantum goes on after a return to Python.
    sm: int
    subcore: int
    hungry: int  # the warp that needs its next piece, or NONE
    sequel: int  # the number of that piece
    next_opening: int  # in the current frame
    filling: int  # the block that is being given its warps
    filled: int
    blocks_started: int
    blocks_ended: int
    ended_at: int
    cache_accesses: int
    cluster_starts_at: int
    weight: float  # of what `Counters` holds
    lines_to_turn_over: int  # until a cut launch's traced blocks have filled L2
    # The shares of DRAM's time that have lately gone to each.
    dram_reading: float
    dram_writing: float
    # The load so far, and when the clock last followed it.
    tensor_cycles: int
    dram_sectors: int
    looked_at: int
    looked_at_ns: float


class Counters:
    """Each comes out in the results, under its name."""

    warp_instructions: int
    thread_instructions: int
    warp_cycles: int
    l1_read_sectors: int
    l1_read_hits: int
    l1_write_sectors: int
    l1_local_sectors: int  # read or written; the three above are of global memory
    l2_read_sectors: int
    l2_read_hits: int
    l2_write_sectors: int
    l2_atomic_sectors: int
    l2_dirtied_sectors: int
    dram_read_sectors: int
    dram_write_sectors: int
    shared_bank_conflicts: int
    forced_releases: int
    polls_skipped: int  # instructions, which are counted but take no issue slot
    stalls: Annotated[Ints, len(Stall)]


class Memory(NamedTuple):
    """The memory system. Each array of floats holds the times at which servers fall free."""

    gpu: Hardware
    layout: Layout
    progress: Progress
    counters: Counters
    request: Request
    sms: Table[Sm]
    patterns: Table[Pattern]
    sm_ports: Floats  # SM_PORTS for each SM
    l1: Table[Line]
    store_buffers: Table[Line]
    coalescers: Table[Line]
    l2: Table[Line]
    slices: Floats
    channels: Floats
    tensor_copies: Ints  # [copy, word]: which vector has that word
    row_starts: Ints  # of the bulk copy in hand


class Port(IntEnum):
    """The servers that each SM has."""

    LOAD_STORE = 0
    TO_L2 = 1
    FROM_L2 = 2
    SPECIAL = 3


SM_PORTS = len(Port)


class Cores(NamedTuple):
    """Warps, blocks and their schedulers."""

    gpu: Hardware
    layout: Layout
    progress: Progress
    counters: Counters
    sms: Table[Sm]
    blocks: Table[Block]
    vacant: Ints  # a ring of the places for blocks, in the order in which they fell free
    dispatcher: Floats  # one server
    subcores: Table[SubCore]
    next_at: Ints  # when each sub-core may have something to issue
    warps: Table[Warp]
    candidates: Table[Candidate]
    stays: Table[Stay]  # none unless the launch is cut
    counts: Ints  # `counters`, as an array
    totals: Floats  # what it has held so far, weighted


class Sim(NamedTuple):
    cores: Cores
    memory: Memory
    ops: Table[Op]
    operands: NDArray[np.uint32]
    words: Ints  # [warp, word]: a piece of each warp's stream
    scoreboard: Ints  # [warp, slot]
    fetched: Table[Fetched]
    groups: Table[Groups]  # two for each warp: copies, then products
    mbarriers: Table[Mbarrier]
