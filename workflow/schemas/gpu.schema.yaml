# Made from warpmill.models.gpu_file.GpuFile by `make reference`.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  kind:
    enum: [preset, overlay]
    type: string
    description: A preset is a whole GPU, and an overlay changes the GPU to its left.
  base: {type: string, minLength: 1, description: 'The GPU that a preset starts from, such as `SM90_H100-GTO`.'}
  gpgpusim_config: {type: string, minLength: 1, description: 'For a preset, a whole GPU in Accel-Sim''s
      options, by its path from this file.'}
  trace_config: {type: string, minLength: 1, description: The `trace.config` that goes with it; by default
      the one beside it.}
  parameters: {$ref: '#/$defs/ParameterChanges', description: Values for hardware parameters.}
  scale:
    type: object
    additionalProperties: {type: number, exclusiveMinimum: 0, maximum: 1000000}
    description: Factors for numeric parameters, applied after `parameters`.
  modules:
    type: object
    additionalProperties: {$ref: '#/$defs/ModuleChoice'}
    description: The built-in model's [modules](modules.md), by their places.
  options:
    type: array
    items: {type: string}
    default: []
    description: Accel-Sim's own options or MacSim's knobs, applied after `parameters` and `scale`.
  environment:
    type: object
    patternProperties:
      ^[^=\x00]+$: {type: string, pattern: '^[^\x00]*$'}
    description: Variables for a program that runs on GPGPU-Sim.
  ptx:
    type: array
    items: {type: string}
    default: []
    description: Files that GPGPU-Sim runs in place of all the program's own PTX.
  simulator: {type: string, description: 'The simulator, in place of the config''s.'}
  cache_start:
    enum: [history, cold, warm, sequence]
    type: string
    description: What the caches hold when a launch starts, in place of the config's choice.
  description: {type: string, default: '', description: Free text.}
  validated_against: {type: string, default: '', description: What a preset's results were compared with;
      `nothing` adds a caveat to each.}
  model_error: {type: number, minimum: 0, maximum: 100, description: 'The built-in model''s largest error
      in a whole program''s time on a preset, as a fraction.'}
  energy_fitted_on: {type: string, default: '', description: 'The card whose [energy](energy.md) the parameters
      give. A `base` does not pass it on.'}
required: [kind]
title: GpuFile
description: A GPU preset or overlay, config/gpus/<NAME>.yaml.
additionalProperties: false
$defs:
  ParameterChanges:
    type: object
    properties:
      compute_capability: {type: integer, minimum: 10, maximum: 999, description: 'The generation, such
          as 90 for sm_90.'}
      clock_mhz: {type: number, minimum: 10, maximum: 100000, description: The SMs' highest clock in MHz;
          1.98 GHz is 1980., unit: MHz}
      fixed_clock: {type: boolean, default: true, description: Whether the SMs keep that clock under any
          load.}
      tensor_clock_mhz: {type: number, minimum: 10, maximum: 10000000, default: 100000.0, description: 'The
          SMs'' highest clock once a launch has used the tensor cores, other than for FP64.', unit: MHz}
      power_limit_w: {type: number, minimum: 1, maximum: 1000000000.0, default: 1000000.0, description: The
          power beyond which the SMs' clock falls., unit: W}
      l2_clock_mhz: {type: number, minimum: 10, maximum: 100000, description: The clock of L2 and of launching;
          by default the preset's `clock_mhz`., unit: MHz}
      sms: {type: integer, minimum: 1, maximum: 1024, description: The number of streaming multiprocessors.}
      launch_cycles: {type: integer, minimum: 0, maximum: 1000000, description: The fixed cost of a launch.,
        unit: L2 cycles}
      blocks_per_cycle: {type: number, minimum: 0.001, maximum: 1024, description: The rate at which the
          GPU can start blocks., unit: blocks/L2 cycle}
      block_launch_cycles: {type: integer, minimum: 0, maximum: 100000, description: The time from when
          a place for a block is free to when the block starts., unit: cycles}
      skip_steady_state: {type: boolean, default: true, description: Whether the model skips most of a
          long launch that has settled.}
      max_warps_per_sm: {type: integer, minimum: 1, maximum: 256, description: How many warps an SM can
          hold.}
      max_blocks_per_sm: {type: integer, minimum: 1, maximum: 256, description: How many blocks an SM
          can hold.}
      registers_per_sm: {type: integer, minimum: 1024, maximum: 16777216, description: The 32-bit registers
          of an SM.}
      l1_and_shared_kb: {type: integer, minimum: 1, maximum: 4096, description: The storage of an SM that
          L1 and shared memory divide., unit: KB}
      shared_carveouts_kb:
        type: array
        items: {type: integer, minimum: 0, maximum: 4096}
        minItems: 1
        description: The sizes that shared memory can take.
        unit: KB
      shared_reserved_bytes: {type: integer, minimum: 0, maximum: 65536, description: The shared memory
          that the driver adds to each block., unit: bytes}
      shared_allocation_bytes: {type: integer, minimum: 1, maximum: 65536, description: The unit in which
          a block gets shared memory., unit: bytes}
      subcores_per_sm: {type: integer, minimum: 1, maximum: 16, description: 'The warp schedulers of an
          SM, each with its own pipes.'}
      warp_scheduler:
        enum: [gto, lrr, oldest]
        type: string
        description: 'The policy: greedy then oldest, loose round robin, or oldest first.'
      control_bits: {type: boolean, description: 'Whether to obey the compiler''s stall counts and scoreboard
          waits, if a trace has them.'}
      fp32_lanes: {type: integer, minimum: 1, maximum: 32, description: A sub-core's width for FP32 and
          FP16., unit: lanes}
      int_lanes: {type: integer, minimum: 1, maximum: 32, description: A sub-core's width for integers
          and logic., unit: lanes}
      fp64_lanes: {type: number, minimum: 0.125, maximum: 32, description: A sub-core's width for FP64.,
        unit: lanes}
      sfu_lanes: {type: integer, minimum: 1, maximum: 32, description: A sub-core's width for transcendentals
          and conversions., unit: lanes}
      tensor_fma_per_cycle: {type: integer, minimum: 1, maximum: 65536, description: A sub-core's rate
          of dense FP16 multiply-adds in a warp's products (`mma`)., unit: FMA/cycle}
      warpgroup_fma_per_cycle: {type: integer, minimum: 1, maximum: 65536, description: 'That rate in
          a warpgroup''s products (`wgmma`), and in Blackwell''s `tcgen05`.', unit: FMA/cycle}
      fp32_sums_rate: {type: number, minimum: 0.01, maximum: 1, default: 1.0, description: 'The share
          of those rates that is left with FP32 sums, unless the inputs are block-scaled.', unit: fraction}
      warpgroup_queue: {type: integer, minimum: 0, maximum: 1024, default: 0, description: How many warpgroup
          products can wait for the pipe while their warp goes on.}
      fp64_tensor_fma_per_cycle: {type: number, minimum: 0.01, maximum: 65536, description: The rate in
          FP64 products; by default a sixteenth of the preset's `tensor_fma_per_cycle`., unit: FMA/cycle}
      alu_latency: {type: integer, minimum: 1, maximum: 10000, description: 'The latency of FP32, FP16
          and integer instructions.', unit: cycles}
      fp64_latency: {type: integer, minimum: 1, maximum: 10000, description: The latency of FP64 instructions.,
        unit: cycles}
      sfu_latency: {type: integer, minimum: 1, maximum: 10000, description: The latency of transcendentals
          and conversions., unit: cycles}
      tensor_latency: {type: integer, minimum: 1, maximum: 10000, description: What a product takes beyond
          its time in the pipe., unit: cycles}
      predicate_latency: {type: integer, minimum: 1, maximum: 10000, description: The time from a comparison
          to an instruction that it guards., unit: cycles}
      branch_latency: {type: integer, minimum: 1, maximum: 10000, description: The time from a taken branch
          to its target., unit: cycles}
      barrier_latency: {type: integer, minimum: 1, maximum: 10000, description: The time from the last
          arrival at a barrier to the release., unit: cycles}
      barrier_arrival_cycles: {type: integer, minimum: 0, maximum: 1000, description: The least time between
          the arrivals of warps at one barrier., unit: cycles}
      special_latency: {type: integer, minimum: 1, maximum: 10000, description: The latency of reading
          a special register or an indexed constant., unit: cycles}
      special_interval: {type: number, minimum: 0, maximum: 1000, default: 0.0, description: 'The least
          time between such reads, and arrivals at barriers, in one SM.', unit: cycles}
      constant_miss_cycles: {type: integer, minimum: 0, maximum: 100000, description: The cost of an SM's
          first read of each 64 bytes of constants., unit: cycles}
      instruction_miss_cycles: {type: integer, minimum: 0, maximum: 100000, description: The cost of fetching
          a line of code that the SM lacks., unit: cycles}
      instruction_fetch_bytes: {type: integer, minimum: 16, maximum: 1048576, description: The length
          of a line of code; the next line is prefetched., unit: bytes}
      instruction_cache_kb: {type: integer, minimum: 1, maximum: 1048576, description: How much code an
          SM keeps., unit: KB}
      load_store_interval: {type: integer, minimum: 1, maximum: 1000, description: The least time between
          a sub-core's memory instructions., unit: cycles}
      load_store_queue_cycles: {type: integer, minimum: 0, maximum: 100000, description: The backlog of
          the load-store unit at which sub-cores stop sending to it., unit: cycles}
      shared_latency: {type: integer, minimum: 1, maximum: 10000, description: 'The latency of a shuffle,
          or of a shared load without bank conflicts.', unit: cycles}
      l1_latency: {type: integer, minimum: 1, maximum: 10000, description: The latency of a load that
          hits L1., unit: cycles}
      l1_ways: {type: integer, minimum: 1, maximum: 256, description: L1's associativity.}
      l1_miss_registers: {type: integer, minimum: 1, maximum: 65536, default: 512, description: How many
          loads an L1 can await; a load takes one for every four lines that it misses.}
      store_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: 'What L1 can send
          to L2, counting 32 bytes for each address.', unit: bytes/cycle}
      bulk_copy_latency: {type: integer, minimum: 0, maximum: 100000, description: The time from a bulk
          copy to its first request., unit: cycles}
      tlb_page_kb: {type: integer, minimum: 1, maximum: 1073741824, default: 2048, description: What an
          entry of a TLB covers., unit: KB}
      l1_tlb_entries: {type: integer, minimum: 0, maximum: 1024, default: 0, description: The size of
          an SM's TLB; 0 makes translation free.}
      l2_tlb_entries: {type: integer, minimum: 1, maximum: 1048576, default: 4096, description: The size
          of the TLB that all SMs share.}
      l2_tlb_latency: {type: integer, minimum: 0, maximum: 100000, default: 0, description: What a miss
          in an SM's TLB adds., unit: cycles}
      l2_tlb_lookups_per_cycle: {type: number, minimum: 0.001, maximum: 65536, default: 1024.0, description: How
          many such misses the GPU can serve., unit: 1/cycle}
      page_walk_latency: {type: integer, minimum: 0, maximum: 100000, default: 0, description: What a
          miss in the shared TLB adds to that., unit: cycles}
      page_walks_per_cycle: {type: number, minimum: 0.001, maximum: 65536, default: 1024.0, description: How
          many of those it can serve., unit: 1/cycle}
      interconnect_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: 'The bandwidth
          between one SM and L2, each way.', unit: bytes/cycle}
      interconnect_request_cycles: {type: number, minimum: 0, maximum: 1000, description: The least time
          for which a read takes an SM's link., unit: cycles}
      l2_coalescers: {type: integer, minimum: 0, maximum: 1024, description: The groups of SMs whose reads
          of one sector merge on the way to L2; 0 for none.}
      l2_coalescer_cycles: {type: integer, minimum: 0, maximum: 100000, description: How long others can
          still join a read once its data are there., unit: cycles}
      l2_kb: {type: integer, minimum: 1, maximum: 1048576, description: The capacity of all of L2's partitions.,
        unit: KB}
      l2_ways: {type: integer, minimum: 1, maximum: 256, description: L2's associativity.}
      l2_miss_registers: {type: integer, minimum: 1, maximum: 65536, default: 512, description: How many
          lines L2 can await from each channel of DRAM.}
      l2_dirty_share: {type: number, minimum: 0, maximum: 1, default: 1.0, description: 'The share of
          a set that may be dirty, beyond which its oldest dirty line is written back.', unit: fraction}
      l2_partitions: {type: integer, minimum: 1, maximum: 16, description: 'The parts of L2, each of which
          serves its own SMs and keeps copies of the others'' lines.'}
      l2_slices: {type: integer, minimum: 1, maximum: 4096, description: The slices of all partitions.}
      l2_slice_bytes_per_cycle: {type: number, minimum: 0.1, maximum: 65536, description: The bandwidth
          of a slice., unit: bytes/L2 cycle}
      l2_write_cycles: {type: number, minimum: 0, maximum: 1000, description: What a write adds to a slice's
          time., unit: L2 cycles}
      l2_atomic_cycles: {type: number, minimum: 0, maximum: 1000, description: 'A slice''s time for each
          sector of an atomic, or for each lane at one address.', unit: L2 cycles}
      l2_latency: {type: integer, minimum: 1, maximum: 100000, description: The latency of a load that
          hits the SM's own partition., unit: L2 cycles}
      l2_far_cycles: {type: integer, minimum: 0, maximum: 100000, description: What a trip to another
          partition adds., unit: L2 cycles}
      dram_gb_per_s: {type: number, minimum: 1, maximum: 1000000, description: DRAM's peak bandwidth.,
        unit: GB/s}
      dram_efficiency: {type: number, minimum: 0.01, maximum: 1, description: The share of the peak that
          reads of open rows can sustain., unit: fraction}
      dram_turnaround: {type: number, minimum: 0, maximum: 100, default: 0.0, description: The share of
          time that turning between reads and writes adds when they are equally many., unit: fraction}
      dram_write_wait_ns: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: How long
          reads wait for bursts of writes that fill all the time which they leave., unit: ns}
      dram_channels: {type: integer, minimum: 1, maximum: 4096, description: The number of independent
          queues.}
      dram_banks: {type: integer, minimum: 1, maximum: 1024, default: 16, description: The banks of a
          channel.}
      dram_row_bytes: {type: integer, minimum: 128, maximum: 1048576, default: 1024, description: The
          length of a row., unit: bytes}
      dram_row_cycles: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: The least
          time from opening a row to opening another in its bank (tRC)., unit: DRAM cycles}
      dram_activation_cycles: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: The
          least time from opening a row for a read to opening another in its channel., unit: DRAM cycles}
      dram_write_activation_cycles: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: That
          time after opening one for a write., unit: DRAM cycles}
      dram_row_miss_cycles: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: The
          time for which opening a row keeps its channel from moving data., unit: DRAM cycles}
      dram_row_open_ns: {type: number, minimum: 0, maximum: 100000, default: 0.0, description: The part
          of `dram_latency_ns` that a read of an open row is spared., unit: ns}
      dram_fetch_bytes:
        enum: [32, 64, 128]
        type: integer
        description: The least that a miss in L2 reads.
        unit: bytes
      dram_latency_ns: {type: number, minimum: 0, maximum: 100000, description: What a miss in L2 adds
          to a load's latency., unit: ns}
      dram_refresh_interval_ns: {type: number, minimum: 100, maximum: 100000000, description: The time
          from one refresh of a channel to the next., unit: ns}
      dram_refresh_ns: {type: number, minimum: 0, maximum: 100000, description: How long a refresh holds
          reads back., unit: ns}
      link_gb_per_s: {type: number, minimum: 0.1, maximum: 1000000, default: 32.0, description: 'The peak
          bandwidth to other GPUs, each way.', unit: GB/s}
      link_latency_ns: {type: number, minimum: 0, maximum: 100000, default: 700.0, description: 'The time
          of each step of a collective, from one GPU to the next.', unit: ns}
      fitted_clock_mhz: {type: number, minimum: 10, maximum: 100000, description: The clock at whose voltage
          the energies and the leakage hold., unit: MHz}
      fitted_registers_per_sm: {type: integer, minimum: 1024, maximum: 16777216, description: The size
          for which `register_pj` holds.}
      fitted_l1_and_shared_kb: {type: integer, minimum: 1, maximum: 4096, description: The size for which
          `shared_pj` and `l1_pj` hold., unit: KB}
      fitted_l2_kb: {type: integer, minimum: 1, maximum: 1048576, description: The size for which L2's
          energies hold., unit: KB}
      voltage_slope: {type: number, minimum: 0, maximum: 10, default: 0.0, description: By how many percent
          the voltage changes for each percent of the clock.}
      idle_w: {type: number, minimum: 0, maximum: 1000000.0, default: 0.0, description: 'The power of
          the board and its DRAM, with the chip at rest.', unit: W}
      leakage_w_per_mb: {type: number, minimum: 0, maximum: 1000000.0, default: 0.0, description: 'What
          the chip draws with no work, for each MB of registers and caches.', unit: W/MB}
      issue_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Fetching
          and issuing a warp's instruction., unit: pJ}
      register_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A lane's
          read or write of a register., unit: pJ}
      fp32_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A lane's FP32
          or FP16 instruction., unit: pJ}
      int_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A lane's integer
          or logic instruction., unit: pJ}
      fp64_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A lane's FP64
          instruction., unit: pJ}
      sfu_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A lane's transcendental
          or conversion., unit: pJ}
      tensor_fp16_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: 'A
          tensor core''s operation, which is half a multiply-add, in FP16.', unit: pJ}
      tensor_bf16_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: The
          same in BF16., unit: pJ}
      tensor_tf32_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: The
          same in TF32., unit: pJ}
      tensor_fp8_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: The
          same in floats of 8 bits or fewer., unit: pJ}
      tensor_int8_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: The
          same in integers., unit: pJ}
      tensor_fp64_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: The
          same in FP64., unit: pJ}
      shared_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: 'A wavefront
          of shared memory, of up to 128 bytes.', unit: pJ}
      l1_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: A sector that
          is read or written through L1., unit: pJ}
      request_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: 'An SM''s
          request for a line of L2, apart from its sectors.', unit: pJ}
      interconnect_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Moving
          a sector between an SM and L2., unit: pJ}
      l2_read_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Reading
          a sector of L2., unit: pJ}
      l2_write_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Writing
          one., unit: pJ}
      l2_atomic_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: An atomic
          on one., unit: pJ}
      dram_read_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Bringing
          a sector from DRAM into L2., unit: pJ}
      dram_write_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Writing
          one back., unit: pJ}
      dram_activation_pj: {type: number, minimum: 0, maximum: 1000000000.0, default: 0.0, description: Opening
          a row of DRAM., unit: pJ}
    title: ParameterChanges
    additionalProperties: false
  ModuleChoice:
    type: object
    properties:
      name: {type: string, minLength: 1}
    required: [name]
    title: ModuleChoice
    description: A module's name, and values for its parameters.
    additionalProperties: true
