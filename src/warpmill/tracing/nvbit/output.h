// The folder that one traced process writes to, and how it gives up.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

namespace warpmill {

// The kernel in hand is to blame, and the next run does without it.
[[noreturn]] inline void fail_on_kernel(const std::string& cause) {
  fprintf(stderr, "warpmill tracer: %s\n", cause.c_str());
  _exit(70);
}

// No kernel is to blame. Without the process's status, none is blamed.
[[noreturn]] inline void fail(const std::string& cause) {
  if (const char* root = getenv("WARPMILL_TRACE_FOLDER")) {
    unlink((std::string(root) + "/" + std::to_string(getpid()) + "/status").c_str());
  }
  fail_on_kernel(cause);
}

[[noreturn]] inline void fail_on_file(const std::string& path) {
  fail(path + ": " + strerror(errno));
}

// Made on first use, so that a process which launches nothing leaves nothing.
inline std::string output_path(const std::string& name) {
  static const std::string* folder = [] {
    const char* root = getenv("WARPMILL_TRACE_FOLDER");
    if (!root) fail("WARPMILL_TRACE_FOLDER is not set");
    auto* path = new std::string(std::string(root) + "/" + std::to_string(getpid()));
    if (mkdir(path->c_str(), 0777) != 0) fail_on_file(*path);
    return path;
  }();
  return *folder + "/" + name;
}

// Unbuffered: the application may fork, crash or be ended at any moment.
inline void append(const std::string& name, const void* data, size_t size) {
  const std::string path = output_path(name);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) fail_on_file(path);
  for (const char* next = static_cast<const char*>(data); size > 0;) {
    const ssize_t written = write(file, next, size);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail_on_file(path);
    next += written;
    size -= written;
  }
  if (close(file) != 0) fail_on_file(path);
}

inline void append(const std::string& name, const std::string& text) {
  append(name, text.data(), text.size());
}

// Adds zeros to a file, and maps them.
inline void* map_more(const std::string& name, size_t size) {
  append(name, std::string(size, '\0'));
  const std::string path = output_path(name);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const off_t start = lseek(file, 0, SEEK_END) - size;
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
  if (mapped == MAP_FAILED) fail_on_file(path);
  close(file);
  return mapped;
}

// The values, separated by tabs.
template <typename... Values>
std::string fields(const Values&... values) {
  std::string line;
  const auto add = [&line](const auto& field) {
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(field)>>) {
      line += std::to_string(field);
    } else {
      line += field;
    }
    line += '\t';
  };
  (add(values), ...);
  line.pop_back();
  return line;
}

template <typename... Values>
std::string row(const Values&... values) {
  return fields(values...) + '\n';
}

}  // namespace warpmill
