kind: overlay
description: Twice the tensor cores' throughput, with the power for it
scale:
  tensor_fma_per_cycle: 2
  warpgroup_fma_per_cycle: 2
  fp64_tensor_fma_per_cycle: 2
  power_limit_w: 2
