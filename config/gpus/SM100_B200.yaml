# Sources
#   [spec]   hmc-tech.com/gpus/nvidia-b200-vs-nvidia-b100, a digest of NVIDIA's data sheet
#   [ptxas]  stall counts that ptxas 13.0 writes for sm_100a
#   [flash]  configs/SM100_B200/gpgpusim.config of github.com/FlashGPU-Sim/FlashGPU-Sim
# An SM holds as much as the H100's, by cuda_occupancy.h of CUDA 13.0 and [flash]. What else is not
# listed is assumed to be as on the H200, all latencies included. L2's partitions are the two dies.
kind: preset
description: NVIDIA B200 SXM, as on an HGX board
validated_against: nothing
base: SM90_H200
parameters:
  compute_capability: 100
  clock_mhz: 1980                    # [spec]
  tensor_clock_mhz: 1860             # [spec]
  power_limit_w: 1000000             # assumed: the data sheet's rate is sustained
  sms: 148                           # [spec]
  tensor_fma_per_cycle: 256          # [ptxas] HMMA.16816 every 8 cycles
  warpgroup_fma_per_cycle: 1024      # [spec] 2,250 TFLOPS by tcgen05; also for Hopper traces
  fp64_tensor_fma_per_cycle: 16      # [spec] 37.5 TFLOPS, as without tensor cores
  l2_coalescers: 8                   # assumed
  l2_kb: 129024                      # the 126 MB that PyTorch reports in published logs
  l2_slices: 192                     # assumed: twice the H200's
  dram_gb_per_s: 7700                # [spec]
  dram_channels: 128                 # [spec] 8192 bits, assumed 64 a channel
  link_gb_per_s: 900                 # 18 links of NVLink 5
