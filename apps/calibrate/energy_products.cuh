// The same for the tensor cores, with each type of input.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "energy_kernels.cuh"

template <typename Input>
const char* flops_of() {
  if (std::is_same_v<Input, __half>) return "tensor_fp16_flops";
  if (std::is_same_v<Input, __nv_bfloat16>) return "tensor_bf16_flops";
  if (std::is_same_v<Input, float>) return "tensor_tf32_flops";
  if (std::is_same_v<Input, double>) return "tensor_fp64_flops";
  return std::is_same_v<Input, int8_t> ? "tensor_int8_flops" : "tensor_fp8_flops";
}

// Sums start afresh after so many steps, or they would soon dwarf what is added to them.
constexpr int kProductSteps = 8;

#define MMA(shape_and_types)                                                                     \
  asm volatile("mma.sync.aligned." shape_and_types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, "       \
               "{%8, %9}, {%0, %1, %2, %3};"                                                     \
               : "+r"(d.x), "+r"(d.y), "+r"(d.z), "+r"(d.w)                                      \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))

// A warp's product of 16 rows and 8 columns, from registers.
template <typename Input>
struct WarpProduct {
  static constexpr int kThreads = 256, kSide = 4, kProducts = kSide * kSide * kProductSteps;

  static Counts counts(int) {
    const double flops = 2.0 * 16 * 8 * 32 / sizeof(Input);
    return instructions(kProducts, nullptr, 14) + Counts{{flops_of<Input>(), kProducts * flops}};
  }

  __device__ static void multiply(uint4& d, uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
    if (std::is_same_v<Input, __half>) MMA("m16n8k16.row.col.f32.f16.f16.f32");
    if (std::is_same_v<Input, __nv_bfloat16>) MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    if (std::is_same_v<Input, float>) MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
    if (std::is_same_v<Input, int8_t>) MMA("m16n8k32.row.col.s32.s8.s8.s32");
#endif
  }

  __device__ static unsigned run(const Work& work) {
    const uint4* own = reinterpret_cast<uint4*>(work.data) + threadIdx.x * 16;
    uint4 rows[kSide], sums[kSide * kSide] = {};
    uint2 columns[2 * kSide];
    for (uint4& row : rows) row = *own++;
    for (uint2& column : columns) column = *reinterpret_cast<const uint2*>(own++);
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
#pragma unroll
      for (int step = 0; step < kProductSteps; ++step) {
#pragma unroll
        for (int i = 0; i < kSide * kSide; ++i) {
          multiply(sums[i], rows[i % kSide], columns[(i / kSide + step) % (2 * kSide)]);
        }
      }
      if (round % kProductSteps == 0) {
        for (uint4& sum : sums) sum = {sum.x & 1, sum.y & 1, sum.z & 1, sum.w & 1};
      }
    }
    unsigned all = 0;
    for (const uint4& sum : sums) all ^= fold(sum);
    return all;
  }
};

struct Fp64Product {
  static constexpr int kThreads = 256, kSide = 4, kProducts = kSide * kSide * kProductSteps;

  static Counts counts(int) {
    // The compiler pads each with a NOP.
    return instructions(kProducts, nullptr, 22) + instructions(kProducts, nullptr, 0) +
           Counts{{flops_of<double>(), kProducts * 2.0 * 16 * 8 * 4}};
  }

  __device__ static unsigned run(const Work& work) {
    const double* own = reinterpret_cast<double*>(work.data) + threadIdx.x * 16;
    double rows[kSide][2], columns[2 * kSide], sums[kSide * kSide][4] = {}, all = 0;
    for (auto& row : rows) row[0] = *own++, row[1] = *own++;
    for (double& column : columns) column = *own++;
#if __CUDA_ARCH__ >= 900
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
#pragma unroll
      for (int i = 0; i < kProducts; ++i) {
        double *d = sums[i % (kSide * kSide)], *a = rows[i % kSide];
        asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, "
                     "{%6}, {%0, %1, %2, %3};"
                     : "+d"(d[0]), "+d"(d[1]), "+d"(d[2]), "+d"(d[3])
                     : "d"(a[0]), "d"(a[1]),
                       "d"(columns[(i / kSide + i / (kSide * kSide)) % (2 * kSide)]));
      }
    }
