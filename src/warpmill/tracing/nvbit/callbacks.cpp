// NVBit's callbacks: turns the driver's many ways to launch a kernel into calls of the Tracer.
#include <mutex>

#include "copies.h"
#include "nvbit.h"
#include "tracer.h"

using namespace warpmill;

namespace {

// Held from a launch call's entry to its exit, so that no other thread's launch runs under this
// one's code and value.
std::recursive_mutex launching;
// The tracer's own driver calls come back as events.
thread_local bool in_tracer = false;
thread_local bool capturing = false;

// Never destroyed: contexts end after static objects do.
Tracer& tracer() {
  static Tracer* const instance = new Tracer;
  return *instance;
}

struct TracerScope {
  TracerScope() { in_tracer = true; }
  ~TracerScope() { in_tracer = false; }
};

// In the driver's _ptsz calls, the null stream is the thread's own.
CUstream resolve(CUstream stream, bool per_thread) {
  return per_thread && !stream ? CU_STREAM_PER_THREAD : stream;
}

bool is_capturing(CUstream stream) {
  // The legacy stream cannot be captured, and most launches go there: spare them the call.
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream && stream != CU_STREAM_LEGACY) cuStreamIsCapturing(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

struct Event {
  CUcontext context;
  bool is_exit;
  CUresult status;
};

void on_launch(const Event& event, const Launch& launch, CUstream stream) {
  if (event.is_exit) {
    if (!capturing) tracer().after_launch(event.context, stream, event.status);
    launching.unlock();
    return;
  }
  launching.lock();
  capturing = is_capturing(stream);
  if (capturing) {
    tracer().before_graph_node(event.context, launch.function, launch.attributes);
  } else {
    tracer().before_launch(event.context, launch);
  }
}

template <typename Dimensions>
Launch describe(CUfunction function, const Dimensions& d) {
  const Shape shape{d.gridDimX, d.gridDimY, d.gridDimZ, d.blockDimX, d.blockDimY, d.blockDimZ};
  return {function, shape, d.sharedMemBytes, {}};
}

template <typename Params>
void on_plain_launch(const Event& event, void* params, bool per_thread, bool cooperative) {
  const auto& call = *static_cast<Params*>(params);
  Launch launch = describe(call.f, call);
  launch.attributes.cooperative = cooperative;
  on_launch(event, launch, resolve(call.hStream, per_thread));
}

void on_extended_launch(const Event& event, void* params, bool per_thread) {
  const auto& call = *static_cast<cuLaunchKernelEx_params*>(params);
  Launch launch = describe(call.f, *call.config);
  for (unsigned i = 0; i < call.config->numAttrs; ++i) {
    const CUlaunchAttribute& attribute = call.config->attrs[i];
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      launch.attributes.cooperative = attribute.value.cooperative;
    } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      const auto& size = attribute.value.clusterDim;
      if (size.x > 0) launch.attributes.cluster = {size.x, size.y, size.z};
    }
  }
  on_launch(event, launch, resolve(call.config->hStream, per_thread));
}

void on_graph_launch(const Event& event, void* params, bool per_thread) {
  const CUstream stream = resolve(static_cast<cuGraphLaunch_params*>(params)->hStream, per_thread);
  if (event.is_exit) {
    tracer().finish_traces(event.context, stream, event.status);
    launching.unlock();
    return;
  }
  launching.lock();
  if (!is_capturing(stream)) tracer().before_graph_launch(event.context);
}

void on_kernel_node(const Event& event, CUfunction function) {
  const std::lock_guard lock(launching);
  if (!event.is_exit) tracer().before_graph_node(event.context, function, {});
}

// As CUDA 11 describes a node.
void on_node(const Event& event, const CUDA_KERNEL_NODE_PARAMS_v1& node) {
  on_kernel_node(event, node.func);
}

template <typename KernelNode>
void on_node(const Event& event, const KernelNode& node) {
  on_kernel_node(event, node.func ? node.func : CUfunction(node.kern));
}

void on_node(const Event& event, const CUgraphNodeParams& node) {
  if (node.type == CU_GRAPH_NODE_TYPE_KERNEL) on_node(event, node.kernel);
}

template <typename Params>
void on_node_call(const Event& event, void* params) {
  if (const auto* node = static_cast<Params*>(params)->nodeParams) on_node(event, *node);
}

