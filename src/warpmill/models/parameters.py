"""A GPU's hardware parameters.

A field that is added here can be set in a GPU's file, scaled, swept and read by the timing model,
and it stands in the schema and the manual.
"""

from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import AfterValidator, BeforeValidator, Field

from warpmill.models.base import Integer, Model, Number, as_list, as_number, with_docstrings

_LINE_BYTES = 128


def _range(low: float, high: float, unit: str = "") -> Any:
    return Field(ge=low, le=high, json_schema_extra={"unit": unit} if unit else None)


_Mhz = Annotated[Number, _range(10, 100_000, "MHz")]
_Latency = Annotated[Integer, _range(1, 10_000, "cycles")]
_Delay = Annotated[Integer, _range(0, 100_000, "cycles")]
_Nanoseconds = Annotated[Number, _range(0, 100_000, "ns")]
_Bandwidth = Annotated[Number, _range(0.1, 65_536, "bytes/cycle")]
_Energy = Annotated[Number, _range(0, 1e9, "pJ")]
_Lanes = Annotated[Integer, _range(1, 32, "lanes")]
_Ways = Annotated[Integer, _range(1, 256)]
_Sizes = Annotated[
    tuple[Annotated[Integer, _range(0, 4096)], ...],
    Field(min_length=1, json_schema_extra={"unit": "KB"}),
    BeforeValidator(as_list),
    # Results are stored under a hash of the parameters, so one GPU must have one spelling.
    AfterValidator(lambda sizes: tuple(sorted(set(sizes)))),
]
_FetchBytes = Annotated[
    Literal[32, 64, 128], BeforeValidator(as_number), Field(json_schema_extra={"unit": "bytes"})
]
_Count = Annotated[Integer, _range(1, 65_536)]
_Rate = Annotated[Number, _range(0.001, 65_536, "1/cycle")]
_DramCycles = Annotated[Number, _range(0, 100_000, "DRAM cycles")]


def _power_of_two(size: int) -> int:
    if size.bit_count() != 1:
        raise ValueError(f"{size} is not a power of two")
    return size


def _as_in_preset(name: str) -> Any:
    return Field(default_factory=lambda given: given.get(name))


