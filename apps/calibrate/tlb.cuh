// The reach, latency and bandwidth of the TLBs, from lines that L2 holds but that lie far apart.
#pragma once

#include "bench.cuh"

constexpr size_t kMegabyte = 1 << 20;

// Line after line goes to the next of so many places, `pitch` bytes apart.
struct Places {
  char* data;
  size_t pitch;
  unsigned count;

  __device__ void** line(unsigned place, unsigned number) const {
    const unsigned within = (9 * number + 37 * place) % (2 * kMegabyte / 128);
    return reinterpret_cast<void**>(data + place * pitch + 128 * within);
  }
  __device__ void** line(unsigned number) const { return line(number % count, number / count); }
};

__global__ void link_places(Places places) {
  *places.line(blockIdx.x) = places.line((blockIdx.x + 1) % gridDim.x);
}

__global__ void chase_places(Places places, int lines, unsigned* cycles) {
  auto* at = reinterpret_cast<const unsigned long long*>(places.line(0));
#pragma unroll 1
  for (int pass = 0; pass < 3; ++pass) {
    const unsigned start = cycle();
#pragma unroll 8
    for (int load = 0; load < lines; ++load) at = reinterpret_cast<decltype(at)>(__ldcg(at));
    cycles[0] = cycle() - start;
  }
  cycles[1] = at == nullptr;
}

constexpr int kGathered = 128;

__global__ void gather_places(Places places, unsigned* sink) {
  unsigned sum = 0;
#pragma unroll 8
  for (int load = 0; load < kGathered; ++load) {
    const unsigned draw = shuffle((blockIdx.x * blockDim.x + threadIdx.x) * kGathered + load, 28);
    sum += load_past_l1(places.line(__umulhi(draw << 4, places.count), draw % 4));
  }
  if (sum == 1) *sink = sum;
}

struct Tlbs {
  double page_kb, l1_entries, l2_entries, l2_latency, lookups_per_cycle;
  double walk_latency, walks_per_cycle;
};

inline Tlbs measure_tlbs() {
  size_t free, total;
  check(cudaMemGetInfo(&free, &total));
  Array<char> data(free - kLargerThanL2);
  Array<unsigned> cycles(2);
  const auto places = [&](size_t pitch, size_t count) {
    return Places{data.data, pitch, unsigned(std::min(count, data.count / pitch))};
  };
  const auto latency = [&](size_t pitch, size_t count) {
    const Places ring = places(pitch, count);
    const int lines = (2048 + ring.count - 1) / ring.count * ring.count;
    link_places<<<lines, 1>>>(ring);
    chase_places<<<1, 1>>>(ring, lines, cycles.data);
    const double each = double(cycles.read()[0]) / lines;
    printf("  # %u places %zu MB apart: %.1f cycles\n", ring.count, pitch / kMegabyte, each);
    return each;
  };
  // Of a TLB that holds so many of the pages.
  const auto misses_per_cycle = [&](Places pages, double held) {
    const double time = cycles_of([&] { gather_places<<<sms(), 1024>>>(pages, cycles.data); });
    return double(sms()) * 1024 * kGathered / time * (1 - held / pages.count);
  };

  constexpr size_t kFar = 64 * kMegabyte, kMany = 128, kAll = 1 << 20;
  const double hit = latency(2 * kMegabyte, 1), miss = std::max(latency(kFar, kMany), hit);
  size_t page = 2 * kMegabyte, own = 1, shared = kMany;
  while (page < kFar && latency(page, kMany) < hit + 0.75 * (miss - hit)) page *= 2;
  while (own < kMany / 2 && latency(kFar, 2 * own) < (hit + miss) / 2) own *= 2;
  // A walk may bring two entries. Where the TLB covers all memory, there is none to be timed.
  const double walk = std::max(latency(2 * page, kAll) - miss, 0.0);
  const Places all = places(page, kAll);
  const double slower = miss + std::max(walk / 4, miss - hit);
  while (shared < all.count && latency(page, 2 * shared) < slower) shared *= 2;
  const double lookups = misses_per_cycle(places(page, shared / 4), own);
  const double walks = shared < all.count ? misses_per_cycle(all, shared) : lookups;
  return {page / 1024.0, double(own), double(shared), miss - hit, lookups, walk, walks};
}

inline const Tlbs& tlbs() {
  static const Tlbs measured = measure_tlbs();
  return measured;
}
