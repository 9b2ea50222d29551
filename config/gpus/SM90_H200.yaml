# The H100's chip with more L2 and faster memory. SM90_H100.yaml names the sources.
kind: preset
description: NVIDIA H200 SXM 141 GB
validated_against: Nsight Systems on an H200, for whole programs
model_error: 0.09
base: SM90_H100
parameters:
  launch_cycles: 880                 # the shortest kernels take 192 ns less under Nsight Systems
  l2_kb: 61440                       # [calibrate]
  l2_slices: 96                      # Nsight Compute's device attributes
  dram_gb_per_s: 4814                # [calibrate]
  dram_efficiency: 0.934             # [calibrate]
  dram_turnaround: 0.062             # [calibrate]
  dram_channels: 96                  # assumed: six stacks in place of five
  dram_latency_ns: 134               # [calibrate]
  dram_refresh_ns: 420               # [calibrate] the slow reads are 1.4 times as late
