# The H100's chip with more L2 and faster memory. SM90_H100.yaml names the sources.
kind: preset
description: NVIDIA H200 SXM 141 GB
validated_against: Nsight Systems on an H200, for whole programs
model_error: 0.07
energy_fitted_on: NVIDIA H200
base: SM90_H100
parameters:
  tensor_clock_mhz: 1814             # [calibrate]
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

  # Energy, with each value's standard error
  fitted_l2_kb: 61440
  voltage_slope: 0.931               # [calibrate] ± 0.12
  idle_w: 79.3                       # [calibrate]
  leakage_w_per_mb: 0.348            # [calibrate] ± 0.03
  issue_pj: 103                      # [calibrate] ± 11
  register_pj: 2.73                  # [calibrate] ± 0.42
  fp32_pj: 0.72                      # [calibrate] ± 1.6
  int_pj: 2.46                       # [calibrate] ± 1.5
  fp64_pj: 15.4                      # [calibrate] ± 4.1
  sfu_pj: 11.1                       # [calibrate] ± 2.5
  tensor_fp16_pj: 0.939              # [calibrate] ± 0.076
  tensor_bf16_pj: 0.815              # [calibrate] ± 0.06
  tensor_tf32_pj: 1.54               # [calibrate] ± 0.15
  tensor_fp8_pj: 0.452               # [calibrate] ± 0.055
  tensor_int8_pj: 0.269              # [calibrate] ± 0.028
  tensor_fp64_pj: 7.81               # [calibrate] ± 0.65
  shared_pj: 422                     # [calibrate] ± 35
  l1_pj: 138                         # [calibrate] ± 16
  request_pj: 636                    # [calibrate] ± 180
  interconnect_pj: 572               # [calibrate] ± 83
  l2_read_pj: 352                    # [calibrate] ± 72
  l2_write_pj: 751                   # [calibrate] ± 150
  l2_atomic_pj: 1210                 # [calibrate] ± 180
  dram_read_pj: 2630                 # [calibrate] ± 220
  dram_write_pj: 1720                # [calibrate] ± 250
  dram_activation_pj: 2560           # [calibrate] ± 880
