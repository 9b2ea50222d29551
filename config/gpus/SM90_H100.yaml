# Sources
#   [calibrate]  what apps/calibrate printed on an H100 80GB HBM3 (docs/validation.md)
#   [spec]       glennklockwood.com/garden/processors/h100, a digest of NVIDIA's white paper
#   [occupancy]  cuda_occupancy.h of CUDA 13.0
#   [ptxas]      stall counts that ptxas 13.0 writes for sm_90
#   fitted       chosen to match the tuning kernels of docs/validation.md
#   assumed      neither published nor measured here
kind: preset
description: NVIDIA H100 SXM5 80 GB
validated_against: Kernels and whole programs on an H100 80GB HBM3, with some held out
model_error: 0.07
energy_fitted_on: NVIDIA H100 80GB HBM3
parameters:
  compute_capability: 90
  clock_mhz: 1980                    # [spec]; [calibrate] 1979
  fixed_clock: false
  tensor_clock_mhz: 1843             # [calibrate]
  power_limit_w: 700                 # [spec]
  l2_clock_mhz: 1980                 # the clock at which [calibrate] counted
  sms: 132                           # [calibrate]
  launch_cycles: 1260                # an empty kernel: Nsight Systems' duration less ncu's active cycles
  blocks_per_cycle: 0.832            # [calibrate]
  block_launch_cycles: 220           # fitted; [calibrate] 338 includes the block's own first steps

  max_warps_per_sm: 64               # assumed, as on the V100
  max_blocks_per_sm: 32              # [occupancy]
  registers_per_sm: 65536            # assumed, as on the V100
  l1_and_shared_kb: 256              # en.wikipedia.org/wiki/Hopper_(microarchitecture)
  shared_carveouts_kb: [0, 8, 16, 32, 64, 100, 132, 164, 196, 228]  # [occupancy]
  shared_reserved_bytes: 1024        # shared addresses in H100 traces start at 0x400
  shared_allocation_bytes: 128       # [occupancy]

  subcores_per_sm: 4                 # [occupancy]
  warp_scheduler: gto                # assumed
  control_bits: true
  fp32_lanes: 32                     # [spec] 128 an SM
  int_lanes: 16                      # [calibrate]
  fp64_lanes: 16                     # [calibrate]
  sfu_lanes: 4                       # [calibrate]
  tensor_fma_per_cycle: 342          # [ptxas] HMMA.16816 every 6 cycles; [calibrate] 341
  warpgroup_fma_per_cycle: 512       # [spec] 989.4 TFLOPS at 1.83 GHz
  warpgroup_queue: 1                 # fitted
  fp64_tensor_fma_per_cycle: 32      # [ptxas] DMMA.16x8x16 every 64 cycles
  alu_latency: 4                     # [calibrate]
  fp64_latency: 8                    # [calibrate]
  sfu_latency: 17                    # [calibrate]
  tensor_latency: 18                 # [calibrate]
  predicate_latency: 13              # [ptxas]
  branch_latency: 11                 # [calibrate]
  barrier_latency: 14                # [calibrate] 20, 28 and 76 cycles for 4, 8 and 32 warps
  barrier_arrival_cycles: 2          # from the same
  special_latency: 28                # [calibrate]
  special_interval: 2                # [calibrate]
  constant_miss_cycles: 70           # [calibrate]
  instruction_miss_cycles: 139       # [calibrate]
  instruction_fetch_bytes: 1024      # fitted
  instruction_cache_kb: 32           # [calibrate] runs a loop of this size at full speed

  load_store_interval: 2             # fitted
  load_store_queue_cycles: 64        # assumed
  shared_latency: 23                 # [calibrate]
  l1_latency: 32                     # [calibrate]
  l1_ways: 8                         # assumed
  l1_miss_registers: 512             # [calibrate]
  store_bytes_per_cycle: 32          # [calibrate] 5.3 cycles for a line, 2.05 for a word
  bulk_copy_latency: 170             # assumed

  tlb_page_kb: 16384                 # [calibrate]
  l1_tlb_entries: 16                 # [calibrate]
  l2_tlb_entries: 4096               # [calibrate]
  l2_tlb_latency: 10                 # [calibrate]
  l2_tlb_lookups_per_cycle: 21.6     # [calibrate]
  page_walk_latency: 94              # [calibrate] on an H200, whose memory is well beyond the reach
  page_walks_per_cycle: 1.55         # [calibrate]

  interconnect_bytes_per_cycle: 64   # assumed; [calibrate] 60
  interconnect_request_cycles: 2     # fitted
  l2_coalescers: 7                   # fitted to L2 read sectors; [spec] has up to 8 GPCs
  l2_coalescer_cycles: 20            # fitted to L2 read sectors
  l2_kb: 51200                       # [calibrate]
  l2_ways: 16                        # assumed
  l2_miss_registers: 193             # [calibrate]
  l2_dirty_share: 0.44               # stores reach DRAM once they exceed this much of L2
  l2_partitions: 2                   # [calibrate] sees two latencies, equally often
  l2_slices: 80                      # assumed: 8 for each memory controller of [spec]
  l2_slice_bytes_per_cycle: 49       # [calibrate]
  l2_write_cycles: 0.95              # [calibrate] 2.5 for a word, which visits 1.5 slices
  l2_atomic_cycles: 1.7              # [calibrate] 6.7 for a line, 1.8 for a word
  l2_latency: 273                    # [calibrate]
  l2_far_cycles: 193                 # [calibrate] between the quartiles of reads from DRAM

  dram_gb_per_s: 3352                # [calibrate]
  dram_efficiency: 0.967             # [calibrate] 0.95 in order, which includes the opening of rows
  dram_turnaround: 0.047             # [calibrate]
  dram_write_wait_ns: 500            # fitted to the latency of loads among stores; [calibrate] 340
  dram_channels: 80                  # [spec] 5120 bits, assumed 64 a channel
  dram_banks: 32                     # [calibrate]
  dram_row_bytes: 512                # [calibrate]
  dram_row_cycles: 60                # [calibrate]
  dram_activation_cycles: 3.3        # [calibrate]
  dram_write_activation_cycles: 4.2  # [calibrate]
  dram_row_miss_cycles: 0.3          # fitted; [calibrate] 0.56, where reordering finds no row twice
  dram_row_open_ns: 0                # [calibrate] it closes a row when no request waits for it
  dram_fetch_bytes: 64               # fitted to DRAM read sectors
  dram_latency_ns: 150               # [calibrate]
  dram_refresh_interval_ns: 3900     # assumed
  dram_refresh_ns: 310               # [calibrate] the slowest read, less the upper quartile
  link_gb_per_s: 450                 # 18 links of NVLink 4, each 25 GB/s each way
  link_latency_ns: 700               # fitted to nccl-tests; see benchmarks/collectives.py

  # Energy, with each value's standard error
  idle_w: 70.4                       # [calibrate]
  leakage_w_per_mb: 0.453            # [calibrate] ± 0.032
  issue_pj: 99.5                     # [calibrate] ± 11
  register_pj: 2.71                  # [calibrate] ± 0.42
  fp32_pj: 0.583                     # [calibrate] ± 1.6
  int_pj: 2.3                        # [calibrate] ± 1.4
  fp64_pj: 15.5                      # [calibrate] ± 4
  sfu_pj: 10.8                       # [calibrate] ± 2.5
  tensor_fp16_pj: 1.15               # [calibrate] ± 0.075
  tensor_bf16_pj: 0.989              # [calibrate] ± 0.06
  tensor_tf32_pj: 1.84               # [calibrate] ± 0.15
  tensor_fp8_pj: 0.563               # [calibrate] ± 0.058
  tensor_int8_pj: 0.325              # [calibrate] ± 0.028
  tensor_fp64_pj: 8.91               # [calibrate] ± 0.69
  shared_pj: 410                     # [calibrate] ± 35
  l1_pj: 134                         # [calibrate] ± 16
  request_pj: 636                    # the H200's, which has the same chip; held in the fit
  interconnect_pj: 567               # [calibrate] ± 76
  l2_read_pj: 349                    # [calibrate] ± 52
  l2_write_pj: 764                   # [calibrate] ± 140
  l2_atomic_pj: 1210                 # [calibrate] ± 170
  dram_read_pj: 2680                 # [calibrate] ± 220
  dram_write_pj: 1840                # [calibrate] ± 250
  dram_activation_pj: 2560           # [calibrate] ± 870
  voltage_slope: 1.16                # [calibrate] ± 0.094
