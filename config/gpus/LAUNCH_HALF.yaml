kind: overlay
description: Half the cost of starting a launch and its blocks
scale:
  launch_cycles: 0.5
  blocks_per_cycle: 2
  block_launch_cycles: 0.5
