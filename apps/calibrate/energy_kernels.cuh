// Kernels that keep one part of the GPU busy with random data. Each repeats a round, and says what
// one warp does in it, under the names of the model's counters.
#pragma once

#include <map>
#include <string>

#include "bench.cuh"

using Counts = std::map<std::string, double>;

inline Counts operator+(Counts sum, const Counts& more) {
  for (const auto& [name, count] : more) sum[name] += count;
  return sum;
}

// Each of them names so many registers, and runs in so many lanes.
inline Counts instructions(double count, const char* pipe, int registers, int lanes = 32) {
  Counts counts{{"issued", count}, {"register_accesses", count * registers * lanes}};
  if (pipe) counts[pipe] = count * lanes;
  return counts;
}

struct Work {
  unsigned* data;
  unsigned rounds;
  unsigned spans;  // how many rounds go by until the same addresses come again
  unsigned lanes;
  unsigned long long* sums;  // of the blocks' cycles and nanoseconds; then a sink for results
};

__device__ __forceinline__ unsigned long long nanosecond() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)::"memory");
  return now;
}

// NVML gives the clock that was asked for, and a chip under load runs below it.
template <typename Loop>
__global__ void __launch_bounds__(Loop::kThreads) timed(Work work) {
  const unsigned long long first_cycle = clock64(), start = nanosecond();
  if (threadIdx.x % 32 < work.lanes && Loop::run(work) == 1) work.sums[2] = 1;
  __syncthreads();
  if (threadIdx.x) return;
  atomicAdd(work.sums, clock64() - first_cycle);
  atomicAdd(work.sums + 1, nanosecond() - start);
}

// A step is one instruction. Every other one takes away, which keeps sums of floats in range.
struct Fp32 {
  using Value = float;
  static Counts counts(int n, int lanes) { return instructions(n, "fp32_operations", 4, lanes); }
  __device__ static float step(float x, float a, float b, bool less) {
    return __fmaf_rn(less ? -a : a, b, x);
  }
};

struct Fp32Sum {
  using Value = float;
  static Counts counts(int n, int lanes) { return instructions(n, "fp32_operations", 3, lanes); }
  __device__ static float step(float x, float a, float, bool less) {
    return __fadd_rn(x, less ? -a : a);
  }
};

struct Fp64 {
  using Value = double;
  static Counts counts(int n, int lanes) { return instructions(n, "fp64_operations", 8, lanes); }
  __device__ static double step(double x, double a, double b, bool less) {
    return __fma_rn(less ? -a : a, b, x);
  }
};

struct Transcendental {
  using Value = float;
  static Counts counts(int n, int lanes) { return instructions(n, "sfu_operations", 2, lanes); }
  __device__ static float step(float x, float, float, bool less) {
    if (less) asm volatile("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    else asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
};

struct Multiply {
  using Value = unsigned;
  static Counts counts(int n, int lanes) { return instructions(n, "int_operations", 4, lanes); }
  __device__ static unsigned step(unsigned x, unsigned a, unsigned b, bool) {
    asm volatile("mad.lo.u32 %0, %0, %1, %2;" : "+r"(x) : "r"(a | 1), "r"(b));
    return x;
  }
};

// These two differ only in the registers that they read.
struct Shift {
  using Value = unsigned;
  static Counts counts(int n, int lanes) { return instructions(n, "int_operations", 4, lanes); }
  __device__ static unsigned step(unsigned x, unsigned a, unsigned b, bool) {
    asm volatile("shf.l.wrap.b32 %0, %0, %1, %2;" : "+r"(x) : "r"(a), "r"(b));
    return x;
  }
};

struct ShiftByConstant {
  using Value = unsigned;
  static Counts counts(int n, int lanes) { return instructions(n, "int_operations", 2, lanes); }
  __device__ static unsigned step(unsigned x, unsigned, unsigned, bool) {
    asm volatile("shf.l.wrap.b32 %0, %0, %0, 7;" : "+r"(x));
    return x;
  }
};

template <typename Unit>
struct Arithmetic {
  static constexpr int kThreads = 512, kSide = 4, kSteps = 16;
  static Counts counts(int lanes) { return Unit::counts(kSide * kSide * kSteps, lanes); }

  __device__ static unsigned run(const Work& work) {
    using Value = typename Unit::Value;
    const Value* own = reinterpret_cast<Value*>(work.data) + threadIdx.x * 32;
    Value values[kSide * kSide], factors[2 * kSide], sum = 0;
    for (Value& value : values) value = *own++;
    for (Value& factor : factors) factor = *own++;
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
#pragma unroll
        for (int i = 0; i < kSide * kSide; ++i) {
          const Value a = factors[(i + step / 2) % kSide], b = factors[kSide + i / kSide];
          values[i] = Unit::step(values[i], a, b, step % 2);
        }
      }
    }
    for (const Value value : values) sum += value;
    return sum;
  }
};

// An access by a warp, which gives what it read. `kLines` is how many lines it touches.
template <typename Word>
struct Access {
  using Value = Word;
  static constexpr int kWords = sizeof(Word) / 4, kLines = kWords, kSectors = 4 * kLines;
  __device__ static unsigned place(unsigned thread) { return thread; }
  static Counts load() {
    // A three-way exclusive or takes in two words.
    return instructions(1, nullptr, 2 + kWords) + instructions(kWords / 2.0, "int_operations", 4);
  }
  static Counts store() { return instructions(1, nullptr, 2 + kWords); }
};

