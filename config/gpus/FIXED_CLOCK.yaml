kind: overlay
description: The SMs run at clock_mhz under any load
parameters:
  fixed_clock: true
