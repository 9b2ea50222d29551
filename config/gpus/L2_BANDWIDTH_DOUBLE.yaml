kind: overlay
description: Twice the bandwidth of L2, and of the links between it and the SMs
scale:
  l2_slice_bytes_per_cycle: 2
  l2_write_cycles: 0.5
  l2_atomic_cycles: 0.5
  interconnect_bytes_per_cycle: 2
  interconnect_request_cycles: 0.5
  store_bytes_per_cycle: 2
  l2_tlb_lookups_per_cycle: 2
  page_walks_per_cycle: 2
