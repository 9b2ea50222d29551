# Sources
#   [spec]   spheron.network/blog/nvidia-rtx-5090-specs, and Linux Format of May 2025
#   [flash]  configs/SM120_RTX5090/README.md of github.com/FlashGPU-Sim/FlashGPU-Sim
# What is not listed is as on the RTX 4090: the limits of an SM by [flash], the tensor rates of a
# sub-core by [spec] (419 TFLOPS with FP16 sums, 1,676 in FP4), and the rest by assumption.
kind: preset
description: NVIDIA GeForce RTX 5090
validated_against: nothing
base: SM89_RTX4090
parameters:
  compute_capability: 120
  clock_mhz: 2407                    # [spec] boost
  l2_clock_mhz: 2407                 # assumed
  launch_cycles: 1530                # assumed: the H100's time
  sms: 170                           # [spec]
  l2_kb: 98304                       # [spec]
  l2_slices: 48                      # [flash]
  l2_latency: 358                    # arXiv 2507.10789, as quoted by others, for the RTX 5080
  dram_gb_per_s: 1792                # [spec]
  dram_channels: 64                  # [spec] 512 bits, assumed 8 a channel
  dram_latency_ns: 194               # [flash] 500 cycles at 2,580 MHz
  link_gb_per_s: 64                  # no NVLink; 16 lanes of PCIe 5.0
