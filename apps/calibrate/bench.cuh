// What the microbenchmarks share: memory, timers and a way to empty L2.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "calibrate: %s\n", cudaGetErrorString(status));
  exit(1);
}

inline int attribute(cudaDeviceAttr name) {
  int value;
  check(cudaDeviceGetAttribute(&value, name, 0));
  return value;
}

inline int sms() { return attribute(cudaDevAttrMultiProcessorCount); }
inline size_t l2_bytes() { return attribute(cudaDevAttrL2CacheSize); }

// Zeroed device memory.
template <typename T>
struct Array {
  T* data;
  size_t count;

  explicit Array(size_t count) : count(count) {
    check(cudaMalloc(&data, count * sizeof(T)));
    check(cudaMemset(data, 0, count * sizeof(T)));
  }
  Array(const Array&) = delete;
  ~Array() { cudaFree(data); }

  std::vector<T> read() const {
    std::vector<T> values(count);
    check(cudaGetLastError());
    check(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
};

template <typename T>
double quantile(std::vector<T> values, double share) {
  std::sort(values.begin(), values.end());
  return values[size_t(share * (values.size() - 1))];
}

template <typename T>
double mean(const std::vector<T>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / values.size();
}

// As a YAML comment.
template <typename T>
void print_spread(const char* what, const std::vector<T>& values) {
  printf("  # %s, percentiles", what);
  for (int percent : {0, 10, 25, 40, 50, 60, 75, 90, 95, 98, 100}) {
    printf(" %d: %.0f,", percent, quantile(values, percent / 100.0));
  }
  printf(" mean %.0f\n", mean(values));
}

// The least of several runs, in nanoseconds.
template <typename Launch>
double time_of(Launch launch) {
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  float least = 1e30f;
  for (int run = 0; run < 5; ++run) {
    float milliseconds;
    check(cudaEventRecord(start));
    launch();
    check(cudaGetLastError());
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    least = std::min(least, milliseconds);
  }
  return least * 1e6;
}

// The compiler moves no memory access across this.
__device__ __forceinline__ unsigned cycle() {
  unsigned now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now)::"memory");
  return now;
}

__device__ __forceinline__ void wait(unsigned cycles) {
  for (const unsigned start = cycle(); cycle() - start < cycles;) {
  }
}

__global__ void spin(unsigned cycles) { wait(cycles); }

// This load stays between the readings of the clock around it.
__device__ __forceinline__ unsigned load_past_l1(const void* address) {
  unsigned value;
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

// Puts the numbers below 2^bits in an order without a pattern.
__device__ __forceinline__ unsigned shuffle(unsigned number, int bits) {
  for (unsigned factor : {0x9E3779B1u, 0x85EBCA6Bu}) {
    number = number * factor & (1u << bits) - 1;
    number ^= number >> (bits + 1) / 2;
  }
  return number;
}

// Under load, which the first runs bring about.
inline double clock_mhz() {
  constexpr unsigned kCycles = 1 << 26;
  static const double megahertz = kCycles / time_of([] { spin<<<sms(), 32>>>(kCycles); }) * 1e3;
  return megahertz;
}

template <typename Launch>
double cycles_of(Launch launch) {
  const double per_nanosecond = clock_mhz() / 1e3;
  return time_of(launch) * per_nanosecond;
}

// Reads past L1, round and round a share whose size is a power of two. Each block has a share of
// its own, because the reads of one line by several SMs merge on their way to L2.
__global__ void read_through(const uint4* data, unsigned share, int loads, unsigned* sink) {
  const uint4* own = data + size_t(blockIdx.x) * share;
  unsigned sum = 0;
#pragma unroll 8
  for (int load = 0; load < loads; ++load) {
    const uint4 value = __ldcg(own + (load * blockDim.x + threadIdx.x & share - 1));
    sum += value.x ^ value.y ^ value.z ^ value.w;
  }
  if (sum == 1) *sink = sum;
}

constexpr size_t kLargerThanL2 = size_t(1) << 30;

inline void read_once(const Array<uint4>& data, Array<unsigned>& sink) {
  read_through<<<data.count / 256 / 16, 256>>>(data.data, 256 * 16, 16, sink.data);
}

inline void empty_l2() {
  static Array<uint4> other(kLargerThanL2 / 2 / sizeof(uint4));
  static Array<unsigned> sink(1);
  read_once(other, sink);
}
