kind: overlay
description: Each launch meets what the program had left in L2
cache_start: history