#endif
    for (const auto& sum : sums) all += sum[0] + sum[1] + sum[2] + sum[3];
    return all;
  }
};

// The names and the operands of ten sums, whose numbers begin with these digits.
#define NAMES(t) \
  "%" #t "0,%" #t "1,%" #t "2,%" #t "3,%" #t "4,%" #t "5,%" #t "6,%" #t "7,%" #t "8,%" #t "9"
#define SUMS(t)                                                                            \
  "+r"(d[t##0]), "+r"(d[t##1]), "+r"(d[t##2]), "+r"(d[t##3]), "+r"(d[t##4]), "+r"(d[t##5]), \
      "+r"(d[t##6]), "+r"(d[t##7]), "+r"(d[t##8]), "+r"(d[t##9])
#define WGMMA(depth_and_types, options)                                                          \
  asm volatile("{.reg .pred adds; setp.ne.u32 adds, %82, 0;"                                     \
               "wgmma.mma_async.sync.aligned.m64n160" depth_and_types " {" NAMES() "," NAMES(1)  \
               "," NAMES(2) "," NAMES(3) "," NAMES(4) "," NAMES(5) "," NAMES(6) "," NAMES(7)     \
               "}, %80, %81, adds" options ";}"                                                  \
               : SUMS(), SUMS(1), SUMS(2), SUMS(3), SUMS(4), SUMS(5), SUMS(6), SUMS(7)           \
               : "l"(a), "l"(b), "r"(adds))

// Hopper's product of 64 rows by four warps, from shared memory. A row has 128 bytes.
template <typename Input>
struct WarpgroupProduct {
  static constexpr int kThreads = 256, kRows = 64, kColumns = 160, kSlices = 4;

  static Counts counts(int) {
    const double products = kProductSteps * kSlices, share = products / 4;
    // Three uniform instructions set each one's descriptors.
    return instructions(products, nullptr, kColumns) + instructions(3 * products, nullptr, 0) +
           Counts{{flops_of<Input>(), share * 2 * kRows * kColumns * 32 / sizeof(Input)},
                  {"shared_wavefronts", share * (kRows + kColumns) * 32 / 128}};
  }

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  // Rows are swizzled in groups of 1,024 bytes.
  __device__ static uint64_t descriptor(const uint4* rows) {
    return (__cvta_generic_to_shared(rows) & 0x3FFFF) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62;
  }

  __device__ static void multiply(unsigned* d, uint64_t a, uint64_t b, unsigned adds) {
    if (std::is_same_v<Input, __half>) WGMMA("k16.f32.f16.f16", ", 1, 1, 0, 0");
    if (std::is_same_v<Input, __nv_bfloat16>) WGMMA("k16.f32.bf16.bf16", ", 1, 1, 0, 0");
    if (std::is_same_v<Input, float>) WGMMA("k8.f32.tf32.tf32", ", 1, 1");
    if (std::is_same_v<Input, __nv_fp8_e4m3>) WGMMA("k32.f32.e4m3.e4m3", ", 1, 1");
    if (std::is_same_v<Input, int8_t>) WGMMA("k32.s32.s8.s8", "");
  }
#endif

  __device__ static unsigned run(const Work& work) {
    unsigned sums[kColumns / 2] = {}, all = 0;
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    constexpr int kPerRow = 8, kSize = (2 * kRows + kColumns) * kPerRow;
    __shared__ __align__(1024) uint4 tiles[kSize];
    for (int i = threadIdx.x; i < kSize; i += kThreads) {
      tiles[i] = reinterpret_cast<uint4*>(work.data)[blockIdx.x * kSize + i];
    }
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    const int group = __shfl_sync(~0u, threadIdx.x / 128, 0);
    const uint64_t a = descriptor(tiles + group * kRows * kPerRow);
    const uint64_t b = descriptor(tiles + 2 * kRows * kPerRow);
#pragma unroll 1
    for (unsigned round = 0; round < work.rounds; ++round) {
      asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
      for (int i = 0; i < kProductSteps * kSlices; ++i) {
        multiply(sums, a + i % kSlices * 2, b + (i + i / kSlices) % kSlices * 2, i);
      }
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
#endif
    for (const unsigned sum : sums) all ^= sum;
    return all;
  }
};
