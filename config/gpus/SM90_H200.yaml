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
  l2_miss_registers: 171             # [calibrate]
  dram_gb_per_s: 4814                # [calibrate]
  dram_efficiency: 0.962             # [calibrate]
  dram_turnaround: 0.062             # [calibrate]
  dram_channels: 96                  # assumed: six stacks in place of five
  dram_row_cycles: 67                # [calibrate]
  dram_activation_cycles: 3.9        # [calibrate]
  dram_write_activation_cycles: 5.3  # [calibrate]
  dram_row_miss_cycles: 0.47         # [calibrate]
  dram_latency_ns: 134               # [calibrate]
  dram_refresh_ns: 420               # [calibrate] the slow reads are 1.4 times as late
