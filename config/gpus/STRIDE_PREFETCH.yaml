kind: overlay
description: A stride prefetcher in L2
modules:
  l2_prefetcher: stride_prefetch
