build: nvcc -O3 -arch=native -o launch_kinds launch_kinds.cu -ldl
command: ./launch_kinds
variants:
  failing: failing
  idle: idle
  vanishing: vanishing
  wide: wide
  step: {args: regions, region: {nvtx: step}}
