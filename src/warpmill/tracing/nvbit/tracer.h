// Follows a process's launches: traces those that the plan wants, and remembers what memory the
// ones before them touch.
//
// For the process's nth launch, `events` gets these lines:
//
//   started   n, signature, occurrence
//   failed    n, signature, occurrence, cause
//   finished  n, signature, occurrence, registers, shared bytes, SM version, shared base,
//             local base, cluster x, y, z, cooperative, the number of its context's file of
//             touches, its serial there, its code listings
#pragma once

#include <map>
#include <set>
#include <unordered_map>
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
    current_ = &census_.signature(family, launch.shape);
    if (current_->traces_next() || current_->remembers_next()) {
      if (current_->traces_next()) {
        cuCtxSynchronize();
        kernels.touches().save();
      }
      const Kernel& kernel = kernels.instrumented(launch.function, family.is_traced, instructions_);
      const uint64_t value = begin(kernels, launch, kernel);
      if (kernel.in_graph) return kernels.switch_on(launch.function, value);
      return kernels.switch_on_for_now(launch.function, value);
    }
    kernels.switch_off();
    kernels.touches().note_unseen();
    if (family.in_graph && kernel_in_graph(context, Kernels::function_of(launch.function))) {
      kernels.switch_on(launch.function, 0);
    }
  }

  void after_launch(CUcontext context, CUstream stream, CUresult status) {
    // A launch that the driver refused has no row in the profile either.
    if (status == CUDA_SUCCESS) census_.count(*current_);
    finish_traces(context, stream, status);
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
    if (!family.is_still_wanted()) return;
    Kernel& kernel = kernels.instrumented(function, family.is_traced, instructions_);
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
    while (!awaited.empty() && !(*awaited.begin())->is_still_wanted()) {
      awaited.erase(awaited.begin());
    }
    if (awaited.empty()) return;
    cuCtxSynchronize();
    kernels_of(context).channel().take_patterns();
  }

  void at_node_launch(CUcontext context, CUfunction function, CUstream stream, uint64_t handle) {
    Kernels& kernels = kernels_of(context);
    Family& family = family_of(context, function);
    func_config_t c{};
    nvbit_get_func_config(context, function, &c);
    const Shape shape{c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ};
    current_ = &census_.signature(family, shape);
    if (const Kernel* kernel = family.in_graph ? kernel_in_graph(context, function) : nullptr) {
      const Launch launch{function, shape, c.shmem_dynamic_nbytes, kernel->graph_attributes};
      nvbit_set_at_launch(context, function, begin(kernels, launch, *kernel), stream, handle);
    } else if (current_->traces_next()) {
      append("events", row("failed", identify(), "a graph node that the tracer did not see made"));
    } else {
      kernels.touches().note_unseen();
    }
    census_.count(*current_);
  }

  void finish_traces(CUcontext context, CUstream stream, CUresult launched) {
    if (open_traces_.empty()) return;
    const CUresult ended = cuStreamSynchronize(stream);
    const CUresult status = launched == CUDA_SUCCESS ? ended : launched;
    kernels_of(context).channel().close_all();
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

  std::string identify() const {
    return fields(census_.launches(), current_->number, current_->launches);
  }

  // Returns the launch's value.
  uint64_t begin(Kernels& kernels, const Launch& launch, const Kernel& kernel) {
    Touches& touches = kernels.touches();
    if (!current_->traces_next() && !current_->remembers_next()) {
      touches.note_unseen();
      return 0;
    }
    const uint64_t serial = touches.next_serial();
    uint64_t traced = 0;
    if (current_->traces_next()) traced = begin_trace(kernels, launch, kernel, serial);
    if (current_->remembers_next()) return traced | serial;
    touches.note_unseen();
    return traced;
  }

  uint64_t begin_trace(Kernels& kernels, const Launch& launch, const Kernel& kernel,
                       uint64_t serial) {
    const Attributes& attributes = launch.attributes;
    // The blocks of a cooperative launch wait for each other, so part of one means nothing.
    const uint64_t page = attributes.cooperative ? 0 : current_->traced[current_->launches];
    const Cluster& required = kernel.required_cluster;
    const Cluster& cluster = required[0] > 0 ? required : attributes.cluster;
    const func_config_t& config = kernel.config;
    append("events", row("started", identify()));
    open_traces_.emplace_back(
        identify(),
        fields(config.num_registers, config.shmem_static_nbytes + launch.dynamic_shared_bytes,
               kernel.machine, cluster[0], cluster[1], cluster[2], int(attributes.cooperative),
               kernels.touches().number(), serial, kernel.listings));
    const uint64_t tag = kernels.channel().open(census_.launches(), page);
    return tag << kLaunchTagShift | page << kLaunchPageShift;
  }

  Census census_;
  std::unordered_map<CUfunction, Family*> families_;
  std::set<const Family*> awaited_in_graphs_;
  std::map<CUcontext, Kernels> contexts_;
  uint32_t instructions_ = 0;
  Signature* current_ = nullptr;
  std::vector<std::pair<std::string, std::string>> open_traces_;  // identity and header
};

}  // namespace warpmill
