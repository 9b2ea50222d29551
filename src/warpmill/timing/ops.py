"""A static instruction as the model runs it."""

from enum import IntEnum

from warpmill.timing.tables import Byte, Int32

# In `Op.tensor_copy`: the trace lists the copy's addresses, as a box.
LISTED = -2


class Pipe(IntEnum):
    """What a sub-core issues to."""

    NONE = 0
    FP32 = 1
    IMAD = 2
    INT = 3
    FP64 = 4
    SFU = 5
    TENSOR = 6
    UNIFORM = 7
    MEMORY = 8


class Action(IntEnum):
    """What an instruction does, besides holding its pipe and delaying its results."""

    COMPUTE = 0
    LOAD = 1
    STORE = 2
    ATOMIC = 3
    COPY = 4  # global to shared memory, asynchronously
    SPECIAL = 5  # reads a special register or an indexed constant
    SHUFFLE = 6  # goes through the load-store unit, without an address
    FENCE = 7
    BARRIER_SYNC = 8
    BARRIER_ARRIVE = 9
    ASYNC_MMA = 10
    COMMIT = 11
    WAIT_GROUPS = 12
    TENSOR_MEMORY_MMA = 13
    BULK_LOAD = 14
    BULK_STORE = 15
    MBARRIER_INIT = 16
    MBARRIER_ARRIVE = 17
    MBARRIER_WAIT = 18


class Space(IntEnum):
    GENERIC = 0
    GLOBAL = 1
    SHARED = 2
    LOCAL = 3


class Op:
    """A static instruction, decoded for one GPU."""

    action: Byte
    pipe: Byte
    space: Byte
    bypasses_l1: bool
    is_matrix: bool  # LDSM or STSM, whose lanes name rows
    serialises: bool  # an atomic whose lanes take turns at one address
    lowers_clock: bool  # a tensor product, other than FP64
    commits: bool  # closes a group of asynchronous products
    never_waits: bool  # a poll of an mbarrier whose phases the model cannot follow
    expects_bytes: bool  # an arrival that announces bulk copies
    follows_copies: bool  # an arrival that happens when the warp's asynchronous copies are done
    follows_products: bool  # or its products in tensor memory
    # Such a product reads A from shared memory. Its `number_vector` has the descriptor, `number`
    # is the fewest rows that it takes time for, `count` its blocks, and `width` its depth.
    reads_rows: bool
    interval: Int32  # cycles for which it holds its pipe
    latency: Int32
    stall: Int32  # cycles until its warp may issue again
    lane_flops: Int32
    tensor_flops: Int32
    # What it adds to the counter `arithmetic.KINDS[kind]`, and the registers that it names, in
    # each active lane.
    kind: Int32
    operations: Int32
    registers: Int32
    wavefronts: Int32  # of shared memory, apart from those at recorded addresses
    # Scoreboard slots: it reads `operands[reads:writes]` and writes `operands[writes:end]`.
    reads: Int32
    writes: Int32
    end: Int32
    guard: Int32  # the slot of its guard predicate, or NONE
    code_line: Int32  # its line in the instruction cache
    next_code_line: Int32  # or NONE
    constant_line: Int32  # that it reads, numbered after the lines of code; or NONE
    pc: int
    fetch_bytes: Int32  # that a miss in L2 reads, if the instruction asks for more than DRAM gives
    width: Int32  # bytes a lane, or of a whole bulk copy
    # Which of its recorded vectors holds the address, and which the number below; or NONE.
    address_vector: Int32
    number_vector: Int32
    number: Int32  # which barrier; how many arrivals; which parity; which queue of groups
    count: Int32  # warps at a barrier, 0 for all; groups that may stay in flight; receivers
    count_vector: Int32  # also: bytes copied or announced; the high half of an mbarrier's word
    readers_vector: Int32  # the lanes of an asynchronous copy that do not just write zeros
    # Of a bulk copy: its row of `Bulk.tensor_copies` or LISTED, or the low half of its global
    # address; the blocks that it goes to; and, without an address, a bit for each vector that
    # names its data.
    tensor_copy: Int32
    global_vector: Int32
    multicast_vector: Int32
    tile_vectors: Int32
    # Without those either: how many of its executions are taken to share a tile, and their count.
    sharers: Int32
    copies: int
    executed: int
