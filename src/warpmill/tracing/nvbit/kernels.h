// The kernels of one context that have been instrumented.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>

#include "census.h"
#include "channel.h"
#include "instrument.h"
#include "touches.h"

// Drivers before CUDA 12.5 lack it.
#pragma weak cuKernelGetLibrary

namespace warpmill {

using Cluster = std::array<uint32_t, 3>;

struct Attributes {
  Cluster cluster{1, 1, 1};
  bool cooperative = false;
};

// Everything is asked once, before instrumentation adds registers, and because the driver must not
// be called while it launches a graph.
struct Kernel {
  func_config_t config{};
  Cluster required_cluster{};  // from __cluster_dims__, or zeros
  std::string machine;         // SM version, shared base, local base
  std::string listings;        // its own first, once it has been made to record
  const void* owner = nullptr;  // its library or module
  enum Form { kOriginal, kTouchesOnly, kRecording } form = kOriginal;
  bool in_graph = false;
  Attributes graph_attributes;
};

class Kernels {
 public:
  Kernels(CUcontext context, const Census& census) : context_(context), census_(census) {}

  Channel& channel() {
    if (!channel_) channel_ = new Channel(census_.cuts());
    return *channel_;
  }

  Touches& touches() { return touches_; }

  // In this order: NVBit hands the value to the driver when it enables the code.
  void switch_on(CUfunction handle, uint64_t value) {
    const During generating(kInstrumenting);
    nvbit_set_at_launch(context_, handle, value);
    nvbit_enable_instrumented(context_, handle, true);
  }

  // The same, until `switch_off`. It would also reach launches that are still queued.
  void switch_on_for_now(CUfunction handle, uint64_t value) {
    switched_on_.insert(handle);
    switch_on(handle, value);
  }

  // All at once, because kernels share the functions that they call.
  void switch_off() {
    if (!switched_on_.empty() && wait_for_kernels() == CUDA_SUCCESS) {
      for (CUfunction handle : switched_on_) nvbit_enable_instrumented(context_, handle, false);
    }
    switched_on_.clear();
  }

  Kernel* find(CUfunction handle) {
    const auto found = kernels_.find(key_of(handle));
    return found == kernels_.end() ? nullptr : found->second.get();
  }

  // NVBit keeps one instrumented form of a kernel, so the other is made anew when it is wanted.
  // `instructions` counts those numbered so far, in all contexts.
  Kernel& instrumented(CUfunction handle, bool records, uint32_t& instructions) {
    std::shared_ptr<Kernel>& kernel = kernels_[key_of(handle)];
    const Kernel::Form form = records ? Kernel::kRecording : Kernel::kTouchesOnly;
    if (kernel && (kernel->form == form || kernel->in_graph)) return *kernel;
    const During instrumenting(kInstrumenting);
    const CUfunction function = function_of(handle);
    std::shared_ptr<Kernel>& known = kernels_[key_of(function)];
    if (!known) known = std::make_shared<Kernel>(inspect(handle, function));
    kernel = known;
    if (kernel->form == form || kernel->in_graph) return *kernel;
    if (kernel->form) nvbit_enable_instrumented(context_, handle, false, false);
    kernel->form = form;
    kernel->listings.clear();
    const uint64_t log = census_.remembers() ? touches_.log() : 0;
    for (CUfunction each : with_callees(handle)) {
      if (each == handle && !records) {
        instrument_touches(context_, each, log);
        continue;
      }
      const auto [listed, is_new] = listings_.emplace(key_of(each == handle ? function : each),
                                                      Listing{instructions, kernel->owner});
      // Asking NVBit again for a function's instructions discards its instrumentation. One that
      // is called keeps its first, since a traced kernel may call it too.
      if (is_new || each == handle) {
        const uint32_t count = instrument(context_, each, listed->second.first, channel(), log);
        if (is_new) instructions += count;
      }
      kernel->listings += std::to_string(listed->second.first) + " ";
    }
    return *kernel;
  }

  // The driver reuses the handles of what it has unloaded.
  void forget(const void* owner) {
    for (auto at = kernels_.begin(); at != kernels_.end();) {
      if (at->second->owner == owner) switched_on_.erase(at->first.first);
      at = at->second->owner == owner ? kernels_.erase(at) : std::next(at);
    }
    for (auto at = listings_.begin(); at != listings_.end();) {
      at = at->second.owner == owner ? listings_.erase(at) : std::next(at);
    }
  }

  // Since CUDA 12 a launch may name a CUkernel where the call says CUfunction.
  static CUfunction function_of(CUfunction handle) {
    int registers;
    CUfunction function = handle;
    if (cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, handle) != CUDA_SUCCESS) {
      check(cuKernelGetFunction(&function, CUkernel(handle)), "looking up a kernel");
    }
    return function;
  }

 private:
  using Key = std::pair<CUfunction, std::string>;

  struct Listing {
    uint32_t first;  // the number of the function's first instruction
    const void* owner;
  };

  Key key_of(CUfunction handle) const {
    return {handle, nvbit_get_func_name(context_, handle, true)};
  }

  std::vector<CUfunction> with_callees(CUfunction function) const {
    std::vector<CUfunction> functions = nvbit_get_related_functions(context_, function);
    // For an indirect branch NVBit lists all of the module, which may have a hundred kernels.
    const auto is_kernel = [this](CUfunction each) { return nvbit_is_func_kernel(context_, each); };
    functions.erase(std::remove_if(functions.begin(), functions.end(), is_kernel), functions.end());
    std::sort(functions.begin(), functions.end(),
              [this](CUfunction a, CUfunction b) { return key_of(a).second < key_of(b).second; });
    functions.insert(functions.begin(), function);
    return functions;
  }

  Kernel inspect(CUfunction handle, CUfunction function) const {
    Kernel kernel;
    nvbit_get_func_config(context_, handle, &kernel.config);
    for (int axis = 0; axis < 3; ++axis) {
      const auto attribute = CUfunction_attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + axis);
      int required = 0;
      cuFuncGetAttribute(&required, attribute, function);
      kernel.required_cluster[axis] = required;
    }
    kernel.machine = fields(nvbit_get_sm_family(context_), nvbit_get_shmem_base_addr(context_),
                            nvbit_get_local_mem_base_addr(context_));
    CUlibrary library = nullptr;
    CUmodule module = nullptr;
    if (handle != function && cuKernelGetLibrary) cuKernelGetLibrary(&library, CUkernel(handle));
    cuFuncGetModule(&module, function);
    kernel.owner = library ? static_cast<void*>(library) : module;
    return kernel;
  }

  const CUcontext context_;
  const Census& census_;
  Channel* channel_ = nullptr;
  Touches touches_;
  std::set<CUfunction> switched_on_;
  std::map<Key, std::shared_ptr<Kernel>> kernels_;  // under both of a kernel's handles
  std::map<Key, Listing> listings_;
};

}  // namespace warpmill
