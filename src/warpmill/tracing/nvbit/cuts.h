// What `Ring::cuts` starts as: which blocks of each large launch are traced.
#pragma once

#include <vector>

#include "output.h"
#include "record.h"

namespace warpmill {

using Runs = std::vector<std::pair<uint64_t, uint64_t>>;  // first block and length

class Cuts {
 public:
  static constexpr uint64_t kMostSpareBlocks = 1 << 28;

  // Counts that are all zero, and a bit for each block.
  static std::vector<uint64_t> words_of(uint64_t blocks, const Runs& runs) {
    std::vector<uint64_t> words(kCells + (blocks / 64 / kCutPageWords + 1) * kCutPageWords);
    for (const auto& [first, length] : runs) {
      for (uint64_t block = first; block < std::min(first + length, blocks); ++block) {
        words[kCells + block / 64] |= 1ull << block % 64;
      }
    }
    return words;
  }

  // The choice of `choose_cut` in cuts.py, for a grid that is known only when it is launched.
  static Runs spread(uint64_t blocks, uint64_t limit) {
    const auto ceiling = [](uint64_t a, uint64_t b) { return (a + b - 1) / b; };
    const uint64_t count = std::min<uint64_t>(limit, 31), step = limit / 32 >= 8 ? 8 : 1;
    const uint64_t run = std::max<uint64_t>(limit / 32 / step * step, 1);
    const uint64_t period = ceiling(blocks, count * step) * step;
    Runs runs;
    for (uint64_t first = 0; first < blocks; first += period) runs.push_back({first, run});
    if (limit > count) runs.push_back({ceiling(blocks - run, step) * step, run});
    return runs;
  }

  const std::vector<uint64_t>& words() const { return words_; }
  uint64_t spare() const { return spare_; }

  // Returns its page.
  uint64_t add(uint64_t blocks, const Runs& runs) {
    const std::vector<uint64_t> added = words_of(blocks, runs);
    const uint64_t page = words_.size() / kCutPageWords + 1;
    words_.insert(words_.end(), added.begin(), added.end());
    if (words_.size() / kCutPageWords > kPageMask) fail("too many launches are to be cut");
    return page;
  }

  // A page that such grids take in turn.
  void add_spare() {
    if (!spare_) spare_ = add(kMostSpareBlocks, {});
  }

 private:
  std::vector<uint64_t> words_;
  uint64_t spare_ = 0;
};

}  // namespace warpmill
