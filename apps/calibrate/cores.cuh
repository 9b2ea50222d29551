// Latencies and rates inside an SM.
#pragma once

#include <cmath>

#include "bench.cuh"

// A step takes a value and gives the next, with one instruction.
struct Fp32 {
  using Value = float;
  __device__ static void step(float& x, float y) {
    asm volatile("fma.rn.f32 %0, %0, %1, %0;" : "+f"(x) : "f"(y));
  }
};

struct Integer {
  using Value = unsigned;
  __device__ static void step(unsigned& x, unsigned y) {
    asm volatile("shf.l.wrap.b32 %0, %0, %1, %1;" : "+r"(x) : "r"(y));
  }
};

struct Fp64 {
  using Value = double;
  __device__ static void step(double& x, double y) {
    asm volatile("fma.rn.f64 %0, %0, %1, %0;" : "+d"(x) : "d"(y));
  }
};

struct Transcendental {
  using Value = float;
  __device__ static void step(float& x, float) {
    asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  }
};

struct SharedLoad {
  using Value = unsigned;
  // The word at this address holds the address.
  __device__ static void step(unsigned& x, unsigned) {
    asm volatile("ld.volatile.shared.u32 %0, [%0];" : "+r"(x));
  }
};

struct Barrier {
  using Value = unsigned;
  __device__ static void step(unsigned&, unsigned) { __syncthreads(); }
};

__constant__ unsigned zero_constants[64];

struct IndexedConstant {
  using Value = unsigned;
  __device__ static void step(unsigned& x, unsigned) {
    x = *reinterpret_cast<const unsigned*>(reinterpret_cast<const char*>(zero_constants) + x);
  }
};

struct Accumulators {
  float sums[4];
  __device__ Accumulators(unsigned seed = 0) : sums{float(seed), 0, 0, 0} {}
  __device__ explicit operator unsigned() const { return __float_as_uint(sums[0]); }
};

constexpr int kProductFma = 16 * 8 * 16;

struct Product {
  using Value = Accumulators;
  __device__ static void step(Accumulators& x, Accumulators y) {
#if __CUDA_ARCH__ >= 800
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %4, %4, %4}, "
        "{%4, %4}, {%0, %1, %2, %3};"
        : "+f"(x.sums[0]), "+f"(x.sums[1]), "+f"(x.sums[2]), "+f"(x.sums[3])
        : "r"(unsigned(y)));
#endif
  }
};

constexpr int kUnrolled = 256;

template <typename Unit, int kChains>
__global__ void run_chains(int rounds, unsigned* zeros, unsigned* cycles) {
  __shared__ volatile unsigned word;
  const unsigned address = word = __cvta_generic_to_shared(const_cast<unsigned*>(&word));
  const unsigned seed = std::is_same_v<Unit, SharedLoad> ? address : 0;
  typename Unit::Value values[kChains], other = zeros[threadIdx.x];
  for (int chain = 0; chain < kChains; ++chain) values[chain] = seed + zeros[threadIdx.x + chain];
  __syncthreads();
  const unsigned start = cycle();
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int step = 0; step < kUnrolled; ++step) Unit::step(values[step % kChains], other);
  }
  __syncthreads();
  *cycles = cycle() - start;
  for (const auto& value : values) cycles[1] += unsigned(value);
}

// The cycles that one more step of every warp takes.
template <typename Unit, int kChains>
double step_cycles(int threads) {
  constexpr int kRounds = 16;
  Array<unsigned> zeros(threads + kChains), cycles(2);
  const auto run = [&](int rounds) {
    for (int time = 0; time < 2; ++time) {
      run_chains<Unit, kChains><<<1, threads>>>(rounds, zeros.data, cycles.data);
    }
    return double(cycles.read()[0]);
  };
  return (run(2 * kRounds) - run(kRounds)) / (kRounds * kUnrolled);
}

template <typename Unit>
double latency() {
  return step_cycles<Unit, 1>(32);
}

// Cycles between a sub-core's instructions, with four warps on each of four sub-cores.
template <typename Unit>
double interval() {
  return step_cycles<Unit, 8>(512) / 4;
}

