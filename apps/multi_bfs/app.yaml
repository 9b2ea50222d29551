# A graph traversal over 96 MB, in which any vertex is as likely to be read next as any other.
build: nvcc -O3 -arch=all-major -o multi_bfs multi_bfs.cu
command: ./multi_bfs
data: [../copies.cuh]
