// Hands large output to packing.py, which compresses it while the program runs.
#pragma once

#include <deque>
#include <vector>

#include "output.h"
#include "status.h"

namespace warpmill {

// A folder of the files 0.raw, 1.raw and so on.
class Chunks {
 public:
  explicit Chunks(std::string name) : name_(std::move(name)) {
    const std::string path = output_path(name_);
    if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) fail_on_file(path);
  }

  template <typename T>
  void add(const std::vector<T>& items) {
    if (items.empty()) return;
    static auto& written = *new std::deque<std::string>;
    if (written.size() == kMostUnpacked) {
      for (; access(written.front().c_str(), F_OK) == 0; ++status().steps) usleep(1000);
      written.pop_front();
    }
    written.push_back(put(std::to_string(count_++) + ".raw", items));
  }

  // The file appears whole. Returns its path.
  template <typename T>
  std::string put(const std::string& file, const std::vector<T>& items) const {
    append(name_ + "/draft", items.data(), items.size() * sizeof(T));
    const std::string path = output_path(name_ + "/" + file);
    if (rename(output_path(name_ + "/draft").c_str(), path.c_str()) != 0) fail_on_file(path);
    return path;
  }

 private:
  // The program pauses when packing falls this far behind, so that the disk does not fill.
  static constexpr size_t kMostUnpacked = 16;

  const std::string name_;
  uint32_t count_ = 0;
};

}  // namespace warpmill
