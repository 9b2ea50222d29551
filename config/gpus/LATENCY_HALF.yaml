kind: overlay
description: Half the latency of L2 and DRAM
scale:
  l2_latency: 0.5
  l2_far_cycles: 0.5
  bulk_copy_latency: 0.5
  l2_tlb_latency: 0.5
  page_walk_latency: 0.5
  dram_latency_ns: 0.5
  dram_refresh_ns: 0.5
  dram_write_wait_ns: 0.5
