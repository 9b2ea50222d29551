// The device functions that NVBit calls ahead of an application's instructions.
#include "device.h"
#include "record.h"
#include "inject_touches.h"

namespace {

__device__ __forceinline__ uint64_t linear_warp() {
  const uint32_t thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
  const uint32_t warps = (blockDim.x * blockDim.y * blockDim.z + 31) / 32;
  return linear_block() * warps + thread / 32;
}

// Whether this block is traced. Every block of a cut launch counts its instructions.
__device__ __forceinline__ bool enter(uint64_t ring, uint64_t launch, uint64_t site) {
  const uint64_t page = launch >> kLaunchPageShift & kPageMask;
  if (page == 0) return launch >> kLaunchTagShift;
  unsigned long long* const cut = reinterpret_cast<Ring*>(ring)->cuts + (page - 1) * kCutPageWords;
  // The host cuts no grid of 2^32 blocks, and a 64-bit division would be a subroutine call.
  const uint32_t block = linear_block(), last = gridDim.x * gridDim.y * gridDim.z - 1;
  const uint32_t active = __activemask();
  if (lane_id() == __ffs(active) - 1) {
    atomicAdd(cut + block / (last / uint32_t(kCells) + 1), site >> kSiteLengthShift);
  }
  __syncwarp(active);
  return cut[kCells + block / 64] >> block % 64 & 1;
}

// A value in each lane.
struct Vector {
  uint64_t value;
  uint64_t base;
  uint64_t form;  // its first word: a stride, a pattern or kScattered
};

// One record, written by all active lanes together so that its words share a bus transaction.
class Record {
 public:
  __device__ __forceinline__ Record(uint64_t ring, bool guard)
      : ring_(reinterpret_cast<Ring*>(ring)),
        active_(__activemask()),
        passed_(__ballot_sync(active_, guard)) {
    __builtin_assume(__isGlobal(ring_));
  }

  __device__ __forceinline__ Vector describe(uint64_t value) const {
    const int first = __ffs(passed_) - 1;
    const int second = __ffs(passed_ & (passed_ - 1)) - 1;
    const uint64_t base = __shfl_sync(active_, value, max(first, 0));
    const int32_t step = __shfl_sync(active_, uint32_t(value), max(second, 0)) - uint32_t(base);
    const int32_t stride = second < 0 ? 0 : step / (second - first);
    const bool fits = value == base + int64_t{stride} * (int(lane_id()) - first);
    return {value, base, holds_for_all(fits) ? uint64_t(int64_t{stride}) : kScattered};
  }

  // Unlike `describe`, this may answer differently when asked again.
  __device__ __forceinline__ Vector describe_addresses(uint64_t address) const {
    Vector vector = describe(address);
    if (vector.form == kScattered) vector.form = find_pattern((address - vector.base) << 1 | 1);
    return vector;
  }

  __device__ __forceinline__ uint32_t words_of(const Vector& vector) const {
    return passed_ == 0 ? 0 : vector.form != kScattered ? 2 : 1 + __popc(passed_);
  }

  __device__ __forceinline__ void open(uint64_t launch, uint64_t site, uint32_t vector_words) {
    const uint64_t guard = passed_ == active_ ? kAllPassed : passed_ ? kSomePassed : kNonePassed;
    const uint32_t head_words = guard == kSomePassed ? 3 : 2;
    const uint64_t length = head_words + vector_words;
    reserve(length);
    const uint64_t tag = launch >> kLaunchTagShift;
    const uint64_t who = tag << kTagShift | length << kLengthShift | linear_warp();
    const uint64_t instruction = site & kInstructionMask;
    put(head_words, who, guard << kGuardShift | instruction << 32 | active_, passed_);
  }

  __device__ __forceinline__ void add(const Vector& vector) {
    if (passed_ == 0) return;
    if (vector.form != kScattered) return put(2, vector.form, vector.base, 0);
    put(1, kScattered, 0, 0);
    if (has_passed()) store(at_ + rank_in(passed_), vector.value);
    at_ += __popc(passed_);
  }

  // A bit for each lane that passed the guard and of which the claim holds.
  __device__ __forceinline__ uint32_t lanes_with(bool claim) const {
    return __ballot_sync(active_, claim) & passed_;
  }

  // Lanes must leave as they came, or the application would run with a split warp.
  __device__ __forceinline__ void close() const { __syncwarp(active_); }

 private:
  __device__ __forceinline__ bool has_passed() const { return passed_ >> lane_id() & 1; }

  __device__ __forceinline__ bool holds_for_all(bool claim) const {
    return __all_sync(active_, claim || !has_passed());
  }

  __device__ __forceinline__ uint64_t find_pattern(uint64_t distance) const {
    constexpr uint32_t kMix = 0x9e3779b1;
    uint32_t own = uint32_t(distance) * kMix;
    own = has_passed() ? (own ^ own >> 15) * kMix : 0;
    uint32_t hash = passed_;
#pragma unroll
    for (int bit = 28; bit < 32; ++bit) {
      hash = (hash ^ hash >> 15 ^ __ballot_sync(active_, own >> bit & 1)) * kMix;
    }
    const uint32_t number = hash >> (32 - kPatternBits);
    Patterns* const patterns = ring_->patterns;
    unsigned long long* const place = &patterns->lanes[number][lane_id()];
    uint64_t held = *static_cast<volatile unsigned long long*>(place);
    if (held == 0 && has_passed()) {
      volatile uint32_t& sighting = patterns->sightings[number];
      if (sighting == hash) {
        held = atomicCAS(place, 0, distance);
      } else {
        sighting = hash;
      }
    }
    return holds_for_all(held == distance) ? kPatterned + number : kScattered;
  }

