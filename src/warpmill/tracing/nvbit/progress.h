// Tells a traced kernel that works from one that waits, which repeats a few records for ever.
#pragma once

#include <unordered_set>
#include <vector>

#include "record.h"
#include "status.h"

namespace warpmill {

class Progress {
 public:
  void add_poll(uint32_t instruction) { polls_.insert(instruction); }

  // A prime share of the records is enough, and does not slow the reader.
  void note(const int64_t* record, size_t length) {
    if (++records_ % 61 != 0 || length < 2) return;
    ++status().steps;
    if (polls_.count(record[1] >> 32 & kInstructionMask)) ++status().polling;
    uint64_t hash = 0;
    for (size_t i = 0; i < length; ++i) hash = (hash ^ hash >> 29 ^ record[i]) * 0x9e3779b97f4a7c15;
    if (seen_[hash >> (64 - kBits)]) return;
    if (++status().novel % (seen_.size() / 4) == 0) seen_.assign(seen_.size(), false);
    seen_[hash >> (64 - kBits)] = true;
  }

 private:
  static constexpr int kBits = 22;

  std::unordered_set<uint32_t> polls_;
  std::vector<bool> seen_ = std::vector<bool>(1 << kBits);
  uint64_t records_ = 0;
};

}  // namespace warpmill
