# The H100's chip with more L2 and faster memory. SM90_H100.yaml names the sources.
kind: preset
description: NVIDIA H200 SXM 141 GB
validated_against: Nsight Systems on an H200, for whole programs
model_error: 0.06
base: SM90_H100
parameters:
  l2_kb: 61440                       # [calibrate]
  l2_slices: 96                      # Nsight Compute's device attributes
  dram_gb_per_s: 4814                # [calibrate]
  dram_efficiency: 0.934             # [calibrate]
  dram_turnaround: 0.062             # [calibrate]
  dram_channels: 96                  # assumed: six stacks in place of five
  dram_latency_ns: 134               # [calibrate]
