// How many misses can be in flight, and how long a miss takes among others.
#pragma once

#include "dram.cuh"

constexpr int kLoadsAtOnce = 32, kBatches = 32;

// Each warp asks for a word of so many lines, and then waits for them all.
__global__ void load_in_batches(const unsigned* lines, unsigned* cycles) {
  __shared__ volatile unsigned sink;
  const unsigned* own = lines + threadIdx.x / 32 * kLoadsAtOnce * 32;
  unsigned sum = 0;
  const unsigned start = cycle();
#pragma unroll 1
  for (int batch = 0; batch < kBatches; ++batch) {
    unsigned values[kLoadsAtOnce];
#pragma unroll
    for (int load = 0; load < kLoadsAtOnce; ++load) values[load] = load_past_l1(own + 32 * load);
    sink = cycle();  // or the compiler would use the first values before it asks for the last
#pragma unroll
    for (unsigned value : values) sum |= value;
    own += blockDim.x * kLoadsAtOnce + sum;
  }
  sink = sum;
  __syncthreads();
  *cycles = (cycle() - start) / kBatches;
}

// The most loads that take little longer than a few. The host's memory is so slow that an SM runs
// out of registers before its link is full.
inline double l1_miss_registers() {
  constexpr size_t kWords = 1024 * kLoadsAtOnce * kBatches;
  unsigned* lines;
  check(cudaMallocHost(&lines, kWords * sizeof(unsigned)));
  std::fill_n(lines, kWords, 0);
  check(cudaFuncSetAttribute(load_in_batches, cudaFuncAttributePreferredSharedMemoryCarveout, 0));
  Array<unsigned> cycles(1);
  std::vector<double> times;
  int most = 0;
  printf("  # cycles for so many lines at once");
  for (int warps = 1; warps <= 32; warps *= 2) {
    for (int time = 0; time < 2; ++time) {
      empty_l2();
      load_in_batches<<<1, 32 * warps>>>(lines, cycles.data);
    }
    times.push_back(cycles.read()[0]);
    printf(" %d: %.0f,", warps * kLoadsAtOnce, times.back());
    if (times.back() < 1.5 * times.front()) most = warps * kLoadsAtOnce;
  }
  printf("\n");
  check(cudaFreeHost(lines));
  return most;
}

constexpr int kProbes = 512, kProbePitch = 9 * 32, kVectorsAtOnce = 8;
constexpr unsigned kWarmUpCycles = 1 << 18, kLoadCycles = 1 << 23;

// Reads new lines twice, which gives the time of a miss and then of a hit.
__device__ inline void probe(const unsigned* lines, unsigned* cycles) {
  __shared__ volatile unsigned times[2 * kProbes], sink;
  wait(kWarmUpCycles);
#pragma unroll 1
  for (int load = 0; load < 2 * kProbes; ++load) {
    const unsigned start = cycle();
    sink = load_past_l1(lines + load / 2 * kProbePitch);
    times[load % 2 * kProbes + load / 2] = cycle() - start;
  }
  for (int load = 0; load < 2 * kProbes; ++load) cycles[load] = times[load];
}

// The first block probes, while the others stream through `in` and, if there is one, `out`.
__global__ void __launch_bounds__(1024)
    probe_under_load(const unsigned* lines, const uint4* in, uint4* out, unsigned* results) {
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) probe(lines, results + 1);
    return;
  }
  const unsigned warp = ((blockIdx.x - 1) * blockDim.x + threadIdx.x) / 32;
  const unsigned warps = (gridDim.x - 1) * blockDim.x / 32;
  unsigned turns = 0, sum = 0;
  for (const unsigned start = cycle(); cycle() - start < kLoadCycles; ++turns) {
    const unsigned first = (turns * warps + warp) * 32 * kVectorsAtOnce + sum;
    const unsigned own = first % (kLargerThanL2 / sizeof(uint4)) + threadIdx.x % 32;
    uint4 values[kVectorsAtOnce];
#pragma unroll
    for (int load = 0; load < kVectorsAtOnce; ++load) values[load] = __ldcg(in + own + 32 * load);
#pragma unroll
    for (int load = 0; load < kVectorsAtOnce; ++load) {
      if (out) out[own + 32 * load] = values[load];
      sum |= values[load].x | values[load].y | values[load].z | values[load].w;
    }
  }
  if (threadIdx.x % 32 == 0) atomicAdd(results, turns + sum);
}

struct UnderLoad {
  double miss_cycles;  // beyond a hit's
  double read_share;   // of DRAM's peak
};

inline UnderLoad under_load(int warps, bool copying) {
  static Array<unsigned> lines(kProbes * kProbePitch);
  Array<unsigned> results(1 + 2 * kProbes);
  uint4 *in = streams().in.data, *out = copying ? streams().out.data : nullptr;
  empty_l2();
  probe_under_load<<<sms(), 32 * warps>>>(lines.data, in, out, results.data);
  const auto all = results.read();
  const std::vector<unsigned> misses(&all[1], &all[1] + kProbes);
  const std::vector<unsigned> hits(all.end() - kProbes, all.end());
  const double bytes = double(all[0]) * 32 * kVectorsAtOnce * sizeof(uint4);
  const double share = bytes / (kLoadCycles / clock_mhz() * 1e3) / dram_gb_per_s();
  printf("  # %d warps an SM %s at %.3f of the peak\n", warps, copying ? "copy" : "read", share);
  print_spread("misses", misses);
  print_spread("hits", hits);
  return {mean(misses) - mean(hits), share};
}

// Little's law, when the SMs ask for all that they can. What L2 has no register for waits
// before it, and delays hits as much as misses.
inline double l2_miss_registers() {
  const UnderLoad full = under_load(32, false);
  const double lines_per_ns = full.read_share * dram_gb_per_s() / 128;
  return full.miss_cycles / clock_mhz() * 1e3 * lines_per_ns / dram_channels();
}

// The writes of a slow copy fill a part of the time that its reads leave.
inline double dram_write_wait_ns() {
  const UnderLoad reading = under_load(2, false), copying = under_load(2, true);
  const double filled = copying.read_share / (1 - copying.read_share);
  return std::max(copying.miss_cycles - reading.miss_cycles, 0.0) / filled / clock_mhz() * 1e3;
}
