// What instrumented code tells the host. raw.py reads the same layout.
//
// A warp writes one record as it enters a segment: a run of instructions that only its first
// can leave, skip or address memory from. A record is a sequence of words:
//
//   tag << 47 | length in words << 37 | warp
//   guard << 58 | static instruction << 32 | active lanes
//   lanes that passed the guard              only if guard is kSomePassed
//   vectors                                  none if no lane passed
//
// A vector is as in traces/stream.py, or two words: kPatterned plus a pattern's number, and the
// first lane's value. A pattern has each lane's distance from that value. Tiles and swizzles
// repeat a few patterns millions of times.
//
// Records travel through a ring in host memory. A word's top bit says that it has arrived, so
// neither side needs a fence, and the other 63 bits hold a signed value.
#pragma once

#include <cstdint>

namespace warpmill {

constexpr uint64_t kArrived = 1ull << 63;
constexpr uint64_t kScattered = 1ull << 62;
constexpr uint64_t kPatterned = 1ull << 61;
constexpr uint64_t kRingWords = 1ull << 22;
constexpr int kPatternBits = 12;
constexpr uint32_t kPatterns = 1u << kPatternBits;

constexpr int kTagShift = 47;
constexpr int kLengthShift = 37;
constexpr uint64_t kLengthMask = (1u << (kTagShift - kLengthShift)) - 1;
constexpr uint32_t kMaxTag = 0xffff;
constexpr int kGuardShift = 58;
enum Guard : uint64_t { kAllPassed, kNonePassed, kSomePassed };

// The `site` argument of an injected call, from the lowest bits: the static instruction; for
// warpmill_operands, whether there is an address, how many registers follow it, and which of them
// (from 1) points at a tensor map; and the segment's length.
constexpr int kInstructionBits = 26;
constexpr uint32_t kInstructionMask = (1u << kInstructionBits) - 1;
constexpr uint64_t kSiteHasAddress = 1u << kInstructionBits;
constexpr int kSiteRegistersShift = 28;
constexpr int kSiteTensorMapShift = 32;
constexpr int kSiteLengthShift = 36;
constexpr int kMaxRegisters = 10;
// The rest of a tensor map's 32 words are unused.
constexpr int kTensorMapWords = 16;

// In device memory, and emptied after each traced launch.
struct Patterns {
  // Twice a lane's distance, plus one. Each is written once, so no reader can be misled.
  unsigned long long lanes[kPatterns][32];
  // The hash last seen at each place. Only a pattern that comes twice running takes the place,
  // or random addresses would take them all.
  uint32_t sightings[kPatterns];
};

// What one launch or copy did to some memory. traces/touches.py reads the same layout.
//
//   key    chunk << 4 | form << 2 | written << 1 | side
//   stamp  serial << kSerialShift | the time of the last access
//   words  kSectors  a bit for each sector of the chunk
//          kTensor   the tensor map, five coordinates, im2col's offsets; `chunk` is their hash
//          kRows     address, bytes in a row, pitch and rows, two words each
//          kUnseen   nothing: it stands for launches whose accesses are not known
struct alignas(16) Touch {
  unsigned long long key;
  unsigned long long stamp;
  uint32_t words[32];
};
enum Form : uint64_t { kSectors = 0, kTensor = 4, kRows = 8, kUnseen = 12 };
constexpr uint64_t kWritten = 2;
constexpr int kChunkShift = 4;
constexpr int kSerialShift = 37;
constexpr uint32_t kTouches = 1u << 17;
constexpr int kLatestBits = 20;

// In device memory.
struct TouchLog {
  unsigned long long count;             // since the log was made
  uint32_t latest[1u << kLatestBits];  // by the hash of a key, the touch that last had it
  Touch touches[kTouches];              // a ring
};

// In device memory. Positions count words since the ring was made.
struct Ring {
  unsigned long long reserved;
  unsigned long long known_limit;  // a copy of *limit that spares most records the trip
  const volatile uint64_t* limit;  // the host has emptied everything a lap before this
  volatile uint64_t* words;
  Patterns* patterns;
  // For each cut launch, kCells counts of warp instructions, then a bit for each block to trace.
  unsigned long long* cuts;
};

// Consecutive blocks share a count, so many that the grid fits in these.
constexpr uint64_t kCells = 1 << 17;
constexpr uint64_t kCutPageWords = 1 << 10;

// The value that each launch carries. A field is 0 if the launch is not traced, not cut, or not
// remembered; `page` counts from 1 in `Ring::cuts`.
constexpr int kLaunchTagShift = 48;
constexpr int kLaunchPageShift = 26;
constexpr uint64_t kSerialMask = (1u << kLaunchPageShift) - 1;
constexpr uint64_t kPageMask = (1u << (kLaunchTagShift - kLaunchPageShift)) - 1;

}  // namespace warpmill
