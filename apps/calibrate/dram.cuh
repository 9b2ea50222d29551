// DRAM's bandwidth, banks and rows.
#pragma once

#include <climits>
#include <cmath>

#include "bench.cuh"

inline double dram_gb_per_s() {
  const double transfers_per_ns = 2e-6 * attribute(cudaDevAttrMemoryClockRate);
  return transfers_per_ns * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
}

__global__ void copy(const uint4* in, uint4* out) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  out[i] = in[i];
}

// Both hold zeros. They are kept, because the driver's clearing of freed memory slows what follows.
struct Streams {
  Array<uint4> in{kLargerThanL2 / sizeof(uint4)}, out{in.count};
};

inline const Streams& streams() {
  static const Streams both;
  return both;
}

struct SharesOfPeak {
  double reading, copying;
};

inline SharesOfPeak shares_of_peak() {
  static const Array<uint4> &data = streams().in, &other = streams().out;
  static Array<unsigned> sink(1);
  const double least_ns = kLargerThanL2 / dram_gb_per_s();
  static const SharesOfPeak shares{
      least_ns / time_of([] { read_once(data, sink); }),
      2 * least_ns / time_of([] { copy<<<data.count / 512, 512>>>(data.data, other.data); })};
  return shares;
}

inline double dram_turnaround() {
  printf("  # copying %.3f\n", shares_of_peak().copying);
  return std::max(shares_of_peak().reading / shares_of_peak().copying - 1, 0.0);
}

// CUDA does not tell this. The banks' figures are for each of so many, so their sums hold anyway.
inline int dram_channels() {
  const int bits = attribute(cudaDevAttrComputeCapabilityMajor) >= 9 ? 64 : 128;
  return std::max(attribute(cudaDevAttrGlobalMemoryBusWidth) / bits, 1);
}

constexpr int kPiecesEach = 4;

// Of 2^bits pieces, each is read or written once.
template <bool kWrites, int kPieceBytes>
__global__ void visit_pieces(char* data, int bits, size_t pitch, bool shuffled, unsigned* sink) {
  constexpr int kPieceThreads = kPieceBytes / sizeof(uint4);
  unsigned sum = 0;
#pragma unroll
  for (int turn = 0; turn < kPiecesEach; ++turn) {
    const unsigned thread = (blockIdx.x * kPiecesEach + turn) * blockDim.x + threadIdx.x;
    const unsigned piece = thread / kPieceThreads;
    char* start = data + (shuffled ? shuffle(piece, bits) : piece) * pitch;
    uint4* own = reinterpret_cast<uint4*>(start) + thread % kPieceThreads;
    if (kWrites) {
      *own = {};
    } else {
      const uint4 value = __ldcg(own);
      sum += value.x ^ value.y ^ value.z ^ value.w;
    }
  }
  if (sum == 1) *sink = sum;
}

// What it holds is of no matter.
inline const Array<char>& larger_than_l2() {
  static Array<char> data(2 * kLargerThanL2);
  return data;
}

// The time of a channel for each piece, in DRAM cycles: those in which it could move 32 bytes.
template <bool kWrites, int kPieceBytes = 64>
double piece_cycles(bool shuffled, size_t pitch = kPieceBytes) {
  static Array<unsigned> sink(1);
  char* data = larger_than_l2().data;
  const size_t pieces = larger_than_l2().count / pitch;
  const int blocks = pieces * kPieceBytes / sizeof(uint4) / kPiecesEach / 256, bits = ilogb(pieces);
  const double ns = time_of([&] {
    visit_pieces<kWrites, kPieceBytes><<<blocks, 256>>>(data, bits, pitch, shuffled, sink.data);
  });
  return ns * dram_gb_per_s() / 32 / pieces;
}

// Shuffled pieces each open a row, and small ones leave the channel time to spare.
inline double dram_activation_cycles() { return piece_cycles<false>(true); }
inline double dram_write_activation_cycles() { return piece_cycles<true>(true); }

// Pieces go faster in order than shuffled for as long as several come from one opening of a row.
inline double dram_row_bytes() {
  static const int bytes = [] {
    int row = 128;
    double most = 0;
    printf("  # in order over shuffled, by the distance of pieces");
    for (int pitch = 128; pitch <= 2048; pitch *= 2) {
      const double gain = piece_cycles<false>(true, pitch) / piece_cycles<false>(false, pitch);
      printf(" %d: %.2f,", pitch, gain);
      most = std::max(most, gain - 1);
      if (gain - 1 > 0.3 * most && pitch == row) row *= 2;
    }
    printf("\n");
    return row;
  }();
  return bytes;
}

