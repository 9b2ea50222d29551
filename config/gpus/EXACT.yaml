kind: overlay
description: Every traced instruction is simulated, even in a loop that has settled
parameters:
  skip_steady_state: false
