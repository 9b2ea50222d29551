kind: overlay
description: Twice the SMs' clock, with tensor cores and links to L2 that are no faster
scale:
  clock_mhz: 2
  tensor_clock_mhz: 2
  # At the same voltage, and with the power for it.
  fitted_clock_mhz: 2
  power_limit_w: 2
  # These count the SMs' cycles, and so would speed up too.
  tensor_fma_per_cycle: 0.5
  warpgroup_fma_per_cycle: 0.5
  fp64_tensor_fma_per_cycle: 0.5
  interconnect_bytes_per_cycle: 0.5
  interconnect_request_cycles: 2
  store_bytes_per_cycle: 0.5
  l2_coalescer_cycles: 2
  bulk_copy_latency: 2
  block_launch_cycles: 2
