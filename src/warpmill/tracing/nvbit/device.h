// What the injected functions share.
#pragma once

#include "record.h"

#define INJECTED extern "C" __device__ __noinline__ void

using namespace warpmill;

namespace {

__device__ __forceinline__ uint32_t lane_id() {
  uint32_t lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

__device__ __forceinline__ uint64_t linear_block() {
  return blockIdx.x + gridDim.x * (blockIdx.y + uint64_t{gridDim.y} * blockIdx.z);
}

// Volatile, because a kernel may rewrite a map between its copies.
__device__ __forceinline__ const volatile uint32_t* tensor_map(uint64_t low, uint64_t high) {
  return reinterpret_cast<const volatile uint32_t*>(high << 32 | low);
}

}  // namespace
