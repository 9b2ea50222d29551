# A stencil that sweeps over the same 54 MB in every step, which is the worst case for LRU.
build: nvcc -O3 -arch=all-major -o seismic seismic.cu
command: ./seismic
data: [../copies.cuh]
