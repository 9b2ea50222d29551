# Sources
#   [spec]       glennklockwood.com/garden/processors/A100, a digest of NVIDIA's data sheet
#   [database]   techpowerup.com/gpu-specs/a100-sxm4-40-gb.c3506
#   [occupancy]  cuda_occupancy.h of CUDA 13.0
# What is not listed is assumed to be as on the H100.
kind: preset
description: NVIDIA A100 SXM4 40 GB
validated_against: nothing
base: SM90_H100
parameters:
  compute_capability: 80
  clock_mhz: 1410                    # [database]
  fixed_clock: true                  # assumed
  l2_clock_mhz: 1410
  sms: 108                           # [spec]
  l1_and_shared_kb: 192              # [database]
  shared_carveouts_kb: [0, 8, 16, 32, 64, 100, 132, 164]  # [occupancy]
  fp32_lanes: 16                     # [spec] 64 an SM
  fp64_lanes: 8                      # [spec] half the FP32 rate
  tensor_fma_per_cycle: 256          # [spec] 312 TFLOPS
  warpgroup_fma_per_cycle: 256       # it has no wgmma; for Hopper traces
  fp64_tensor_fma_per_cycle: 16      # [spec] 19.5 TFLOPS
  tensor_latency: 16                 # ptxas 13.0 puts 24 cycles between dependent HMMA.16816
  l2_coalescers: 0                   # assumed
  l2_kb: 40960                       # [database]
  l2_latency: 210                    # assumed
  dram_gb_per_s: 1555                # [spec]
  dram_channels: 40                  # [spec] 5120 bits, assumed 128 a channel
  link_gb_per_s: 300                 # 12 links of NVLink 3
