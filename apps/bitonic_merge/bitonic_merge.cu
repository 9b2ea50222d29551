// The last and largest merge of a bitonic sort, checked against the CPU's. Keys that first rise and
// then fall are sorted by comparing them half the array apart, then a quarter, and so on.
#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

#include "copies.cuh"

constexpr int kKeys = 1 << 24;
constexpr int kThreads = 256;

// A thread holds keys that lie kStride apart, and makes all comparisons among them. In the last
// pass, the lanes of a warp make the remaining ones with each other.
template <int kHeld, int kStride>
__global__ void compare(unsigned* keys) {
  const int thread = blockIdx.x * kThreads + threadIdx.x;
  unsigned* own = keys + thread / kStride * kStride * kHeld + thread % kStride;
  unsigned held[kHeld];
  for (int i = 0; i < kHeld; ++i) held[i] = own[i * kStride];
#pragma unroll
  for (int gap = kHeld / 2; gap > 0; gap /= 2) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      if (i & gap) continue;
      const unsigned a = held[i], b = held[i | gap];
      held[i] = min(a, b);
      held[i | gap] = max(a, b);
    }
  }
  if (kStride == 32) {
    for (int gap = 16; gap > 0; gap /= 2) {
      for (unsigned& key : held) {
        const unsigned other = __shfl_xor_sync(~0u, key, gap);
        key = thread & gap ? max(key, other) : min(key, other);
      }
    }
  }
  for (int i = 0; i < kHeld; ++i) own[i * kStride] = held[i];
}

template <int kHeld, int kStride>
void pass(unsigned* keys) {
  compare<kHeld, kStride><<<kKeys / kHeld / kThreads, kThreads>>>(keys);
}

int main() {
  std::mt19937 random(1);
  std::vector<unsigned> keys(kKeys), expected(kKeys);
  for (int i = 1; i < kKeys / 2; ++i) {
    keys[i] = keys[i - 1] + random() % 256;
    keys[kKeys - 1 - i] = keys[kKeys - i] + random() % 256;
  }
  std::merge(keys.begin(), keys.begin() + kKeys / 2, keys.rbegin(), keys.rbegin() + kKeys / 2,
             expected.begin());

  unsigned* gpu_keys = copy_to_gpu(keys);
  pass<32, 1 << 19>(gpu_keys);
  pass<32, 1 << 14>(gpu_keys);
  pass<32, 1 << 9>(gpu_keys);
  pass<16, 32>(gpu_keys);
  copy_back(gpu_keys, keys);

  if (keys != expected) {
    fprintf(stderr, "bitonic_merge: the keys differ from the CPU's\n");
    return 1;
  }
  printf("merged %d keys\n", kKeys);
}
