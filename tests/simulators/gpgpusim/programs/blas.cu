// A kernel of its own, and then one of cuBLAS's.
#include <cublas_v2.h>

#include <cstdio>

__global__ void fill(float* x) { x[threadIdx.x] = 2; }

int main() {
  float *x, first = 0, factor = 3;
  cudaMalloc(&x, 32 * sizeof(float));
  fill<<<1, 32>>>(x);
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  cublasSscal(handle, 32, &factor, x, 1);
  cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost);
  printf("2 times 3 is %g\n", first);
}
