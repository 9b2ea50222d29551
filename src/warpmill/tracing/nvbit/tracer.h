// Follows a process's launches: traces those that the plan wants, and remembers what memory the
// ones before them touch.
//
// For the process's nth launch, `events` gets these lines:
//
//   started   n, signature
//   failed    n, signature, cause
//   forgotten n, signature, cause: it failed, and was only to be remembered
//   finished  n, signature, registers, shared bytes, SM version, shared base, local base,
//             cluster x, y, z, cooperative, whether it was cut, the number of its context's
//             folder of touches, its serial there, its code listings
#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "census.h"
#include "kernels.h"

namespace warpmill {

struct Launch {
  CUfunction function;
  Shape shape;
  uint32_t dynamic_shared_bytes;
  Attributes attributes;
};

class Tracer {
 public:
  void before_launch(CUcontext context, const Launch& launch) {
    Kernels& kernels = kernels_of(context);
    Family& family = family_of(context, launch.function);
    look_up(family, launch.shape);
    if (orders_->wants_next()) {
      status().signature = signature_;
      const bool traces = orders_->traces_next();
      wait_for_kernels();
      if (traces) kernels.touches().save();
      const Kernel& kernel = kernels.instrumented(launch.function, traces, instructions_);
      const uint64_t value = begin(kernels, launch, kernel, family.varying_limit);
      if (kernel.in_graph) {
        kernels.switch_on(launch.function, value);
      } else {
        kernels.switch_on_for_now(launch.function, value);
      }
      return await_value(family, true);
    }
    kernels.switch_off();
    kernels.touches().note_unseen();
    if (family.in_graph && kernel_in_graph(context, Kernels::function_of(launch.function))) {
      kernels.switch_on(launch.function, 0);
      if (family.has_value) await_value(family, false);
    }
  }

  void after_launch(CUcontext context, CUstream stream, CUresult status) {
    // A kernel that fails when it is remembered must not pass for one of those after it.
    if (orders_->remembers_next() && !orders_->traces_next()) {
      const CUresult ended = status == CUDA_SUCCESS ? wait_for_kernels() : status;
      if (ended != CUDA_SUCCESS) append("events", row("forgotten", identify(), error_name(ended)));
    }
    // A launch that the driver refused has no row in the profile either.
    if (status == CUDA_SUCCESS) count();
    finish_traces(context, stream, status);
  }

  // An autotuner picks what it picked in the profile, however much tracing slows its trials.
  void after_timing(float& milliseconds) {
    if (std::exchange(wins_, false)) milliseconds = kWinningMilliseconds;
  }

  void note_copy(CUcontext context, const Rows& rows, bool written) {
    kernels_of(context).touches().note_copy(rows, written);
  }

  // Before anything that takes a kernel's code as it is.
  void restore_code(CUcontext context) { kernels_of(context).switch_off(); }

  // A node's code is fixed when it is made, so from here on the kernel always runs instrumented,
  // and each launch's value says whether it records.
  void before_graph_node(CUcontext context, CUfunction function, const Attributes& attributes) {
    Kernels& kernels = kernels_of(context);
    kernels.switch_off();
    Family& family = family_of(context, function);
    if (!family.any(&Orders::wants_more)) return;
    status().signature = census_.number_of(family, {});
    const bool records = family.any(&Orders::traces_more);
    Kernel& kernel = kernels.instrumented(function, records, instructions_);
    kernels.switch_on(function, 0);
    family.in_graph = kernel.in_graph = true;
    awaited_in_graphs_.insert(&family);
    kernel.graph_attributes = attributes;
  }

  // If a graph is replayed with no other GPU work in between, its nodes run with their previous
  // values, even after a synchronisation. Emptying the patterns is such work.
  void before_graph_launch(CUcontext context) {
    restore_code(context);
    auto& awaited = awaited_in_graphs_;
    while (!awaited.empty() && !(*awaited.begin())->any(&Orders::wants_more)) {
      awaited.erase(awaited.begin());
    }
    if (awaited.empty()) return;
    status().signature = census_.number_of(**awaited.begin(), {});
    wait_for_kernels();
    kernels_of(context).channel().take_patterns();
  }

  void at_node_launch(CUcontext context, CUfunction function, CUstream stream, uint64_t handle) {
    Kernels& kernels = kernels_of(context);
    Family& family = family_of(context, function);
    func_config_t c{};
    nvbit_get_func_config(context, function, &c);
    const Shape shape{c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ};
    look_up(family, shape);
    if (const Kernel* kernel = family.in_graph ? kernel_in_graph(context, function) : nullptr) {
      const Launch launch{function, shape, c.shmem_dynamic_nbytes, kernel->graph_attributes};
      // Cutting a grid that varies would call the driver, which is busy with the graph.
      nvbit_set_at_launch(context, function, begin(kernels, launch, *kernel, 0), stream, handle);
      family.has_value |= orders_->wants_next();
    } else if (orders_->traces_next()) {
      append("events", row("failed", identify(), "a graph node that the tracer did not see made"));
    } else {
      kernels.touches().note_unseen();
    }
    count();
  }

