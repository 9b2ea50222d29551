// Counts every launch by signature, and says which ones the plan wants.
//
//   plan (read)   "trace", occurrence, how many runs of blocks (0 for all blocks), each one's first
//                 block and length, signature
//                 "remember", first occurrence, the one after the last, signature
//                 "win", likewise: these launches are to win the autotuner's next timing
//                 "vary", 0, the block limit, signature: the kernel's grids change from run to
//                 run, so its launches are counted together, under a grid and block of zeros
//   signatures    a line for each; the first is number 1
//   launches      32 bits for each launch: its signature's number. Zeros follow the last.
//
// A signature is grid x, y, z, block x, y, z and the mangled name, separated by tabs.
#pragma once

#include <array>
#include <fstream>
#include <map>
#include <unordered_map>
#include <vector>

#include "cuts.h"
#include "output.h"

namespace warpmill {

using Shape = std::array<uint32_t, 6>;

inline uint64_t blocks_of(const Shape& shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }

// What the plan wants of some launches, by their occurrence.
struct Orders {
  using Ranges = std::map<uint64_t, uint64_t>;  // for the end of a range, its start

  uint64_t launches = 0;
  std::map<uint64_t, uint64_t> traced;  // for an occurrence, its page in `Ring::cuts` or 0
  Ranges remembered, winning;

  bool traces_next() const { return traced.count(launches); }
  bool remembers_next() const { return has_next(remembered); }
  bool wants_next() const { return traces_next() || remembers_next(); }
  bool traces_more() const { return traced.lower_bound(launches) != traced.end(); }

  bool wants_more() const {
    return traces_more() || remembered.upper_bound(launches) != remembered.end();
  }

  bool has_next(const Ranges& ranges) const {
    const auto range = ranges.upper_bound(launches);
    return range != ranges.end() && range->second <= launches;
  }
};

// All launches of one kernel name.
struct Family {
  std::string name;
  std::map<Shape, uint32_t> numbers;  // of its signatures
  std::map<Shape, Orders> orders;
  uint64_t varying_limit = 0;  // the block limit, if its grids vary
  bool in_graph = false;       // a function of this name has been instrumented for a graph node
  bool has_value = false;      // the GPU may still hold the value of a wanted launch

  Orders& orders_of(const Shape& shape) { return orders[varying_limit ? Shape{} : shape]; }

  bool any(bool (Orders::*test)() const) const {
    for (const auto& [shape, each] : orders) {
      if ((each.*test)()) return true;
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
      Runs runs(verb == "trace" ? number : 0);
      for (auto& [first, length] : runs) plan >> first >> length;
      Shape shape;
      for (uint32_t& extent : shape) plan >> extent;
      std::getline(plan >> std::ws, name);
      Orders& orders = family(name).orders[shape];
      if (verb == "trace") {
        orders.traced[occurrence] = runs.empty() ? 0 : cuts_.add(blocks_of(shape), runs);
      } else if (verb == "remember") {
        remembers_ = true;
        orders.remembered[number] = occurrence;
      } else if (verb == "win") {
        orders.winning[number] = occurrence;
      } else {
        family(name).varying_limit = number;
        cuts_.add_spare();
      }
    }
  }

  const Cuts& cuts() const { return cuts_; }
  bool remembers() const { return remembers_; }

  Family& family(const std::string& name) {
    return families_.try_emplace(name, Family{name}).first->second;
  }

  uint64_t launches() const { return launches_; }

  uint32_t number_of(Family& family, const Shape& s) {
    uint32_t& number = family.numbers[s];
    if (number == 0) {
      number = ++signatures_;
      append("signatures", row(s[0], s[1], s[2], s[3], s[4], s[5], family.name));
    }
    return number;
  }

  void count(uint32_t signature) {
    // A mapped file costs a launch no system call, and is complete however the process ends.
    if (launches_ % kWindowLaunches == 0) {
      if (window_) munmap(window_, kWindowBytes);
      window_ = static_cast<uint32_t*>(map_more("launches", kWindowBytes));
    }
    window_[launches_++ % kWindowLaunches] = signature;
  }

 private:
  static constexpr size_t kWindowLaunches = 1 << 16;
  static constexpr size_t kWindowBytes = kWindowLaunches * sizeof(uint32_t);

  std::unordered_map<std::string, Family> families_;
  Cuts cuts_;
  bool remembers_ = false;
  uint32_t signatures_ = 0;
  uint64_t launches_ = 0;
  uint32_t* window_ = nullptr;
};

}  // namespace warpmill
