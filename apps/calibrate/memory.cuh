// Latencies, and the bandwidths of the caches.
#pragma once

#include "bench.cuh"

constexpr int kLines = 2048;
// In words. An odd number of lines, and far enough that no fetch brings the next one along.
constexpr int kPitch = 9 * 32;

__global__ void write_lines(unsigned* lines) { lines[blockIdx.x * kPitch + threadIdx.x] = 0; }

// One load at a time from each line, in two passes.
__global__ void time_loads(const unsigned* lines, unsigned* cycles) {
  __shared__ volatile unsigned times[2 * kLines], sink;
#pragma unroll 1
  for (int load = 0; load < 2 * kLines; ++load) {
    const unsigned* address = lines + load % kLines * kPitch;
    const unsigned start = cycle();
    sink = load_past_l1(address);
    times[load] = cycle() - start;
  }
  for (int load = 0; load < 2 * kLines; ++load) cycles[load] = times[load];
}

struct LoadTimes {
  std::vector<unsigned> first, second;
};

// Lines that were just written are in their home partition of L2; otherwise they are in DRAM.
inline LoadTimes load_times(bool written) {
  Array<unsigned> lines(kLines * kPitch), cycles(2 * kLines);
  empty_l2();
  if (written) write_lines<<<kLines, 32>>>(lines.data);
  time_loads<<<1, 1>>>(lines.data, cycles.data);
  const auto times = cycles.read();
  return {{times.begin(), times.begin() + kLines}, {times.begin() + kLines, times.end()}};
}

__global__ void link_ring(void** lines, int count) {
  lines[blockIdx.x * kPitch / 2] = lines + (blockIdx.x + 1) % count * kPitch / 2;
}

template <bool kThroughL1>
__global__ void chase(void** at, unsigned* cycles) {
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    const unsigned start = cycle();
#pragma unroll 32
    for (int load = 0; load < kLines; ++load) {
      const auto* next = reinterpret_cast<const unsigned long long*>(at);
      at = reinterpret_cast<void**>(kThroughL1 ? __ldca(next) : __ldcg(next));
    }
    cycles[0] = cycle() - start;
  }
  cycles[1] = at == nullptr;
}

template <bool kThroughL1>
double chase_latency(int count) {
  Array<void*> lines(count * kPitch / 2);
  Array<unsigned> cycles(2);
  link_ring<<<count, 1>>>(lines.data, count);
  chase<kThroughL1><<<1, 1>>>(lines.data, cycles.data);
  return double(cycles.read()[0]) / kLines;
}

inline double l1_latency() { return chase_latency<true>(16); }
inline double l2_latency() { return chase_latency<false>(kLines); }

// Half of the lines have their home in the other partition.
inline double l2_far_cycles() {
  const auto cold = load_times(false).first;
  return quantile(cold, 0.75) - quantile(cold, 0.25);
}

// The lower quartile is of lines in the SM's own partition that met no refresh.
inline double dram_latency_ns() {
  const auto cold = load_times(false).first;
  print_spread("reads from DRAM", cold);
  return (quantile(cold, 0.25) - quantile(load_times(true).first, 0.25)) / clock_mhz() * 1e3;
}

// Bytes a cycle that so many SMs read from an array that L2 holds, even with a copy in each
// partition.
inline double l2_read_rate(int blocks) {
  constexpr int kThreads = 1024, kLoads = 4096;
  unsigned share = kThreads;
  while (5 * share * sizeof(uint4) * blocks < l2_bytes()) share *= 2;
  Array<uint4> data(size_t(share) * blocks);
  Array<unsigned> sink(1);
  const double cycles =
      cycles_of([&] { read_through<<<blocks, kThreads>>>(data.data, share, kLoads, sink.data); });
  return double(blocks) * kThreads * kLoads * sizeof(uint4) / cycles;
}

// CUDA does not tell this. A slice has 96 KB on Volta, 640 KB on Hopper, and otherwise is taken to
// have the A100's 512 KB. The rates below are for each of this many slices, so their sums hold anyway.
inline int l2_slices() {
  const int generation = attribute(cudaDevAttrComputeCapabilityMajor);
  return std::max<int>(l2_bytes() / 1024 / (generation == 7 ? 96 : generation == 9 ? 640 : 512), 1);
}

// An SM that reads alone can be twice as fast as one among others. An eighth of them is too few for
// L2 to be the limit.
inline double interconnect_bytes_per_cycle() {
  printf("  # one SM alone %.0f\n", l2_read_rate(1));
  const int blocks = std::max(sms() / 8, 2);
  return l2_read_rate(blocks) / blocks;
}

inline double l2_slice_bytes_per_cycle() { return l2_read_rate(sms()) / l2_slices(); }

// A warp's lanes are `stride` words apart. A block's stores cover the array many times.
template <bool kAtomic>
__global__ void write_through(unsigned* data, unsigned mask, unsigned stride, int stores) {
  for (int store = 0; store < stores; ++store) {
    const unsigned thread = (blockIdx.x * stores + store) * blockDim.x + threadIdx.x;
    if (kAtomic) {
      atomicAdd(data + (thread * stride & mask), 1);
    } else {
      __stcg(data + (thread * stride & mask), thread);
    }
  }
}

// Cycles of the whole GPU for each warp's store.
template <bool kAtomic>
double store_cycles(int blocks, unsigned stride) {
  constexpr int kThreads = 1024, kStores = 257;
  Array<unsigned> data(1 << 19);
  const double cycles = cycles_of([&] {
    write_through<kAtomic><<<blocks, kThreads>>>(data.data, data.count - 1, stride, kStores);
  });
  return cycles / (blocks * kThreads / 32 * kStores);
}

// A line goes with 32 bytes of address.
inline double store_bytes_per_cycle() { return (32 + 128) / store_cycles<false>(1, 1); }

// What a store of no bytes would take of a slice. Half of all stores visit two slices.
inline double l2_write_cycles() {
  const double word = store_cycles<false>(2 * sms(), 32) * l2_slices() / 32;
  const double line = store_cycles<false>(2 * sms(), 1) * l2_slices();
  return std::max(word - (line - word) / 3, 0.0) / 1.5;
}

inline double l2_atomic_cycles() { return store_cycles<true>(2 * sms(), 1) * l2_slices() / 4; }
