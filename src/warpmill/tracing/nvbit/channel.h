// The host's end of the ring: a thread that sorts records into a folder for each launch.
//
// `launch-<n>` has the records of launch n in chunks. Its file `patterns` has, for each pattern,
// its number and 32 distances. `work` has a cut launch's counts of instructions.
//
// With WARPMILL_COUNT_ONLY set there are no chunks, and `counts` has pairs of words: a static
// instruction, and how many records there were of it.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>
#include <unordered_map>
#include <vector>

#include "chunks.h"
#include "cuts.h"
#include "driver.h"
#include "progress.h"
#include "record.h"

namespace warpmill {

// One for each context. It is never freed: the ring goes when its context does.
class Channel {
 public:
  explicit Channel(const Cuts& cuts) : sinks_(kMaxTag + 1) { allocate(cuts.words()); }

  uint64_t ring() const { return ring_; }
  Progress& progress() { return progress_; }

  void replace_cut(uint64_t page, const std::vector<uint64_t>& words) {
    const size_t bytes = words.size() * sizeof(uint64_t);
    check(cuMemcpyHtoDAsync_v2(address_of(page), words.data(), bytes, stream_), "cutting");
    check(cuStreamSynchronize(stream_), "cutting");
  }

  // Returns the tag under which records reach this launch's file.
  uint32_t open(uint64_t launch, uint64_t page) {
    if (open_tags_ == kMaxTag) fail("more than 65535 launches of one graph are to be traced");
    sinks_[++open_tags_].reset(new Sink{Chunks("launch-" + std::to_string(launch)), page});
    if (!reader_.joinable()) {
      finished_ = false;
      reader_ = std::thread([this] { drain(); });
    }
    return open_tags_;
  }

  // Completes the folders; but that of a refused launch goes to the next. The kernels must have
  // ended.
  void close_all(bool were_launched) {
    finished_ = true;
    reader_.join();
    const std::vector<int64_t> patterns = take_patterns();
    flush();
    for (; open_tags_ > 0; --open_tags_) {
      const std::unique_ptr<Sink> sink = std::move(sinks_[open_tags_]);
      for (const auto& [instruction, count] : sink->counts) {
        sink->words.insert(sink->words.end(), {instruction, count});
      }
      if (count_only_) sink->folder.put("counts", sink->words);
      if (sink->page) sink->folder.put("work", take_work(sink->page));
      if (were_launched) sink->folder.put("patterns", patterns);
    }
  }

  std::vector<int64_t> take_patterns() {
    std::vector<int64_t> rows;
    cuMemcpyDtoHAsync_v2(patterns_copy_, patterns_, sizeof(Patterns), stream_);
    cuMemsetD8Async(patterns_, 0, sizeof(Patterns), stream_);
    // These calls fail only after a kernel has crashed, and the tracer reports that.
    if (cuStreamSynchronize(stream_) != CUDA_SUCCESS) return rows;
    for (uint32_t number = 0; number < kPatterns; ++number) {
      const auto& lanes = patterns_copy_->lanes[number];
      if (std::all_of(lanes, lanes + 32, [](uint64_t held) { return held == 0; })) continue;
      rows.push_back(number);
      for (const uint64_t held : lanes) rows.push_back(static_cast<int64_t>(held) >> 1);
    }
    return rows;
  }

 private:
  struct Sink {
    Chunks folder;
    uint64_t page;
    std::vector<int64_t> words;
    std::unordered_map<int64_t, int64_t> counts;
  };

  static constexpr size_t kChunkWords = 1 << 21;
  static constexpr uint64_t kWordsPerLimit = kRingWords / 64;

  CUdeviceptr address_of(uint64_t page) const {
    return cuts_ + (page - 1) * kCutPageWords * sizeof(uint64_t);
  }

  std::vector<uint64_t> take_work(uint64_t page) {
    std::vector<uint64_t> cells(kCells);
    cuMemcpyDtoHAsync_v2(cells.data(), address_of(page), kCells * sizeof(uint64_t), stream_);
    cuStreamSynchronize(stream_);
    return cells;
  }