// The nearest power of two.
template <typename Unit>
double lanes() {
  return exp2(round(log2(32 / interval<Unit>())));
}

inline double barrier_arrival_cycles() {
  return (step_cycles<Barrier, 1>(1024) - step_cycles<Barrier, 1>(256)) / (32 - 8);
}

// Of four warps, the last arrives three turns after the first.
inline double barrier_latency() {
  return step_cycles<Barrier, 1>(128) - 3 * barrier_arrival_cycles();
}

__global__ void empty_loop(unsigned turns, unsigned* cycles) {
  float x = turns;
  const unsigned start = cycle();
#pragma unroll 1
  for (unsigned turn = 0; turn < turns; ++turn) Fp32::step(x, x);
  cycles[0] = cycle() - start;
  cycles[1] = x;
}

// A turn of the loop is an addition, a comparison, and a branch that waits for the predicate.
inline double branch_latency() {
  constexpr int kTurns = 4096, kAluLatency = 4, kPredicateLatency = 13;
  Array<unsigned> cycles(2);
  for (int time = 0; time < 2; ++time) empty_loop<<<1, 32>>>(kTurns, cycles.data);
  return double(cycles.read()[0]) / kTurns - kAluLatency - kPredicateLatency;
}

struct LongParameters {
  unsigned words[1000];
};

__global__ void read_parameter(LongParameters parameters, int place, unsigned* cycles) {
  __shared__ volatile unsigned sink;
  sink = place;
  for (int time = 0; time < 2; ++time) {
    const unsigned start = cycle();
    // The index depends on the clock, or the load would move ahead of it.
    sink = parameters.words[place + (start == place)];
    cycles[time] = cycle() - start;
  }
}

inline double constant_miss_cycles() {
  Array<unsigned> cycles(2);
  std::vector<int> misses;
  for (int run = 0; run < 9; ++run) {
    empty_l2();
    read_parameter<<<1, 1>>>({}, 900, cycles.data);
    const auto times = cycles.read();
    misses.push_back(times[0] - times[1]);
  }
  return quantile(misses, 0.5);
}

constexpr int kStretches = 32, kStretchInstructions = 1024 / 16;

__global__ void long_code(int passes, float seed, unsigned* cycles) {
  float values[4] = {seed, seed + 1, seed + 2, seed + 3};
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    const unsigned start = cycle();
#pragma unroll
    for (int i = 0; i < kStretches * kStretchInstructions; ++i) Fp32::step(values[i % 4], seed);
    cycles[pass] = cycle() - start;
  }
  cycles[passes] = values[0] + values[1] + values[2] + values[3];
}

// The time for 1 KB of code that has never run. It must be the first launch of this kernel.
inline double instruction_miss_cycles() {
  Array<unsigned> cycles(3);
  long_code<<<1, 32>>>(2, 0, cycles.data);
  const auto times = cycles.read();
  printf("  # the second pass takes %u\n", times[1] / kStretches);
  return times[0] / kStretches;
}

__global__ void no_work() {}

inline double blocks_per_cycle() {
  constexpr int kBlocks = 1 << 20;
  const auto rate = [](int threads) {
    return kBlocks / cycles_of([=] { no_work<<<kBlocks, threads>>>(); });
  };
  printf("  # of 128 threads %.3f, 256 %.3f, 512 %.3f, 1024 %.3f\n", rate(128), rate(256),
         rate(512), rate(1024));
  return rate(32);
}

__global__ void hold_sm(unsigned cycles) { wait(cycles); }

// Each block takes all of an SM's shared memory, so blocks follow each other.
inline double block_launch_cycles() {
  constexpr int kWaves = 500, kHeld = 2000;
  const int shared = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  check(cudaFuncSetAttribute(hold_sm, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
  const auto gap = [&](int threads) {
    const int blocks = kWaves * sms();
    return cycles_of([&] { hold_sm<<<blocks, threads, shared>>>(kHeld); }) / kWaves - kHeld;
  };
  printf("  # of 256 threads %.0f, of 1024 %.0f\n", gap(256), gap(1024));
  return gap(32);
}
