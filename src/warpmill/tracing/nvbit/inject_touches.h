// The device functions that log which memory a launch touches, without telling the host.
//
// In place of a site, each takes kWritten or 0.
#pragma once

#include "device.h"

namespace {

constexpr uint32_t kBeingMade = ~0u;
constexpr int kSectorBits = 5;
constexpr int kChunkSectors = 32 * 32;

// A tick is about a microsecond.
__device__ __forceinline__ uint64_t stamp_of(uint64_t launch) {
  uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return (launch & kSerialMask) << kSerialShift | (nanoseconds >> 10 & (1ull << kSerialShift) - 1);
}

// Pairs of blocks take sides, so that data which many blocks share is seen from both.
__device__ __forceinline__ uint64_t key_of(uint64_t chunk, uint64_t form, uint64_t written) {
  return chunk << kChunkShift | form | written | (linear_block() >> 1 & 1);
}

// This launch's touch of `key`. If there is none, one is made, and `fill` writes its words.
// Two keys with one place in `latest` make each other's touches anew, which only takes room.
template <typename Fill>
__device__ __forceinline__ Touch* touch(uint64_t state, uint64_t launch, uint64_t key, Fill fill) {
  TouchLog* const log = reinterpret_cast<TouchLog*>(state);
  __builtin_assume(__isGlobal(log));
  const uint64_t stamp = stamp_of(launch);
  const uint32_t hash = uint32_t(key) + uint32_t(key >> kLatestBits) * 0x9e3779b1;
  volatile uint32_t& latest = log->latest[hash % (1u << kLatestBits)];
  Touch* found = nullptr;
  while (!found) {
    const uint32_t seen = latest;
    if (seen == kBeingMade) continue;
    volatile Touch& old = log->touches[seen];
    const uint64_t old_key = old.key, old_stamp = old.stamp;
    if (old_key == key && (old_stamp ^ stamp) >> kSerialShift == 0) {
      if (old_stamp < stamp) old.stamp = stamp;
      found = &log->touches[seen];
    } else if (atomicCAS(const_cast<uint32_t*>(&latest), seen, kBeingMade) == seen) {
      const uint32_t place = atomicAdd(&log->count, 1) % kTouches;
      found = &log->touches[place];
      found->key = key, found->stamp = stamp;
      fill(reinterpret_cast<uint4*>(found->words));
      __threadfence();
      latest = place;
    }
  }
  return found;
}

__device__ __forceinline__ uint64_t mix(uint64_t hash, uint32_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

__device__ __forceinline__ uint4 four_words(const volatile uint32_t* at) {
  uint4 four;
  asm volatile("ld.volatile.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
               : "l"(at));
  return four;
}

// A bulk copy is the warp's, however many lanes are active.
__device__ __forceinline__ bool is_first(uint32_t active, bool guard) {
  return lane_id() == __ffs(__ballot_sync(active, guard)) - 1;
}

}  // namespace

INJECTED warpmill_touch(uint64_t log, uint64_t launch, int guard, uint64_t written,
                        uint64_t address, int predicate, int negated) {
  if (!(launch & kSerialMask)) return;
  const uint32_t active = __activemask();
  const bool touches = guard && bool(predicate) != bool(negated) &&
                       __isGlobal(reinterpret_cast<void*>(address));
  const uint64_t sector = touches ? address >> kSectorBits : 0;
  const uint64_t neighbour = __shfl_up_sync(active, sector, 1);
  if (touches && (sector != neighbour || !(active << 1 >> lane_id() & 1))) {
    const uint64_t key = key_of(sector / kChunkSectors, kSectors, written);
    Touch* const found = touch(log, launch, key, [](uint4* words) {
      for (int i = 0; i < 8; ++i) words[i] = {};
    });
    atomicOr(&found->words[sector % kChunkSectors / 32], 1u << sector % 32);
  }
  __syncwarp(active);
}

INJECTED warpmill_touch_tensor(uint64_t log, uint64_t launch, int guard, uint64_t written,
                               uint32_t low, uint32_t high, uint32_t c0, uint32_t c1, uint32_t c2,
                               uint32_t c3, uint32_t c4, uint32_t offsets) {
  if (!(launch & kSerialMask)) return;
  const uint32_t active = __activemask();
  if (is_first(active, guard)) {
    const volatile uint32_t* const map = tensor_map(low, high);
    const uint32_t where[] = {c0, c1, c2, c3, c4, offsets & 0xffff};
    uint64_t hash = mix(mix(mix(0, low), map[0]), map[1]);
    for (const uint32_t word : where) hash = mix(hash, word);
    touch(log, launch, key_of(hash >> 8, kTensor, written), [&](uint4* words) {
      words[kTensorMapWords / 4] = {c0, c1, c2, c3};
      words[kTensorMapWords / 4 + 1] = {c4, where[5]};
#pragma unroll 1
      for (int i = 0; i < kTensorMapWords / 4; ++i) words[i] = four_words(map + 4 * i);
    });
  }
  __syncwarp(active);
}

// The low half of `size` counts units of 16 bytes.
INJECTED warpmill_touch_bulk(uint64_t log, uint64_t launch, int guard, uint64_t written,
                             uint32_t low, uint32_t high, uint32_t size) {
  if (!(launch & kSerialMask)) return;
  const uint32_t active = __activemask(), bytes = (size & 0xffff) * 16;
  if (is_first(active, guard)) {
    const uint64_t hash = mix(mix(mix(0, low), high), bytes);
    touch(log, launch, key_of(hash >> 8, kRows, written), [&](uint4* words) {
      words[0] = {low, high, bytes, 0}, words[1] = {0, 0, 1, 0};
    });
  }
  __syncwarp(active);
}
