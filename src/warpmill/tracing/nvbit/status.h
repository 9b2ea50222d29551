// What the tracer is doing, in a mapped file that outlives a crash. From it, watchdog.py tells
// which kernel ended or stalled the program.
#pragma once

#include "output.h"

namespace warpmill {

enum Phase : uint64_t { kInProgram, kInstrumenting, kWaiting };

struct Status {
  uint64_t phase;
  uint64_t signature;  // the number of the latest one that the plan wanted
  // These only grow.
  uint64_t steps;    // while anything happens
  uint64_t novel;    // while records differ from the earlier ones
  uint64_t polling;  // while a warp reads what others may write
};

inline volatile Status& status() {
  static auto* const mapped = static_cast<Status*>(map_more("status", sizeof(Status)));
  return *mapped;
}

class During {
 public:
  explicit During(Phase phase) : before_(status().phase) {
    status().phase = phase;
    ++status().steps;
  }

  ~During() { status().phase = before_; }

 private:
  const uint64_t before_;
};

}  // namespace warpmill