// In order, the lines of a row share one opening.
inline double dram_row_miss_cycles() {
  const double added = piece_cycles<false, 128>(true) - piece_cycles<false, 128>(false);
  return std::max(added, 0.0) / std::max(1 - 128 / dram_row_bytes(), 0.5);
}

inline double dram_efficiency() {
  const double opening = dram_row_miss_cycles() / (dram_row_bytes() / 32);
  printf("  # reading in order %.3f\n", shares_of_peak().reading);
  return std::min(1 / (1 / shares_of_peak().reading - opening), 1.0);
}

constexpr int kPairs = 2048, kPairPitch = 3 << 14;

// The second load of each pair is timed, and the first is so many words further on.
__global__ void time_pairs(const unsigned* data, int distance, int* cycles) {
  __shared__ volatile unsigned times[kPairs], sink;
#pragma unroll 1
  for (int pair = 0; pair < kPairs; ++pair) {
    sink = load_past_l1(data + pair * kPairPitch + distance);
    const unsigned start = cycle();
    sink = load_past_l1(data + pair * kPairPitch);
    times[pair] = cycle() - start;
  }
  for (int pair = 0; pair < kPairs; ++pair) cycles[pair] = times[pair];
}

// It is 0 where the controller closes a row as soon as no request waits for it.
inline double dram_row_open_ns() {
  const auto* data = reinterpret_cast<const unsigned*>(larger_than_l2().data);
  Array<int> cycles(kPairs);
  const auto after = [&](int distance) {
    empty_l2();
    time_pairs<<<1, 1>>>(data, distance, cycles.data);
    return cycles.read();
  };
  auto saved = after(kPairPitch / 2);
  const auto same_row = after(32);
  for (int pair = 0; pair < kPairs; ++pair) saved[pair] -= same_row[pair];
  print_spread("cycles saved by a read of the next line just before", saved);
  return std::max(quantile(saved, 0.5), 0.0) / clock_mhz() * 1e3;
}

// Two reads from DRAM at once, which may be of one line.
__device__ inline int time_together(const unsigned* first, const unsigned* second) {
  __shared__ volatile unsigned sink;
#if __CUDA_ARCH__ >= 800
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(first) : "memory");
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(second) : "memory");
#endif
  __threadfence();
  const unsigned start = cycle();
  const unsigned value = load_past_l1(first);
  sink = value | load_past_l1(second);
  return cycle() - start;
}

constexpr int kRivals = 1 << 18, kRivalPitch = 5 * 128, kTries = 48, kLeastConflict = 40;

// How much slower each rival and the first line are together than apart. A refresh can delay any
// try, so a delay counts only if it stays.
__global__ void time_conflicts(const unsigned* data, int* cycles) {
  int alone = INT_MAX;
  for (int time = 0; time < kTries; ++time) alone = min(alone, time_together(data, data));
  for (int rival = 0; rival < kRivals; ++rival) {
    const unsigned* other = data + (rival + 1) * kRivalPitch;
    int apart = INT_MAX, together = INT_MAX, time = 0;
    do {
      wait(shuffle(time, 10));
      apart = min(apart, max(alone, time_together(other, other)));
      together = min(together, time_together(other, data));
    } while (together - apart >= kLeastConflict && ++time < kTries);
    cycles[rival] = together - apart;
  }
}

// One line in thousands is in another row of the same bank.
inline const std::vector<int>& conflict_delays() {
  static const std::vector<int> delays = [] {
    Array<int> cycles(kRivals);
    time_conflicts<<<1, 1>>>(reinterpret_cast<unsigned*>(larger_than_l2().data), cycles.data);
    auto found = cycles.read();
    std::sort(found.begin(), found.end());
    found.erase(found.begin(), std::lower_bound(found.begin(), found.end() - 1, kLeastConflict));
    printf("  # %zu of %d lines conflict with the first\n", found.size(), kRivals);
    print_spread("their delays", found);
    return found;
  }();
  return delays;
}

inline double dram_row_cycles() {
  const double ns = quantile(conflict_delays(), 0.5) / clock_mhz() * 1e3;
  return ns * dram_gb_per_s() / dram_channels() / 32;
}

// The nearest power of two.
inline double dram_banks() {
  const double banks = double(kRivals) / conflict_delays().size() / dram_channels();
  return std::clamp(exp2(round(log2(banks))), 1.0, 1024.0);
}
