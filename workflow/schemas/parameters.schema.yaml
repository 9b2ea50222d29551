$schema: https://json-schema.org/draft/2020-12/schema
title: The hardware parameters of a GPU
description: >-
  Cycles are SM cycles, but those of L2 and of launching are at l2_clock_mhz. A latency runs from
  issue to the issue of a dependent.
type: object
additionalProperties: false
properties:
  # The chip
  compute_capability: {type: integer, minimum: 10, maximum: 999, description: 90 for sm_90}
  clock_mhz: {type: number, minimum: 10, maximum: 100000, description: The SMs' highest clock in MHz; 1.98 GHz is 1980}
  fixed_clock: {type: boolean, default: true, description: The SMs keep that clock under any load}
  tensor_clock_mhz: {type: number, minimum: 10, maximum: 100000, default: 100000, description: "Their highest clock once a launch has used the tensor cores, FP64 aside"}
  clock_drop_load: {type: number, minimum: 0, maximum: 100, default: 1, description: The load beyond which it falls further; busy tensor pipes are a load of 1}
  clock_drop_mhz: {type: number, minimum: 0, maximum: 100000, default: 0, description: How far it falls for each unit of further load}
  load_per_tb_per_s: {type: number, minimum: 0, maximum: 100, default: 0, description: The load that DRAM's traffic adds}
  l2_clock_mhz: {type: number, minimum: 10, maximum: 100000, description: The clock of L2 and of launching; by default the preset's clock_mhz}
  sms: {type: integer, minimum: 1, maximum: 1024, description: Streaming multiprocessors}
  launch_cycles: {type: integer, minimum: 0, maximum: 1000000, description: Fixed cost of a launch}
  blocks_per_cycle: {type: number, minimum: 0.001, maximum: 1024, description: Blocks that the GPU can start}
  block_launch_cycles: {type: integer, minimum: 0, maximum: 100000, description: From when a place for a block is free to when the block starts}

  # Occupancy
  max_warps_per_sm: {type: integer, minimum: 1, maximum: 256, description: Resident warps}
  max_blocks_per_sm: {type: integer, minimum: 1, maximum: 256, description: Resident blocks}
  registers_per_sm: {type: integer, minimum: 1024, maximum: 16777216, description: 32-bit registers}
  l1_and_shared_kb: {type: integer, minimum: 1, maximum: 4096, description: Storage that L1 and shared memory divide}
  shared_carveouts_kb:
    type: array
    minItems: 1
    items: {type: integer, minimum: 0, maximum: 4096}
    description: Sizes that shared memory can take
  shared_reserved_bytes: {type: integer, minimum: 0, maximum: 65536, description: Shared memory that the driver adds to a block}
  shared_allocation_bytes: {type: integer, minimum: 1, maximum: 65536, description: Unit in which a block gets shared memory}

  # Sub-cores
  subcores_per_sm: {type: integer, minimum: 1, maximum: 16, description: "Warp schedulers, each with its own pipes"}
  warp_scheduler: {enum: [gto, lrr, oldest], description: "Greedy then oldest, loose round robin, or oldest first"}
  control_bits: {type: boolean, description: Obey the compiler's stall counts and scoreboard waits where the trace has them}
  fp32_lanes: {type: integer, minimum: 1, maximum: 32, description: FP32 and FP16 lanes of a sub-core}
  int_lanes: {type: integer, minimum: 1, maximum: 32, description: Integer and logic lanes of a sub-core}
  fp64_lanes: {type: number, minimum: 0.125, maximum: 32, description: FP64 lanes of a sub-core}
  sfu_lanes: {type: integer, minimum: 1, maximum: 32, description: Lanes of a sub-core for transcendentals and conversions}
  tensor_fma_per_cycle: {type: integer, minimum: 1, maximum: 65536, description: Dense FP16 multiply-adds of a sub-core (mma)}
  warpgroup_fma_per_cycle: {type: integer, minimum: 1, maximum: 65536, description: The same for warpgroup products (wgmma)}
  warpgroup_queue: {type: integer, minimum: 0, maximum: 1024, default: 0, description: Such products that can wait for the pipe while their warp goes on}
  fp64_tensor_fma_per_cycle: {type: number, minimum: 0.01, maximum: 65536, description: The same for FP64; by default a sixteenth of the preset's tensor_fma_per_cycle}
  alu_latency: {type: integer, minimum: 1, maximum: 10000, description: "FP32, FP16 and integer"}
  fp64_latency: {type: integer, minimum: 1, maximum: 10000, description: FP64}
  sfu_latency: {type: integer, minimum: 1, maximum: 10000, description: Transcendentals and conversions}
  tensor_latency: {type: integer, minimum: 1, maximum: 10000, description: Added to a product's time in the pipe}
  predicate_latency: {type: integer, minimum: 1, maximum: 10000, description: From a comparison to an instruction that it guards}
  branch_latency: {type: integer, minimum: 1, maximum: 10000, description: From a taken branch to its target}
  barrier_latency: {type: integer, minimum: 1, maximum: 10000, description: From the last arrival to the release}
  barrier_arrival_cycles: {type: integer, minimum: 0, maximum: 1000, description: Between the arrivals of warps at one barrier}
  special_latency: {type: integer, minimum: 1, maximum: 10000, description: Reads of special registers and indexed constants}
  special_interval: {type: number, minimum: 0, maximum: 1000, default: 0, description: Cycles between those reads and barrier arrivals in one SM}
  constant_miss_cycles: {type: integer, minimum: 0, maximum: 100000, description: An SM's first read of each 64 bytes of constants}
  instruction_miss_cycles: {type: integer, minimum: 0, maximum: 100000, description: A fetch of a stretch of code that the SM lacks}
  instruction_fetch_bytes: {type: integer, minimum: 16, maximum: 1048576, description: Length of that stretch; the next one is prefetched}
  instruction_cache_kb: {type: integer, minimum: 1, maximum: 1048576, description: Code that an SM keeps}

  # Load-store unit, shared memory and L1
  load_store_interval: {type: integer, minimum: 1, maximum: 1000, description: Cycles between a sub-core's memory instructions}
  load_store_queue_cycles: {type: integer, minimum: 0, maximum: 100000, description: Backlog of the unit at which sub-cores stop sending to it}
  shared_latency: {type: integer, minimum: 1, maximum: 10000, description: A shared load without bank conflicts; a shuffle}
  l1_latency: {type: integer, minimum: 1, maximum: 10000, description: A load that hits L1}
  l1_ways: {type: integer, minimum: 1, maximum: 256, description: Associativity}
  store_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: "What L1 can send to L2, with 32 bytes for each address"}
  bulk_copy_latency: {type: integer, minimum: 0, maximum: 100000, description: From a bulk copy to its first request}

  # Interconnect and L2
  interconnect_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: "Between one SM and L2, each way"}
  interconnect_request_cycles: {type: number, minimum: 0, maximum: 1000, description: Least time of an SM's link for a read}
  l2_coalescers: {type: integer, minimum: 0, maximum: 1024, description: Groups of SMs whose reads of one sector merge on the way to L2; 0 for none}
  l2_coalescer_cycles: {type: integer, minimum: 0, maximum: 100000, description: How long others can still join a read once its data are there}
  l2_kb: {type: integer, minimum: 1, maximum: 1048576, description: Capacity of all partitions}
  l2_ways: {type: integer, minimum: 1, maximum: 256, description: Associativity}
  l2_dirty_share: {type: number, minimum: 0, maximum: 1, default: 1, description: Of a set's ways; beyond it the oldest dirty line is written back}
  l2_partitions: {type: integer, minimum: 1, maximum: 16, description: Each serves its own SMs and keeps copies of the others' lines}
  l2_slices: {type: integer, minimum: 1, maximum: 4096, description: Slices of all partitions}
  l2_slice_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: Bandwidth of a slice}
  l2_write_cycles: {type: number, minimum: 0, maximum: 1000, description: Added to a slice's time for a write}
  l2_atomic_cycles: {type: number, minimum: 0, maximum: 1000, description: "A slice's time for each sector of an atomic, or each lane at one address"}
  l2_latency: {type: integer, minimum: 1, maximum: 100000, description: A load that hits the SM's own partition}
  l2_far_cycles: {type: integer, minimum: 0, maximum: 100000, description: Added by a trip to another partition}

  # DRAM
  dram_gb_per_s: {type: number, minimum: 1, maximum: 1000000, description: Peak bandwidth}
  dram_efficiency: {type: number, minimum: 0.01, maximum: 1, description: Share of the peak that reading alone can sustain}
  dram_turnaround: {type: number, minimum: 0, maximum: 100, default: 0, description: The share of time that is added when half the traffic is writes}
  dram_write_wait_ns: {type: number, minimum: 0, maximum: 100000, default: 0, description: What reads wait for bursts of writes that fill all the time which they leave}
  dram_channels: {type: integer, minimum: 1, maximum: 4096, description: Independent queues}
  dram_fetch_bytes: {type: integer, enum: [32, 64, 128], description: Least that a miss reads}
  dram_latency_ns: {type: number, minimum: 0, maximum: 100000, description: Added by a miss in L2}
  dram_refresh_interval_ns: {type: number, minimum: 100, maximum: 100000000, description: From one refresh of a channel to the next}
  dram_refresh_ns: {type: number, minimum: 0, maximum: 100000, description: How long a refresh holds reads back}