@with_docstrings
class Parameters(Model):
    """Cycles are the SMs', and L2 cycles are at `l2_clock_mhz`.

    In a DRAM cycle, a channel at its peak moves 32 bytes.
    A latency runs from an instruction's issue to the issue of one that depends on it.
    """

    noun: ClassVar[str] = "parameter"

    # The chip
    compute_capability: Annotated[Integer, _range(10, 999)]
    """The generation, such as 90 for sm_90."""
    clock_mhz: _Mhz
    """The SMs' highest clock in MHz; 1.98 GHz is 1980."""
    fixed_clock: bool = True
    """Whether the SMs keep that clock under any load."""
    tensor_clock_mhz: Annotated[Number, _range(10, 10_000_000, "MHz")] = 100_000.0
    """The SMs' highest clock once a launch has used the tensor cores, other than for FP64."""
    power_limit_w: Annotated[Number, _range(1, 1e9, "W")] = 1_000_000.0
    """The power beyond which the SMs' clock falls."""
    l2_clock_mhz: _Mhz = _as_in_preset("clock_mhz")
    """The clock of L2 and of launching; by default the preset's `clock_mhz`."""
    sms: Annotated[Integer, _range(1, 1024)]
    """The number of streaming multiprocessors."""
    launch_cycles: Annotated[Integer, _range(0, 1_000_000, "L2 cycles")]
    """The fixed cost of a launch."""
    blocks_per_cycle: Annotated[Number, _range(0.001, 1024, "blocks/L2 cycle")]
    """The rate at which the GPU can start blocks."""
    block_launch_cycles: _Delay
    """The time from when a place for a block is free to when the block starts."""

    skip_steady_state: bool = True
    """Whether the model skips most of a long launch that has settled."""

    # Occupancy
    max_warps_per_sm: Annotated[Integer, _range(1, 256)]
    """How many warps an SM can hold."""
    max_blocks_per_sm: Annotated[Integer, _range(1, 256)]
    """How many blocks an SM can hold."""
    registers_per_sm: Annotated[Integer, _range(1024, 1 << 24)]
    """The 32-bit registers of an SM."""
    l1_and_shared_kb: Annotated[Integer, _range(1, 4096, "KB")]
    """The storage of an SM that L1 and shared memory divide."""
    shared_carveouts_kb: _Sizes
    """The sizes that shared memory can take."""
    shared_reserved_bytes: Annotated[Integer, _range(0, 65_536, "bytes")]
    """The shared memory that the driver adds to each block."""
    shared_allocation_bytes: Annotated[Integer, _range(1, 65_536, "bytes")]
    """The unit in which a block gets shared memory."""

    # Sub-cores
    subcores_per_sm: Annotated[Integer, _range(1, 16)]
    """The warp schedulers of an SM, each with its own pipes."""
    warp_scheduler: Literal["gto", "lrr", "oldest"]
    """The policy: greedy then oldest, loose round robin, or oldest first."""
    control_bits: bool
    """Whether to obey the compiler's stall counts and scoreboard waits, if a trace has them."""
    fp32_lanes: _Lanes
    """A sub-core's width for FP32 and FP16."""
    int_lanes: _Lanes
    """A sub-core's width for integers and logic."""
    fp64_lanes: Annotated[Number, _range(0.125, 32, "lanes")]
    """A sub-core's width for FP64."""
    sfu_lanes: _Lanes
    """A sub-core's width for transcendentals and conversions."""
    tensor_fma_per_cycle: Annotated[Integer, _range(1, 65_536, "FMA/cycle")]
    """A sub-core's rate of dense FP16 multiply-adds in a warp's products (`mma`)."""
    warpgroup_fma_per_cycle: Annotated[Integer, _range(1, 65_536, "FMA/cycle")]
    """That rate in a warpgroup's products (`wgmma`), and in Blackwell's `tcgen05`."""
    fp32_sums_rate: Annotated[Number, _range(0.01, 1, "fraction")] = 1.0
    """The share of those rates that is left with FP32 sums, unless the inputs are block-scaled."""
    warpgroup_queue: Annotated[Integer, _range(0, 1024)] = 0
    """How many warpgroup products can wait for the pipe while their warp goes on."""
    fp64_tensor_fma_per_cycle: Annotated[Number, _range(0.01, 65_536, "FMA/cycle")] = Field(
        default_factory=lambda given: given.get("tensor_fma_per_cycle", 0) / 16
    )
    """The rate in FP64 products; by default a sixteenth of the preset's `tensor_fma_per_cycle`."""
    alu_latency: _Latency
    """The latency of FP32, FP16 and integer instructions."""
    fp64_latency: _Latency
    """The latency of FP64 instructions."""
    sfu_latency: _Latency
    """The latency of transcendentals and conversions."""
    tensor_latency: _Latency
    """What a product takes beyond its time in the pipe."""
    predicate_latency: _Latency
    """The time from a comparison to an instruction that it guards."""
    branch_latency: _Latency
    """The time from a taken branch to its target."""
    barrier_latency: _Latency
    """The time from the last arrival at a barrier to the release."""
    barrier_arrival_cycles: Annotated[Integer, _range(0, 1000, "cycles")]
    """The least time between the arrivals of warps at one barrier."""
    special_latency: _Latency
    """The latency of reading a special register or an indexed constant."""
    special_interval: Annotated[Number, _range(0, 1000, "cycles")] = 0.0
    """The least time between such reads, and arrivals at barriers, in one SM."""
    constant_miss_cycles: _Delay
    """The cost of an SM's first read of each 64 bytes of constants."""
    instruction_miss_cycles: _Delay
    """The cost of fetching a line of code that the SM lacks."""
    instruction_fetch_bytes: Annotated[Integer, _range(16, 1 << 20, "bytes")]
    """The length of a line of code; the next line is prefetched."""
    instruction_cache_kb: Annotated[Integer, _range(1, 1 << 20, "KB")]
    """How much code an SM keeps."""

    # Load-store unit, shared memory and L1
    load_store_interval: Annotated[Integer, _range(1, 1000, "cycles")]
    """The least time between a sub-core's memory instructions."""
    load_store_queue_cycles: _Delay
    """The backlog of the load-store unit at which sub-cores stop sending to it."""
    shared_latency: _Latency
    """The latency of a shuffle, or of a shared load without bank conflicts."""
    l1_latency: _Latency
    """The latency of a load that hits L1."""
    l1_ways: _Ways
    """L1's associativity."""
    l1_miss_registers: _Count = 512
    """How many loads an L1 can await; a load takes one for every four lines that it misses."""
    store_bytes_per_cycle: _Bandwidth
    """What L1 can send to L2, counting 32 bytes for each address."""
    bulk_copy_latency: _Delay
    """The time from a bulk copy to its first request."""

    # TLBs
    tlb_page_kb: Annotated[Integer, _range(1, 1 << 30, "KB"), AfterValidator(_power_of_two)] = 2048
    """What an entry of a TLB covers."""
    l1_tlb_entries: Annotated[Integer, _range(0, 1024)] = 0
    """The size of an SM's TLB; 0 makes translation free."""
    l2_tlb_entries: Annotated[Integer, _range(1, 1 << 20)] = 4096
    """The size of the TLB that all SMs share."""
    l2_tlb_latency: _Delay = 0
    """What a miss in an SM's TLB adds."""
    l2_tlb_lookups_per_cycle: _Rate = 1024.0
    """How many such misses the GPU can serve."""
    page_walk_latency: _Delay = 0
    """What a miss in the shared TLB adds to that."""
    page_walks_per_cycle: _Rate = 1024.0
    """How many of those it can serve."""

    # Interconnect and L2
    interconnect_bytes_per_cycle: _Bandwidth
    """The bandwidth between one SM and L2, each way."""
    interconnect_request_cycles: Annotated[Number, _range(0, 1000, "cycles")]
    """The least time for which a read takes an SM's link."""
    l2_coalescers: Annotated[Integer, _range(0, 1024)]
    """The groups of SMs whose reads of one sector merge on the way to L2; 0 for none."""
    l2_coalescer_cycles: _Delay
    """How long others can still join a read once its data are there."""
    l2_kb: Annotated[Integer, _range(1, 1 << 20, "KB")]
    """The capacity of all of L2's partitions."""
    l2_ways: _Ways
    """L2's associativity."""
    l2_miss_registers: _Count = 512
    """How many lines L2 can await from each channel of DRAM."""
    l2_dirty_share: Annotated[Number, _range(0, 1, "fraction")] = 1.0
    """The share of a set that may be dirty, beyond which its oldest dirty line is written back."""
    l2_partitions: Annotated[Integer, _range(1, 16)]
    """The parts of L2, each of which serves its own SMs and keeps copies of the others' lines."""
    l2_slices: Annotated[Integer, _range(1, 4096)]
    """The slices of all partitions."""
    l2_slice_bytes_per_cycle: Annotated[Number, _range(0.1, 65_536, "bytes/L2 cycle")]
    """The bandwidth of a slice."""
    l2_write_cycles: Annotated[Number, _range(0, 1000, "L2 cycles")]
    """What a write adds to a slice's time."""
    l2_atomic_cycles: Annotated[Number, _range(0, 1000, "L2 cycles")]
    """A slice's time for each sector of an atomic, or for each lane at one address."""
    l2_latency: Annotated[Integer, _range(1, 100_000, "L2 cycles")]
    """The latency of a load that hits the SM's own partition."""
    l2_far_cycles: Annotated[Integer, _range(0, 100_000, "L2 cycles")]
    """What a trip to another partition adds."""

    # DRAM
    dram_gb_per_s: Annotated[Number, _range(1, 1_000_000, "GB/s")]
    """DRAM's peak bandwidth."""
    dram_efficiency: Annotated[Number, _range(0.01, 1, "fraction")]
    """The share of the peak that reads of open rows can sustain."""
    dram_turnaround: Annotated[Number, _range(0, 100, "fraction")] = 0.0
    """The share of time that turning between reads and writes adds when they are equally many."""
    dram_write_wait_ns: _Nanoseconds = 0.0
    """How long reads wait for bursts of writes that fill all the time which they leave."""
    dram_channels: Annotated[Integer, _range(1, 4096)]
    """The number of independent queues."""
    dram_banks: Annotated[Integer, _range(1, 1024)] = 16
    """The banks of a channel."""
    dram_row_bytes: Annotated[
        Integer, _range(_LINE_BYTES, 1 << 20, "bytes"), AfterValidator(_power_of_two)
    ] = 1024
    """The length of a row."""
    dram_row_cycles: _DramCycles = 0.0
    """The least time from opening a row to opening another in its bank (tRC)."""
    dram_activation_cycles: _DramCycles = 0.0
    """The least time from opening a row for a read to opening another in its channel."""
    dram_write_activation_cycles: _DramCycles = 0.0
    """That time after opening one for a write."""
    dram_row_miss_cycles: _DramCycles = 0.0
    """The time for which opening a row keeps its channel from moving data."""
    dram_row_open_ns: _Nanoseconds = 0.0
    """The part of `dram_latency_ns` that a read of an open row is spared."""
    dram_fetch_bytes: _FetchBytes
    """The least that a miss in L2 reads."""
    dram_latency_ns: _Nanoseconds
    """What a miss in L2 adds to a load's latency."""
    dram_refresh_interval_ns: Annotated[Number, _range(100, 100_000_000, "ns")]
    """The time from one refresh of a channel to the next."""
    dram_refresh_ns: _Nanoseconds
    """How long a refresh holds reads back."""

    # The links to other GPUs
    link_gb_per_s: Annotated[Number, _range(0.1, 1_000_000, "GB/s")] = 32.0
    """The peak bandwidth to other GPUs, each way."""
    link_latency_ns: _Nanoseconds = 700.0
    """The time of each step of a collective, from one GPU to the next."""

    # Energy, at this clock and for these sizes; each is by default the preset's own
    fitted_clock_mhz: _Mhz = _as_in_preset("clock_mhz")
    """The clock at whose voltage the energies and the leakage hold."""
    fitted_registers_per_sm: Annotated[Integer, _range(1024, 1 << 24)] = _as_in_preset(
        "registers_per_sm"
    )
    """The size for which `register_pj` holds."""
    fitted_l1_and_shared_kb: Annotated[Integer, _range(1, 4096, "KB")] = _as_in_preset(
        "l1_and_shared_kb"
    )
    """The size for which `shared_pj` and `l1_pj` hold."""
    fitted_l2_kb: Annotated[Integer, _range(1, 1 << 20, "KB")] = _as_in_preset("l2_kb")
    """The size for which L2's energies hold."""
    voltage_slope: Annotated[Number, _range(0, 10)] = 0.0
    """By how many percent the voltage changes for each percent of the clock."""
    idle_w: Annotated[Number, _range(0, 1e6, "W")] = 0.0
    """The power of the board and its DRAM, with the chip at rest."""
    leakage_w_per_mb: Annotated[Number, _range(0, 1e6, "W/MB")] = 0.0
    """What the chip draws with no work, for each MB of registers and caches."""
    issue_pj: _Energy = 0.0
    """Fetching and issuing a warp's instruction."""
    register_pj: _Energy = 0.0
    """A lane's read or write of a register."""
    fp32_pj: _Energy = 0.0
    """A lane's FP32 or FP16 instruction."""
    int_pj: _Energy = 0.0
    """A lane's integer or logic instruction."""
    fp64_pj: _Energy = 0.0
    """A lane's FP64 instruction."""
    sfu_pj: _Energy = 0.0
    """A lane's transcendental or conversion."""
    tensor_fp16_pj: _Energy = 0.0
    """A tensor core's operation, which is half a multiply-add, in FP16."""
    tensor_bf16_pj: _Energy = 0.0
    """The same in BF16."""
    tensor_tf32_pj: _Energy = 0.0
    """The same in TF32."""
    tensor_fp8_pj: _Energy = 0.0
    """The same in floats of 8 bits or fewer."""
    tensor_int8_pj: _Energy = 0.0
    """The same in integers."""
    tensor_fp64_pj: _Energy = 0.0
    """The same in FP64."""
    shared_pj: _Energy = 0.0
    """A wavefront of shared memory, of up to 128 bytes."""
    l1_pj: _Energy = 0.0
    """A sector that is read or written through L1."""
    request_pj: _Energy = 0.0
    """An SM's request for a line of L2, apart from its sectors."""
    interconnect_pj: _Energy = 0.0
    """Moving a sector between an SM and L2."""
    l2_read_pj: _Energy = 0.0
    """Reading a sector of L2."""
    l2_write_pj: _Energy = 0.0
    """Writing one."""
    l2_atomic_pj: _Energy = 0.0
    """An atomic on one."""
    dram_read_pj: _Energy = 0.0
    """Bringing a sector from DRAM into L2."""
    dram_write_pj: _Energy = 0.0
    """Writing one back."""
    dram_activation_pj: _Energy = 0.0
    """Opening a row of DRAM."""

    def changed(self, **changes: object) -> Self:
        return self.read(self.model_dump() | changes, "parameters")

    @property
    def l2_sets_per_partition(self) -> int:
        return max(self.l2_kb * 1024 // _LINE_BYTES // self.l2_ways // self.l2_partitions, 1)

    @property
    def l2_slices_per_partition(self) -> int:
        return max(self.l2_slices // self.l2_partitions, 1)

    @property
    def rounded(self) -> dict[str, float]:
        """What becomes of the sizes that do not divide into whole slices and sets."""
        lines = self.l2_partitions * self.l2_sets_per_partition * self.l2_ways
        used = {
            "l2_slices": self.l2_partitions * self.l2_slices_per_partition,
            "l2_kb": lines * _LINE_BYTES / 1024,
        }
        return {name: value for name, value in used.items() if value != getattr(self, name)}


def _scalar_type(annotation: Any) -> Any:
    return type(get_args(annotation)[0]) if get_origin(annotation) is Literal else annotation


_TYPES = {name: _scalar_type(field.annotation) for name, field in Parameters.model_fields.items()}
# The parameters that can be scaled, and with the flags those that compiled code can read.
NUMBERS: dict[str, type] = {name: kind for name, kind in _TYPES.items() if kind in (int, float)}
FLAGS = [name for name, kind in _TYPES.items() if kind is bool]