  __device__ __forceinline__ static uint32_t rank_in(uint32_t lanes) {
    return __popc(lanes & ((1u << lane_id()) - 1));
  }

  __device__ __forceinline__ void reserve(uint64_t length) {
    uint64_t at = 0;
    if (rank_in(active_) == 0) {
      at = atomicAdd(&ring_->reserved, length);
      const volatile unsigned long long& known_limit = ring_->known_limit;
      while (at + length > known_limit) {
        // The bus is for records: only the writer at the limit asks the host for more room.
        if (at <= known_limit) atomicMax(&ring_->known_limit, *ring_->limit);
#if __CUDA_ARCH__ >= 700
        __nanosleep(2000);
#endif
      }
    }
    at_ = __shfl_sync(active_, uint32_t(at), __ffs(active_) - 1);
  }

  __device__ __forceinline__ void put(uint32_t count, uint64_t a, uint64_t b, uint64_t c) {
#pragma unroll 1
    for (uint32_t i = rank_in(active_); i < count; i += __popc(active_)) {
      store(at_ + i, i == 0 ? a : i == 1 ? b : c);
    }
    at_ += count;
  }

  __device__ __forceinline__ void store(uint32_t at, uint64_t word) const {
    ring_->words[at % kRingWords] = word | kArrived;
  }

  Ring* const ring_;
  const uint32_t active_;
  const uint32_t passed_;
  uint32_t at_ = 0;
};

__device__ __forceinline__ void record_step(uint64_t ring, uint64_t launch, bool guard,
                                            uint64_t site) {
  if (!enter(ring, launch, site)) return;
  Record record(ring, guard);
  record.open(launch, site, 0);
  record.close();
}

}  // namespace

INJECTED warpmill_step(uint64_t ring, uint64_t launch, int guard, uint64_t site) {
  record_step(ring, launch, guard, site);
}

// `@P0 EXIT !P1` ends only the lanes that pass both tests.
INJECTED warpmill_exit(uint64_t ring, uint64_t launch, int guard, uint64_t site, int predicate,
                       int negated) {
  record_step(ring, launch, guard && bool(predicate) != bool(negated), site);
}

INJECTED warpmill_access(uint64_t ring, uint64_t launch, int guard, uint64_t site,
                         uint64_t address) {
  if (!enter(ring, launch, site)) return;
  Record record(ring, guard);
  const Vector addresses = record.describe_addresses(address);
  record.open(launch, site, record.words_of(addresses));
  record.add(addresses);
  record.close();
}

// The lanes of `LDGSTS ..., P0` that fail the test write zeros and read nothing.
INJECTED warpmill_copy(uint64_t ring, uint64_t launch, int guard, uint64_t site, uint64_t to,
                       uint64_t from, int predicate, int negated) {
  if (!enter(ring, launch, site)) return;
  Record record(ring, guard);
  const Vector targets = record.describe_addresses(to);
  const Vector sources = record.describe_addresses(from);
  const Vector readers{0, record.lanes_with(bool(predicate) != bool(negated)), 0};
  record.open(launch, site,
              record.words_of(targets) + record.words_of(sources) + record.words_of(readers));
  record.add(targets);
  record.add(sources);
  record.add(readers);
  record.close();
}

INJECTED warpmill_operands(uint64_t ring, uint64_t launch, int guard, uint64_t site,
                           uint64_t address, uint32_t r0, uint32_t r1, uint32_t r2, uint32_t r3,
                           uint32_t r4, uint32_t r5, uint32_t r6, uint32_t r7, uint32_t r8,
                           uint32_t r9) {
  if (!enter(ring, launch, site)) return;
  Record record(ring, guard);
  uint64_t values[1 + kMaxRegisters + kTensorMapWords];
  values[0] = address, values[1] = r0, values[2] = r1, values[3] = r2, values[4] = r3;
  values[5] = r4, values[6] = r5, values[7] = r6, values[8] = r7, values[9] = r8, values[10] = r9;
  const int begin = site & kSiteHasAddress ? 0 : 1;
  int end = 1 + (site >> kSiteRegistersShift & 15);
  if (const int low = site >> kSiteTensorMapShift & 15) {
    const volatile uint32_t* const map = tensor_map(values[low], values[low + 1]);
#pragma unroll 1
    for (int i = 0; i < kTensorMapWords; ++i) values[end++] = guard ? map[i] : 0;
  }
  uint32_t words = 0;
#pragma unroll 1
  for (int i = begin; i < end; ++i) words += record.words_of(record.describe(values[i]));
  record.open(launch, site, words);
#pragma unroll 1
  for (int i = begin; i < end; ++i) record.add(record.describe(values[i]));
  record.close();
}
