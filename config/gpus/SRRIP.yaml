kind: overlay
description: SRRIP replacement in L2
modules:
  l2_replacement: srrip
