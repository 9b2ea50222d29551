// Copies to and from the GPU, for the CUDA programs of the suite `memory`.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(status));
  exit(1);
}

template <typename T>
T* copy_to_gpu(const std::vector<T>& values) {
  T* copy;
  check(cudaMalloc(&copy, sizeof(T) * values.size()));
  check(cudaMemcpy(copy, values.data(), sizeof(T) * values.size(), cudaMemcpyHostToDevice));
  return copy;
}

// This waits for the kernels before it, and ends the program if one has failed.
template <typename T>
void copy_back(const T* copy, std::vector<T>& values) {
  check(cudaGetLastError());
  check(cudaMemcpy(values.data(), copy, sizeof(T) * values.size(), cudaMemcpyDeviceToHost));
}
