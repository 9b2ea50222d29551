kind: overlay
description: Two-level warp scheduling
modules:
  warp_scheduler: two_level
