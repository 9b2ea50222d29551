// The host's end of a context's log of touches, to which it adds copies and memsets.
//
// The chunks in `touches-<number>` follow each other in time, but are not sorted within. Launches
// that are traced or remembered have odd serials, and what the host notes between them even ones.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <vector>

#include "chunks.h"
#include "driver.h"
#include "record.h"

namespace warpmill {

struct Rows {
  uint64_t address = 0;  // 0 if they are not in the GPU's memory
  uint64_t bytes = 0;
  uint64_t pitch = 0;
  uint64_t count = 1;
};

class Touches {
 public:
  uint32_t number() const { return number_; }

  // It is never freed: it goes when its context does.
  uint64_t log() {
    if (!log_) {
      const OutsideCapture outside;
      check(cuMemAlloc_v2(&log_, sizeof(TouchLog)), "allocating the log of touches");
      check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "creating a stream");
      check(cuMemsetD8Async(log_, 0, sizeof(TouchLog), stream_), "emptying the log of touches");
      check(cuStreamSynchronize(stream_), "emptying the log of touches");
    }
    return log_;
  }

  uint64_t next_serial() {
    if (serial_ + 2 > kSerialMask) fail("too many launches are to be remembered");
    serial_ += 2;
    return serial_ - 1;
  }

  void note_unseen() {
    const bool is_noted = !noted_.empty() && noted_.back().key == kUnseen &&
                          noted_.back().stamp >> kSerialShift == serial_;
    if (!is_noted) note({kUnseen, 0, {}});
  }

  void note_copy(const Rows& rows, bool written) {
    if (!rows.address) return;
    Touch touch{kRows | (written ? kWritten : 0), 0, {}};
    memcpy(touch.words, &rows, sizeof rows);
    note(touch);
  }

  // Writes what has come since the last call. The kernels must have ended.
  void save() {
    std::vector<Touch> touches = take_log();
    touches.insert(touches.end(), noted_.begin(), noted_.end());
    noted_.clear();
    if (!chunks_) chunks_.emplace("touches-" + std::to_string(number_));
    chunks_->add(touches);
  }

 private:
  void note(Touch touch) {
    touch.stamp = serial_ << kSerialShift | ++notes_;
    noted_.push_back(touch);
    if (noted_.size() > kTouches) {
      noted_.pop_front();
      noted_.front().key = kUnseen;
    }
  }

  std::vector<Touch> take_log() {
    uint64_t count = taken_;
    if (log_) cuMemcpyDtoHAsync_v2(&count, log_, sizeof count, stream_);
    // These calls fail only after a kernel has crashed, and the tracer reports that.
    if (!log_ || cuStreamSynchronize(stream_) != CUDA_SUCCESS) return {};
    const uint64_t kept = std::min<uint64_t>(count - taken_, kTouches);
    std::vector<Touch> touches(kept);
    for (uint64_t done = 0; done < kept;) {
      const uint64_t place = (count - kept + done) % kTouches;
      const uint64_t length = std::min(kept - done, kTouches - place);
      const CUdeviceptr first = log_ + offsetof(TouchLog, touches) + place * sizeof(Touch);
      cuMemcpyDtoHAsync_v2(&touches[done], first, length * sizeof(Touch), stream_);
      done += length;
    }
    cuStreamSynchronize(stream_);
    if (kept < count - taken_) {
      touches.push_back({kUnseen, touches[0].stamp >> kSerialShift << kSerialShift, {}});
    }
    taken_ = count;
    return touches;
  }

  static inline uint32_t made_ = 0;
  const uint32_t number_ = made_++;
  std::optional<Chunks> chunks_;
  CUdeviceptr log_ = 0;
  CUstream stream_ = nullptr;
  uint64_t taken_ = 0;
  uint64_t serial_ = 0;
  uint64_t notes_ = 0;
  std::deque<Touch> noted_;
};

}  // namespace warpmill
