# Sources
#   [spec]       hmc-tech.com/gpus/nvidia-geforce-rtx-4090-vs-nvidia-rtx-pro-5000-blackwell, a
#                digest of NVIDIA's white paper
#   [occupancy]  cuda_occupancy.h of CUDA 13.0
#   [ptxas]      the launch bounds that ptxas 13.0 accepts for sm_89
#   [Luo]        arXiv 2402.13499, table IV, as quoted by others. Its methods differ from
#                apps/calibrate's, so its difference from Hopper is added to the H100's value
# What is not listed is assumed to be as on the H100.
kind: preset
description: NVIDIA GeForce RTX 4090
validated_against: nothing
base: SM90_H100
parameters:
  compute_capability: 89
  clock_mhz: 2520                    # [spec] boost
  fixed_clock: true                  # assumed
  l2_clock_mhz: 2520                 # assumed
  launch_cycles: 1600                # assumed: the H100's time
  sms: 128                           # [spec]
  max_warps_per_sm: 48               # [ptxas]
  max_blocks_per_sm: 24              # [occupancy]
  l1_and_shared_kb: 128              # as listed for the L40S, which has the same chip
  shared_carveouts_kb: [0, 8, 16, 32, 64, 100]  # [occupancy]
  fp64_lanes: 0.5                    # [spec] 1.29 TFLOPS
  fp64_latency: 64                   # assumed: a warp's time in that pipe
  tensor_fma_per_cycle: 128          # [spec] 330.3 TFLOPS with FP16 sums
  fp32_sums_rate: 0.5                # [spec] 165.2 TFLOPS
  warpgroup_fma_per_cycle: 128       # it has no wgmma; for Hopper traces
  fp64_tensor_fma_per_cycle: 0.5     # assumed: the FP64 pipe's rate
  shared_latency: 24                 # [Luo] 1 more
  l1_latency: 35                     # [Luo] 3 more
  l2_coalescers: 0                   # assumed
  l2_kb: 73728                       # [spec]
  l2_partitions: 1                   # assumed
  l2_slices: 36                      # assumed: 2 MB each
  l2_slice_bytes_per_cycle: 64       # assumed
  l2_latency: 283                    # [Luo] 10 more
  dram_gb_per_s: 1008                # [spec]
  dram_channels: 24                  # [spec] 384 bits, 16 a channel of GDDR6X
  dram_latency_ns: 107               # [Luo] 269 cycles more than L2
  link_gb_per_s: 32                  # no NVLink; 16 lanes of PCIe 4.0