void on_timing(const Event& event, void* params) {
  if (!event.is_exit || event.status != CUDA_SUCCESS) return;
  const std::lock_guard lock(launching);
  tracer().after_timing(*static_cast<cuEventElapsedTime_params*>(params)->pMilliseconds);
}

void on_capture(const Event& event) {
  const std::lock_guard lock(launching);
  if (!event.is_exit) tracer().restore_code(event.context);
}

void on_other_call(const Event& event, nvbit_api_cuda_t call, const void* params) {
  if (!event.is_exit || event.status != CUDA_SUCCESS) return;
  const Copy copy = describe_copy(call, params);
  if ((!copy.from.address && !copy.to.address) || is_capturing(copy.stream)) return;
  const std::lock_guard lock(launching);
  tracer().note_copy(event.context, copy.from, false);
  tracer().note_copy(event.context, copy.to, true);
}

void on_unload(const void* library_or_module) {
  const std::lock_guard lock(launching);
  tracer().forget_code(library_or_module);
}

}  // namespace

void nvbit_at_cuda_event(CUcontext context, int is_exit, nvbit_api_cuda_t call, const char*,
                         void* params, CUresult* status) {
  if (in_tracer) return;
  const TracerScope scope;
  const Event event{context, bool(is_exit), is_exit && status ? *status : CUDA_SUCCESS};
  switch (call) {
    case API_CUDA_cuLaunchKernel:
    case API_CUDA_cuLaunchKernel_ptsz:
      return on_plain_launch<cuLaunchKernel_params>(event, params,
                                                    call == API_CUDA_cuLaunchKernel_ptsz, false);
    case API_CUDA_cuLaunchCooperativeKernel:
    case API_CUDA_cuLaunchCooperativeKernel_ptsz:
      return on_plain_launch<cuLaunchCooperativeKernel_params>(
          event, params, call == API_CUDA_cuLaunchCooperativeKernel_ptsz, true);
    case API_CUDA_cuLaunchKernelEx:
    case API_CUDA_cuLaunchKernelEx_ptsz:
      return on_extended_launch(event, params, call == API_CUDA_cuLaunchKernelEx_ptsz);
    case API_CUDA_cuGraphLaunch:
    case API_CUDA_cuGraphLaunch_ptsz:
      return on_graph_launch(event, params, call == API_CUDA_cuGraphLaunch_ptsz);
#define NODE_CALL(name) \
  case API_CUDA_##name: \
    return on_node_call<name##_params>(event, params)
      NODE_CALL(cuGraphAddKernelNode);
      NODE_CALL(cuGraphAddKernelNode_v2);
      NODE_CALL(cuGraphKernelNodeSetParams);
      NODE_CALL(cuGraphKernelNodeSetParams_v2);
      NODE_CALL(cuGraphExecKernelNodeSetParams);
      NODE_CALL(cuGraphExecKernelNodeSetParams_v2);
      NODE_CALL(cuGraphAddNode);
      NODE_CALL(cuGraphAddNode_v2);
      NODE_CALL(cuGraphNodeSetParams);
      NODE_CALL(cuGraphExecNodeSetParams);
    case API_CUDA_cuEventElapsedTime:
    case API_CUDA_cuEventElapsedTime_v2:
      return on_timing(event, params);
    case API_CUDA_cuStreamBeginCapture_v2:
    case API_CUDA_cuStreamBeginCapture_v2_ptsz:
    case API_CUDA_cuStreamBeginCaptureToGraph:
    case API_CUDA_cuStreamBeginCaptureToGraph_ptsz:
      return on_capture(event);
    case API_CUDA_cuModuleUnload:
      return on_unload(static_cast<cuModuleUnload_params*>(params)->hmod);
    case API_CUDA_cuLibraryUnload:
      return on_unload(static_cast<cuLibraryUnload_params*>(params)->library);
    default:
      return on_other_call(event, call, params);
  }
}

void nvbit_at_graph_node_launch(CUcontext context, CUfunction function, CUstream stream,
                                uint64_t handle) {
  const std::lock_guard lock(launching);
  const TracerScope scope;
  tracer().at_node_launch(context, function, stream, handle);
}

void nvbit_at_ctx_term(CUcontext context) {
  const std::lock_guard lock(launching);
  tracer().forget_context(context);
}
