# A sorting network that rewrites 64 MB in place, with a shorter stride in each pass.
build: nvcc -O3 -arch=all-major -o bitonic_merge bitonic_merge.cu
command: ./bitonic_merge
data: [../copies.cuh]
