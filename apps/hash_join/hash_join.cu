// A database's join: parts are hashed by their keys, and each line of each order finds its price.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "copies.cuh"

constexpr int kParts = 1536 * 1024;
constexpr int kSlots = 4096 * 1024;
constexpr int kLines = 3072 * 1024;
constexpr int kOrderLines = 256;  // an order lists so many consecutive parts
constexpr int kThreads = 256;
constexpr unsigned kEmpty = 0;

struct alignas(16) Part {
  unsigned key, supplier, price, shipping;
};

// The factor is kSlots over the golden ratio, which spreads consecutive keys evenly.
__device__ unsigned first_slot(unsigned key) { return key * 2592223u % kSlots; }

__global__ void build(const Part* __restrict__ parts, Part* table) {
  const Part part = parts[blockIdx.x * kThreads + threadIdx.x];
  unsigned slot = first_slot(part.key);
  while (atomicCAS(&table[slot].key, kEmpty, part.key) != kEmpty) slot = (slot + 1) % kSlots;
  table[slot] = part;
}

// An unknown part costs nothing.
__global__ void probe(const Part* __restrict__ table, const unsigned* __restrict__ keys,
                      const unsigned* __restrict__ amounts, unsigned* __restrict__ costs) {
  const int line = blockIdx.x * kThreads + threadIdx.x;
  const unsigned key = keys[line];
  unsigned slot = first_slot(key);
  Part part = table[slot];
  while (part.key != key && part.key != kEmpty) part = table[++slot % kSlots];
  costs[line] = amounts[line] * part.price + part.shipping;
}

int main() {
  std::mt19937 random(1);
  const auto below = [&](unsigned limit) { return unsigned(random() % limit); };
  std::vector<Part> parts;
  for (unsigned key = 1; key <= kParts; ++key) {
    parts.push_back({key, below(1000), below(10000), below(100)});
  }
  std::vector<unsigned> keys, amounts, costs(kLines);
  for (int order = 0; order < kLines / kOrderLines; ++order) {
    // Parts with low keys sell best.
    const unsigned first = 1 + (kParts - kOrderLines) * std::pow(random() / 0x1p32, 3);
    for (unsigned key = first; key < first + kOrderLines; ++key) {
      keys.push_back(key);
      amounts.push_back(1 + below(50));
    }
  }

  unsigned *gpu_keys = copy_to_gpu(keys), *gpu_amounts = copy_to_gpu(amounts);
  unsigned* gpu_costs = copy_to_gpu(costs);
  Part *gpu_parts = copy_to_gpu(parts), *table = copy_to_gpu(std::vector<Part>(kSlots, {kEmpty}));
  build<<<kParts / kThreads, kThreads>>>(gpu_parts, table);
  probe<<<kLines / kThreads, kThreads>>>(table, gpu_keys, gpu_amounts, gpu_costs);
  copy_back(gpu_costs, costs);

  for (int line = 0; line < kLines; ++line) {
    const Part& part = parts[keys[line] - 1];
    if (costs[line] == amounts[line] * part.price + part.shipping) continue;
    fprintf(stderr, "hash_join: the cost of line %d is wrong\n", line);
    return 1;
  }
  printf("joined %d lines with %d parts\n", kLines, kParts);
}
