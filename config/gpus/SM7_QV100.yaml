# The Quadro V100 as Accel-Sim describes it, so that results compare with published ones.
#
# Sources
#   [config]     configs/tested-cfgs/SM7_QV100/gpgpusim.config in accel-sim/gpgpu-sim_distribution
#   [occupancy]  cuda_occupancy.h of CUDA 13.0
#   assumed      neither published nor measured here
kind: preset
description: NVIDIA Quadro V100
validated_against: Accel-Sim's SM7_QV100 (October 2024) on H100 traces; not against silicon
parameters:
  compute_capability: 70
  clock_mhz: 1132                    # [config]
  sms: 80                            # [config]
  launch_cycles: 540                 # assumed: about the H100's time. [config] charges 5000
  blocks_per_cycle: 1                # assumed
  block_launch_cycles: 0             # [config]

  max_warps_per_sm: 64               # [config]
  max_blocks_per_sm: 32              # [config]
  registers_per_sm: 65536            # [config]
  l1_and_shared_kb: 128              # [config]
  shared_carveouts_kb: [0, 8, 16, 32, 64, 96]  # [occupancy]
  shared_reserved_bytes: 0           # assumed
  shared_allocation_bytes: 256       # [occupancy]

  subcores_per_sm: 4                 # [config]
  warp_scheduler: lrr                # [config]
  control_bits: true
  fp32_lanes: 16                     # [config] a warp every 2 cycles
  int_lanes: 16                      # [config] a warp every 2 cycles
  fp64_lanes: 8                      # [config] a warp every 4 cycles
  sfu_lanes: 4                       # [config] a warp every 8 cycles
  tensor_fma_per_cycle: 128          # assumed: half the A100's
  warpgroup_fma_per_cycle: 128       # it has no wgmma; for Hopper traces
  alu_latency: 4                     # [config]
  fp64_latency: 8                    # [config]
  sfu_latency: 18                    # assumed
  tensor_latency: 16                 # assumed
  predicate_latency: 13              # assumed, as on the H100
  branch_latency: 12                 # assumed
  barrier_latency: 24                # assumed
  barrier_arrival_cycles: 0          # assumed
  special_latency: 20                # assumed
  constant_miss_cycles: 0            # [config] has a perfect constant cache
  instruction_miss_cycles: 0         # [config] has a perfect instruction cache
  instruction_fetch_bytes: 1024      # assumed, as on the H100
  instruction_cache_kb: 128          # no matter while misses are free

  load_store_interval: 2             # assumed
  load_store_queue_cycles: 64        # assumed
  shared_latency: 20                 # [config]
  l1_latency: 28                     # assumed: 20 of [config], and the pipeline around it
  l1_ways: 8                         # assumed
  l1_miss_registers: 512             # [config]
  store_bytes_per_cycle: 64          # assumed: no limit but the link
  bulk_copy_latency: 170             # it has no bulk copies; for Hopper traces

  l1_tlb_entries: 0                  # [config] has no TLBs

  interconnect_bytes_per_cycle: 32   # [config] a sector a flit
  interconnect_request_cycles: 1     # [config] a flit a cycle
  l2_coalescers: 0                   # [config] has none
  l2_coalescer_cycles: 0
  l2_kb: 6144                        # [config]
  l2_ways: 24                        # [config]
  l2_miss_registers: 384             # [config] 192 in each of a channel's two slices
  l2_partitions: 1                   # [config]
  l2_slices: 64                      # [config]
  l2_slice_bytes_per_cycle: 32       # [config]
  l2_write_cycles: 0                 # assumed
  l2_atomic_cycles: 1                # assumed
  l2_latency: 195                    # assumed: 160 of [config], L1 and the interconnect
  l2_far_cycles: 0

  dram_gb_per_s: 870                 # [config] 32 channels of 16 bytes, both edges of 850 MHz
  dram_efficiency: 0.85              # assumed
  dram_channels: 32                  # [config]
  dram_banks: 16                     # [config]
  dram_row_bytes: 2048               # [config] by its mapping of addresses
  dram_row_cycles: 40                # [config]
  dram_activation_cycles: 3          # [config]
  dram_write_activation_cycles: 3    # [config]
  dram_row_open_ns: 28.2             # [config] a precharge and an activation
  dram_fetch_bytes: 32               # [config]
  dram_latency_ns: 130               # [config] 100 cycles, and a row's activation and read
  dram_refresh_interval_ns: 3900     # assumed
  dram_refresh_ns: 0                 # [config] has no refresh
