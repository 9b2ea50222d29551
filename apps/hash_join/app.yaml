# A join through a hash table of 64 MB, in which every lane goes to a line of its own.
build: nvcc -O3 -arch=all-major -o hash_join hash_join.cu
command: ./hash_join
data: [../copies.cuh]
