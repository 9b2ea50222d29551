# Rows gathered from a table of 256 MB, of which a few are popular and most are rare.
build: nvcc -O3 -arch=all-major -o embedding_bag embedding_bag.cu
command: ./embedding_bag
data: [../copies.cuh]