  void allocate(const std::vector<uint64_t>& cuts) {
    const OutsideCapture outside;
    const size_t bytes = (kRingWords + 1) * sizeof(uint64_t);
    void* host;
    CUdeviceptr mapped;
    check(cuMemHostAlloc(&host, bytes, CU_MEMHOSTALLOC_DEVICEMAP), "allocating the ring");
    check(cuMemHostGetDevicePointer_v2(&mapped, host, 0), "mapping the ring");
    memset(host, 0, bytes);
    words_ = static_cast<uint64_t*>(host);
    publish_limit();

    auto* words = reinterpret_cast<uint64_t*>(mapped);
    check(cuMemHostAlloc(reinterpret_cast<void**>(&patterns_copy_), sizeof(Patterns), 0),
          "allocating the patterns");
    check(cuMemAlloc_v2(&patterns_, sizeof(Patterns)), "allocating the patterns");
    const size_t cut_bytes = cuts.size() * sizeof(uint64_t);
    if (cut_bytes) check(cuMemAlloc_v2(&cuts_, cut_bytes), "allocating the counts of cut launches");
    const Ring ring{0,
                    kRingWords,
                    words + kRingWords,
                    words,
                    reinterpret_cast<Patterns*>(patterns_),
                    reinterpret_cast<unsigned long long*>(cuts_)};
    check(cuMemAlloc_v2(&ring_, sizeof ring), "allocating the ring's counters");
    check(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "creating a stream");
    check(cuMemcpyHtoDAsync_v2(ring_, &ring, sizeof ring, stream_), "setting up the ring");
    check(cuMemsetD8Async(patterns_, 0, sizeof(Patterns), stream_), "emptying the patterns");
    if (cut_bytes) check(cuMemcpyHtoDAsync_v2(cuts_, cuts.data(), cut_bytes, stream_), "cutting");
    check(cuStreamSynchronize(stream_), "setting up the ring");
  }

  void publish_limit() {
    published_ = taken_;
    __atomic_store_n(&words_[kRingWords], taken_ + kRingWords, __ATOMIC_RELEASE);
  }

  // False once the kernels have ended and nothing more has come.
  bool take(int64_t& value) {
    uint64_t* const slot = &words_[taken_ % kRingWords];
    uint64_t word = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    while (!(word & kArrived)) {
      const bool was_finished = finished_;
      publish_limit();
      // Reading right behind the GPU would take each cache line away from it many times.
      if (!was_finished) usleep(50);
      word = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
      if (was_finished && !(word & kArrived)) return false;
    }
    __atomic_store_n(slot, 0, __ATOMIC_RELAXED);
    ++taken_;
    value = static_cast<int64_t>(word << 1) >> 1;
    return true;
  }

  void drain() {
    for (int64_t word; take(word);) {
      Sink* const sink = sinks_[(word >> kTagShift) & kMaxTag].get();
      if (!sink) fail("a record came from a launch that is not being traced");
      std::vector<int64_t>& words = sink->words;
      const size_t start = words.size();
      words.push_back(word);
      for (int left = ((word >> kLengthShift) & kLengthMask) - 1; left > 0 && take(word); --left) {
        words.push_back(word);
      }
      progress_.note(&words[start], words.size() - start);
      if (taken_ - published_ >= kWordsPerLimit) publish_limit();
      if (count_only_) {
        if (words.size() >= 2) ++sink->counts[(words[1] >> 32) & kInstructionMask];
        words.clear();
      } else if (taken_ - flushed_ >= kChunkWords) {
        flush();
      }
    }
  }

  // All launches at once, which bounds the memory however many a graph has.
  void flush() {
    flushed_ = taken_;
    for (uint32_t tag = 1; tag <= open_tags_; ++tag) {
      Sink& sink = *sinks_[tag];
      sink.folder.add(sink.words);
      sink.words.clear();
      if (open_tags_ > 1) sink.words.shrink_to_fit();
    }
  }

  const bool count_only_ = getenv("WARPMILL_COUNT_ONLY");
  CUstream stream_ = nullptr;
  CUdeviceptr ring_ = 0;
  CUdeviceptr patterns_ = 0;
  CUdeviceptr cuts_ = 0;
  Patterns* patterns_copy_ = nullptr;
  uint64_t* words_ = nullptr;  // the ring, then its limit
  uint64_t taken_ = 0;
  uint64_t published_ = 0;
  uint64_t flushed_ = 0;
  Progress progress_;
  std::vector<std::unique_ptr<Sink>> sinks_;
  uint32_t open_tags_ = 0;
  std::atomic<bool> finished_{false};
  std::thread reader_;
};

}  // namespace warpmill