  void finish_traces(CUcontext context, CUstream stream, CUresult launched) {
    if (open_traces_.empty()) return;
    const During waiting(kWaiting);
    const CUresult ended = cuStreamSynchronize(stream);
    const CUresult status = launched == CUDA_SUCCESS ? ended : launched;
    kernels_of(context).channel().close_all(launched == CUDA_SUCCESS);
    kernels_of(context).touches().save();
    for (const auto& [identity, header] : open_traces_) {
      append("events", status == CUDA_SUCCESS ? row("finished", identity, header)
                                              : row("failed", identity, error_name(status)));
    }
    open_traces_.clear();
  }

  // The driver reuses the handles of what it has unloaded.
  void forget_code(const void* library_or_module) {
    families_.clear();
    for (auto& [context, kernels] : contexts_) kernels.forget(library_or_module);
  }

  void forget_context(CUcontext context) {
    families_.clear();
    contexts_.erase(context);
  }

 private:
  Kernels& kernels_of(CUcontext context) {
    return contexts_.try_emplace(context, context, census_).first->second;
  }

  Family& family_of(CUcontext context, CUfunction function) {
    Family*& family = families_[function];
    if (!family) family = &census_.family(nvbit_get_func_name(context, function, true));
    return *family;
  }

  const Kernel* kernel_in_graph(CUcontext context, CUfunction function) {
    const Kernel* kernel = kernels_of(context).find(function);
    return kernel && kernel->in_graph ? kernel : nullptr;
  }

  // A launch on a non-blocking stream can overtake the code and value that NVBit has just sent,
  // and then runs with those of the kernel's previous launch.
  void await_value(Family& family, bool has_value) {
    family.has_value = has_value;
    wait_for_kernels();
  }

  void look_up(Family& family, const Shape& shape) {
    signature_ = census_.number_of(family, shape);
    orders_ = &family.orders_of(shape);
  }

  void count() {
    wins_ = orders_->has_next(orders_->winning);
    ++orders_->launches;
    census_.count(signature_);
  }

  std::string identify() const { return fields(census_.launches(), signature_); }

  // Returns the launch's value. A grid that varies is cut to `limit` blocks.
  uint64_t begin(Kernels& kernels, const Launch& launch, const Kernel& kernel, uint64_t limit) {
    Touches& touches = kernels.touches();
    if (!orders_->wants_next()) {
      touches.note_unseen();
      return 0;
    }
    const uint64_t serial = touches.next_serial();
    uint64_t traced = 0;
    if (orders_->traces_next()) {
      // The blocks of a cooperative launch wait for each other, so part of one means nothing.
      const uint64_t page = launch.attributes.cooperative ? 0 : page_of(kernels, launch, limit);
      traced = begin_trace(kernels, launch, kernel, serial, page);
    }
    if (orders_->remembers_next()) return traced | serial;
    touches.note_unseen();
    return traced;
  }

  uint64_t page_of(Kernels& kernels, const Launch& launch, uint64_t limit) {
    const uint64_t blocks = blocks_of(launch.shape), spare = census_.cuts().spare();
    if (limit == 0 || blocks <= limit) return orders_->traced[orders_->launches];
    if (blocks > Cuts::kMostSpareBlocks) fail("a grid that varies has too many blocks to be cut");
    kernels.channel().replace_cut(spare, Cuts::words_of(blocks, Cuts::spread(blocks, limit)));
    return spare;
  }

  uint64_t begin_trace(Kernels& kernels, const Launch& launch, const Kernel& kernel,
                       uint64_t serial, uint64_t page) {
    status().signature = signature_;
    const Attributes& attributes = launch.attributes;
    const Cluster& required = kernel.required_cluster;
    const Cluster& cluster = required[0] > 0 ? required : attributes.cluster;
    const func_config_t& config = kernel.config;
    append("events", row("started", identify()));
    open_traces_.emplace_back(
        identify(),
        fields(config.num_registers, config.shmem_static_nbytes + launch.dynamic_shared_bytes,
               kernel.machine, cluster[0], cluster[1], cluster[2], int(attributes.cooperative),
               int(page != 0), kernels.touches().number(), serial, kernel.listings));
    const uint64_t tag = kernels.channel().open(census_.launches(), page);
    return tag << kLaunchTagShift | page << kLaunchPageShift;
  }

  // Less than any real timing.
  static constexpr float kWinningMilliseconds = 1e-5f;

  Census census_;
  std::unordered_map<CUfunction, Family*> families_;
  std::set<Family*> awaited_in_graphs_;
  std::map<CUcontext, Kernels> contexts_;
  uint32_t instructions_ = 0;
  // Of the launch in hand.
  uint32_t signature_ = 0;
  Orders* orders_ = nullptr;
  bool wins_ = false;
  std::vector<std::pair<std::string, std::string>> open_traces_;  // identity and header
};

}  // namespace warpmill
