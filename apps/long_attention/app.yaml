# Attention over 80 MB of keys and values, of which each half is read four times in a row.
build: nvcc -O3 -arch=all-major -o long_attention long_attention.cu
command: ./long_attention
data: [../copies.cuh]
