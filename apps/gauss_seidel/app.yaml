# A sparse solver that passes forwards and then backwards over a matrix of 81 MB.
build: nvcc -O3 -arch=all-major -o gauss_seidel gauss_seidel.cu
command: ./gauss_seidel
data: [../copies.cuh]