__device__ __forceinline__ unsigned fold(unsigned word) { return word; }
__device__ __forceinline__ unsigned fold(uint4 w) { return w.x ^ w.y ^ w.z ^ w.w; }

inline Counts through_l2(double sectors, const char* kind, int per_line = 4) {
  return {{"l1_read_sectors", sectors},
          {"interconnect_requests", sectors / per_line},
          {"interconnect_sectors", sectors},
          {kind, sectors}};
}

template <typename Word>
struct ReadL1 : Access<Word> {
  static Counts counts() { return ReadL1::load() + Counts{{"l1_read_sectors", ReadL1::kSectors}}; }
  __device__ static unsigned access(Word* at, Word) { return fold(__ldca(at)); }
};

template <typename Word>
struct Read : Access<Word> {
  static Counts counts() { return Read::load() + through_l2(Read::kSectors, "l2_read_sectors"); }
  __device__ static unsigned access(Word* at, Word) { return fold(__ldcg(at)); }
};

// Each lane reads a word from a line of its own.
struct Gather {
  struct Value {
    unsigned words[8];
  };
  static Counts counts() { return Access<unsigned>::load() + through_l2(32, "l2_read_sectors", 1); }
  __device__ static unsigned place(unsigned thread) {
    return thread / 128 * 128 + thread % 32 * 4 + thread / 32 % 4;
  }
  __device__ static unsigned access(Value* at, Value) { return __ldcg(at->words); }
};

struct Write : Access<uint4> {
  static Counts counts() { return store() + through_l2(kSectors, "l2_write_sectors"); }
  __device__ static unsigned access(uint4* at, uint4 value) {
    __stcg(at, value);
    return 0;
  }
};

// A wire takes energy only when its value changes, so this shows L2 without the interconnect.
struct ReadZeros : Read<uint4> {
  static Counts counts() {
    return {{"issued", Read::counts()["issued"]},
            {"l1_read_sectors", kSectors},
            {"interconnect_requests", kLines},
            {"l2_read_sectors", kSectors}};
  }
};

struct Atomic : Access<unsigned> {
  static Counts counts() { return store() + through_l2(kSectors, "l2_atomic_sectors"); }
  __device__ static unsigned access(unsigned* at, unsigned value) {
    atomicAdd(at, value);
    return 0;
  }
};

constexpr int kStreamThreads = 1024, kSpanBytes = 64 * 1024;

// In a round, each block goes through one span. `kScatters` takes pieces of 64 bytes in no order.
template <typename Unit, bool kScatters = false>
struct Stream {
  using Word = typename Unit::Value;
  static constexpr int kThreads = kStreamThreads, kAccesses = kSpanBytes / sizeof(Word) / kThreads;

  static Counts counts(int) {
    Counts sum = instructions(kScatters ? 58 : 7, "int_operations", 2);  // for addresses
    for (int access = 0; access < kAccesses; ++access) sum = sum + Unit::counts();
    return sum;
  }

  __device__ static unsigned run(const Work& work) {
    Word *data = reinterpret_cast<Word*>(work.data), values[kAccesses];
    for (int i = 0; i < kAccesses; ++i) values[i] = data[i * kThreads + threadIdx.x];
    unsigned sum = 0;
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
      const unsigned span = (round & work.spans - 1) * gridDim.x + blockIdx.x;
      const unsigned first = span * kAccesses * kThreads + Unit::place(threadIdx.x);
#pragma unroll
      for (int i = 0; i < kAccesses; ++i) {
        Word* at = data + first + i * kThreads;
        if (kScatters) at = data + shuffle((first + i * kThreads) / 4, 24) * 4 + first % 4;
        sum ^= Unit::access(at, values[i]);
      }
    }
    return sum;
  }
};

template <int kWords, bool kWrites>
struct Shared {
  static constexpr int kThreads = 512, kAccesses = 32, kRows = 4;

  static Counts counts(int) {
    return instructions(kAccesses, nullptr, 1 + kWords) +
           Counts{{"shared_wavefronts", kAccesses * kWords}};
  }

  __device__ static unsigned run(const Work& work) {
    __shared__ uint4 rows[kRows * kThreads];
    uint4 values[kRows];
    for (int row = 0; row < kRows; ++row) {
      const int place = row * kThreads + threadIdx.x;
      rows[place] = values[row] = reinterpret_cast<uint4*>(work.data)[place];
    }
    __syncthreads();
    const unsigned own = __cvta_generic_to_shared(rows) + threadIdx.x * kWords * 4;
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
#pragma unroll
      for (int access = 0; access < kAccesses; ++access) {
        const unsigned at = own + access % kRows * kThreads * sizeof(uint4);
        uint4& v = values[(access + access / kRows) % kRows];
        if (kWrites) {
          asm volatile("st.volatile.shared.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(v.x), "r"(v.y),
                       "r"(v.z), "r"(v.w), "r"(at));
        } else if (kWords == 4) {
          asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                       : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                       : "r"(at));
        } else {
          asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(v.x) : "r"(at));
        }
      }
    }
    return fold(values[0]) ^ fold(values[1]) ^ fold(values[2]) ^ fold(values[3]);
  }
};
