// Counts every launch by signature, and says which ones the plan wants.
//
//   plan (read)   "trace", occurrence, how many runs of blocks (0 for all blocks), each one's first
//                 block and length, signature
//                 "remember", first occurrence, the one after the last, signature
//   signatures    a line for each; the first is number 1
//   launches      32 bits for each launch: its signature's number. Zeros follow the last.
//
// A signature is grid x, y, z, block x, y, z and the mangled name, separated by tabs.
#pragma once

#include <sys/mman.h>

#include <array>
#include <fstream>
#include <map>
#include <unordered_map>
#include <vector>

#include "output.h"
#include "record.h"

namespace warpmill {

using Shape = std::array<uint32_t, 6>;

struct Signature {
  uint32_t number = 0;  // given at the first launch
  uint64_t launches = 0;
  std::map<uint64_t, uint64_t> traced;      // for an occurrence, its page in `Ring::cuts` or 0
  std::map<uint64_t, uint64_t> remembered;  // for the end of a range of occurrences, its start

  bool traces_next() const { return traced.count(launches); }

  bool remembers_next() const {
    const auto range = remembered.upper_bound(launches);
    return range != remembered.end() && range->second <= launches;
  }
};

// All signatures of one kernel name.
struct Family {
  std::string name;
  std::map<Shape, Signature> signatures;
  bool is_traced = false;  // in any launch
  bool in_graph = false;   // a function of this name has been instrumented for a graph node

  bool is_still_wanted() const {
    for (const auto& [shape, each] : signatures) {
      if (each.traced.lower_bound(each.launches) != each.traced.end()) return true;
      if (each.remembered.upper_bound(each.launches) != each.remembered.end()) return true;
    }
    return false;
  }
};

class Census {
 public:
  Census() {
    const char* path = getenv("WARPMILL_TRACE_PLAN");
    if (!path) fail("WARPMILL_TRACE_PLAN is not set");
    std::ifstream plan(path);
    if (!plan) fail_on_file(path);
    std::string verb, name;
    for (uint64_t occurrence, number; plan >> verb >> occurrence >> number;) {
      std::vector<std::pair<uint64_t, uint64_t>> runs(verb == "trace" ? number : 0);
      for (auto& [first, length] : runs) plan >> first >> length;
      Shape shape;
      for (uint32_t& extent : shape) plan >> extent;
      std::getline(plan >> std::ws, name);
      Signature& signature = family(name).signatures[shape];
      if (verb == "trace") {
        family(name).is_traced = true;
        signature.traced[occurrence] = runs.empty() ? 0 : add_cut(shape, runs);
      } else {
        remembers_ = true;
        signature.remembered[number] = occurrence;
      }
    }
  }

  const std::vector<uint64_t>& cuts() const { return cuts_; }
  bool remembers() const { return remembers_; }

  Family& family(const std::string& name) {
    return families_.try_emplace(name, Family{name, {}}).first->second;
  }

  uint64_t launches() const { return launches_; }

  Signature& signature(Family& family, const Shape& s) {
    Signature& signature = family.signatures[s];
    if (signature.number == 0) {
      signature.number = ++signatures_;
      append("signatures", row(s[0], s[1], s[2], s[3], s[4], s[5], family.name));
    }
    return signature;
  }

  void count(Signature& signature) {
    // A mapped file costs a launch no system call, and is complete however the process ends.
    if (launches_ % kWindowLaunches == 0) map_next_window();
    window_[launches_++ % kWindowLaunches] = signature.number;
    ++signature.launches;
  }

 private:
  static constexpr size_t kWindowLaunches = 1 << 16;
  static constexpr size_t kWindowBytes = kWindowLaunches * sizeof(uint32_t);

  // Returns its page.
  uint64_t add_cut(const Shape& shape, const std::vector<std::pair<uint64_t, uint64_t>>& runs) {
    const uint64_t start = cuts_.size(), blocks = uint64_t{shape[0]} * shape[1] * shape[2];
    cuts_.resize(start + kCells + (blocks / 64 / kCutPageWords + 1) * kCutPageWords);
    if (cuts_.size() / kCutPageWords > kPageMask) fail("too many launches are to be cut");
    for (const auto& [first, length] : runs) {
      for (uint64_t block = first; block < first + length; ++block) {
        cuts_[start + kCells + block / 64] |= 1ull << block % 64;
      }
    }
    return start / kCutPageWords + 1;
  }

  void map_next_window() {
    if (window_) munmap(window_, kWindowBytes);
    append("launches", std::string(kWindowBytes, '\0'));
    const std::string path = output_path("launches");
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    void* mapped = mmap(nullptr, kWindowBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file,
                        launches_ * sizeof(uint32_t));
    if (mapped == MAP_FAILED) fail_on_file(path);
    close(file);
    window_ = static_cast<uint32_t*>(mapped);
  }

  std::unordered_map<std::string, Family> families_;
  std::vector<uint64_t> cuts_;
  bool remembers_ = false;
  uint32_t signatures_ = 0;
  uint64_t launches_ = 0;
  uint32_t* window_ = nullptr;
};

}  // namespace warpmill
