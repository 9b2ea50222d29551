// Every way to launch a kernel, and every way to go wrong, chosen by the first argument.
// `walk(n)` executes n loads in each warp, so a trace shows which launch it came from.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cuda/barrier>
#include <map>
#include <string>
#include <thread>

extern "C" __global__ void walk(const float* in, float* out, int loads) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < loads; ++i) sum += in[i * 64 + threadIdx.x];
  out[threadIdx.x] = sum;
}

extern "C" __global__ void other(float* out) { out[threadIdx.x] = 1; }

__device__ __noinline__ float divide(float a, float b) { return a / b; }

// Divergence, a jump table, a call, scattered addresses, local memory and early exits.
extern "C" __global__ void tangle(const float* in, float* out, int n) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  float own[16];
  for (int i = 0; i < 16; ++i) own[i] = in[(thread * thread + i) % 1021];
  float x = own[(thread + n) % 16];
  switch ((thread + n) % 7) {
    case 0: x = divide(x, n); break;
    case 1: x = __sinf(x); break;
    case 2: return;
    case 3: x = sqrtf(x + n); break;
    case 4: x = in[thread]; break;
    case 5: for (int i = 0; i < thread; ++i) x = x * x + n; break;
  }
  out[thread] = x;
}

// A swizzled tile that every third thread skips: no stride describes its addresses.
extern "C" __global__ void swizzle(const float* in, float* out, int loads) {
  const int x = threadIdx.x, y = threadIdx.y;
  if (blockIdx.x % 2 && x % 3 == 0) return;
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < loads; ++i) sum += in[i * 16 + (7 - y) * 4096 + (x ^ (y + i) % 16)];
  out[x] = sum;
}

extern "C" __global__ void meet(float* out) {
  out[blockIdx.x] = 1;
  cooperative_groups::this_grid().sync();
  out[blockIdx.x + 1] += 1;
}

// Block 0 waits while block 1 does `work`.
extern "C" __global__ void await_flag(volatile int* flag, float* out, int work) {
  if (blockIdx.x == 0) {
    while (*flag == 0) {}
  } else {
#pragma unroll 1
    for (int i = 0; i < work; ++i) out[threadIdx.x + i % 2 * 32] += 1;
    *flag = 1;
  }
}

extern "C" __global__ void wait_for(volatile int* flag, float* out) {
  int polls = 0;
  while (*flag == 0) ++polls;
  out[0] = polls;
}

extern "C" __global__ void raise_flag(volatile int* flag) { *flag = 1; }

extern "C" __global__ void add_one(const float* in, float* out) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  out[thread] = in[thread] + 1;
}

// One block in the middle of the grid does most of the work.
extern "C" __global__ void lopsided(const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < (blockIdx.x == 30001 ? 50000 : 1); ++i) sum += in[i % 64 + threadIdx.x];
  out[threadIdx.x] = sum;
}

extern "C" __global__ void doze(bool forever) {
  while (forever) __nanosleep(1000000);
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) bulk_copy(const float* in, float* out) {
  using Barrier = cuda::barrier<cuda::thread_scope_block>;
  __shared__ alignas(16) float tile[256];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ Barrier arrived;
  if (threadIdx.x == 0) init(&arrived, blockDim.x);
  __syncthreads();
  if (threadIdx.x == 0) {
    cuda::memcpy_async(tile, in + blockIdx.x * 256, cuda::aligned_size_t<16>(sizeof tile), arrived);
  }
  arrived.arrive_and_wait();
  const auto cluster = cooperative_groups::this_cluster();
  cluster.sync();
  out[threadIdx.x] = *cluster.map_shared_rank(&tile[threadIdx.x], cluster.block_rank() ^ 1);
  cluster.sync();
}

float *in, *out;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "launch_kinds: %s\n", cudaGetErrorString(status));
  exit(1);
}

void allocate() {
  check(cudaMalloc(&in, 1 << 20));
  check(cudaMalloc(&out, 1 << 20));
  check(cudaMemset(in, 0, 1 << 20));
  check(cudaMemset(out, 0, 1 << 20));
  check(cudaDeviceSynchronize());
}

void launch(int loads, cudaStream_t stream = nullptr, int blocks = 2) {
  walk<<<blocks, 64, 0, stream>>>(in, out, loads);
}

cudaStream_t new_stream() {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

bool is_traced() { return getenv("WARPMILL_TRACE_PLAN"); }

void plain() {
  launch(1);
  walk<<<1, 4096>>>(in, out, 9);  // refused by the driver, and so no launch
  cudaGetLastError();
  launch(2);
  tangle<<<dim3(2, 3, 2), dim3(10, 5)>>>(in, out, 3);
  cudaLaunchConfig_t config{dim3(2), dim3(64)};
  check(cudaLaunchKernelEx(&config, walk, in, out, 3));
}

void cooperative() {
  void* arguments[] = {&out};
  check(cudaLaunchCooperativeKernel((void*)meet, 128, 64, arguments));
}

void replay(cudaGraph_t graph, cudaStream_t stream, int times) {
  cudaGraphExec_t ready;
  check(cudaGraphInstantiate(&ready, graph));
  for (int i = 0; i < times; ++i) check(cudaGraphLaunch(ready, stream));
  check(cudaStreamSynchronize(stream));
}

void graphs() {
  const cudaStream_t stream = new_stream();
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch(1, stream);
  other<<<1, 32, 0, stream>>>(out);
  launch(2, stream);
  check(cudaStreamEndCapture(stream, &graph));
  replay(graph, stream, 3);
  launch(3, stream);

  // Two nodes that may run side by side.
  check(cudaGraphCreate(&graph, 0));
  for (int loads : {4, 5}) {
    void* arguments[] = {&in, &out, &loads};
    const cudaKernelNodeParams node{(void*)walk, dim3(2), dim3(64), 0, arguments};
    cudaGraphNode_t added;
    check(cudaGraphAddKernelNode(&added, graph, nullptr, 0, &node));
  }
  replay(graph, stream, 2);
}

// A node as CUDA 11 adds it, and nodes that get another kernel before and after instantiation.
void edited_graphs() {
  int loads = 3;
  void* arguments[] = {&in, &out, &loads};
  cudaGraphNodeParams edited{cudaGraphNodeTypeKernel};
  edited.kernel = {(void*)walk, dim3(2), dim3(64), 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t ready;
  check(cudaGraphCreate(&graph, 0));
  void* others[] = {&out};
  CUDA_KERNEL_NODE_PARAMS_v1 old{nullptr, 1, 1, 1, 32, 1, 1, 0, others};
  check(cudaGetFuncBySymbol(&old.func, (void*)other));
  using Add = int (*)(cudaGraphNode_t*, cudaGraph_t, void*, size_t, void*);
  ((Add)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphAddKernelNode"))(&node, graph, 0, 0, &old);
  replay(graph, nullptr, 1);
  check(cudaGraphNodeSetParams(node, &edited));
  check(cudaGraphInstantiate(&ready, graph));
  check(cudaGraphLaunch(ready, nullptr));
  edited.kernel.func = (void*)swizzle;
  check(cudaGraphExecNodeSetParams(ready, node, &edited));
  check(cudaGraphLaunch(ready, nullptr));
}

void waiting(bool for_kernel) {
  volatile int* flag;
  check(cudaHostAlloc((void**)&flag, sizeof(int), cudaHostAllocMapped));
  // Loading a kernel would itself wait for those that run.
  raise_flag<<<1, 32>>>(flag);
  launch(1);
  check(cudaDeviceSynchronize());
  *flag = 0;
  wait_for<<<1, 32, 0, new_stream()>>>(flag, out);
  usleep(1000);
  if (for_kernel) {
    raise_flag<<<1, 1, 0, new_stream()>>>(flag);
  } else {
    *flag = 1;
  }
  check(cudaDeviceSynchronize());
  launch(2);
}

void threads() {
  std::thread workers[4];
  for (int i = 0; i < 4; ++i) {
    workers[i] = std::thread([i] {
      const cudaStream_t stream = i % 2 ? cudaStreamPerThread : new_stream();
      for (int loads = 1; loads <= 5; ++loads) launch(loads, stream, i + 1);
      check(cudaStreamSynchronize(stream));
    });
  }
  for (std::thread& worker : workers) worker.join();
}

void contexts() {
  launch(1);
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* context;
  ((int (*)(void**, unsigned, int))dlsym(driver, "cuCtxCreate_v2"))(&context, 0, 0);
  allocate();
  launch(2);
  check(cudaDeviceSynchronize());
  ((int (*)(void*))dlsym(driver, "cuCtxDestroy_v2"))(context);
  check(cudaDeviceReset());
  allocate();
  launch(3);
}

void children() {
  launch(1);
  pid_t pids[2];
  for (int i = 0; i < 2; ++i) {
    const char* arguments[] = {"launch_kinds", i ? "second_child" : "first_child", nullptr};
    posix_spawn(&pids[i], "/proc/self/exe", nullptr, nullptr, (char**)arguments, environ);
  }
  for (pid_t pid : pids) waitpid(pid, nullptr, 0);
  launch(2);
}

void regions() {
  launch(1);
  nvtxRangePushA("step");
  launch(2);
  nvtxRangePushA("inner, \"quoted\"");
  other<<<1, 32>>>(out);
  nvtxRangePop();
  nvtxRangePop();
  check(cudaProfilerStart());
  launch(3);
  const nvtxRangeId_t range = nvtxRangeStartA("late");
  launch(4);
  nvtxRangeEnd(range);
  check(cudaProfilerStop());
  launch(5);
}

// Four arrays of 1 MB, which are touched in the order a, b, then a and c, c and d, and so on.
void chain() {
  constexpr int kFloats = 1 << 18;
  float* a;
  check(cudaMalloc(&a, 4 * kFloats * sizeof(float)));
  float *b = a + kFloats, *c = b + kFloats, *d = c + kFloats;
  const std::string zeros(kFloats * sizeof(float), 0);
  check(cudaMemcpy(a, zeros.data(), zeros.size(), cudaMemcpyHostToDevice));
  check(cudaMemset(b, 0, zeros.size()));
  add_one<<<kFloats / 256, 256>>>(a, c);
  add_one<<<kFloats / 256, 256>>>(c, d);
  add_one<<<kFloats / 256, 256>>>(d, b);
  add_one<<<kFloats / 256, 256>>>(b, a);
}

void side_stream() {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int i = 0; i < 600; ++i) launch(1 + i % 7, stream);
}

// Under the tracer, these do something else than under the profiler.
void reordered() {
  if (is_traced()) other<<<1, 32>>>(out);
  launch(1);
  launch(2);
  if (!is_traced()) other<<<1, 32>>>(out);
}

void diverging() {
  launch(1);
  launch(2, nullptr, is_traced() ? 3 : 4);
  launch(3, nullptr, is_traced() ? 70001 : 5);
  launch(4, nullptr, is_traced() ? 50003 : 90000);
}

void shortened() {
  for (int i = 0; i < (is_traced() ? 20 : 30); ++i) launch(500);
  if (!is_traced()) other<<<1, 32>>>(out);
}

void crashing() {
  launch(1);
  walk<<<2, 64>>>(is_traced() ? nullptr : in, out, 2);
  check(cudaDeviceSynchronize());
  launch(3);
}

void hanging() {
  launch(1);
  doze<<<1, 32>>>(is_traced());
}

void lingering() {
  launch(1);
  if (!is_traced()) return;
  sleep(1);
  fprintf(stderr, "went on\n");
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> kinds{
      {"plain", plain},
      {"cooperative", cooperative},
      {"graphs", graphs},
      {"threads", threads},
      {"contexts", contexts},
      {"children", children},
      {"first_child", [] { usleep(is_traced() * 1000000), launch(3), launch(4); }},
      {"second_child", [] { launch(5), other<<<1, 32>>>(out); }},
      {"regions", regions},
      {"spin", [] { await_flag<<<2, 32>>>((int*)in, out, 5000); }},
      {"hopper", [] { bulk_copy<<<4, 128>>>(in, out); }},
      {"swizzle", [] { for (int i : {300, 200}) swizzle<<<4, dim3(16, 8)>>>(in, out, i); }},
      {"wide", [] { launch(8, nullptr, 60000); }},
      {"chain", chain},
      {"side_stream", side_stream},
      {"lopsided", [] { lopsided<<<60000, 32>>>(in, out); }},
      {"reordered", reordered},
      {"diverging", diverging},
      {"shortened", shortened},
      {"vanishing", [] { launch(1); if (!is_traced()) other<<<1, 32>>>(out); }},
      {"edited_graphs", edited_graphs},
      {"awaiting_host", [] { waiting(false); }},
      {"awaiting_kernel", [] { waiting(true); }},
      {"crashing", crashing},
      {"hanging", hanging},
      {"lingering", lingering},
      {"idle", [] {}},
      {"failing", [] { launch(1), fprintf(stderr, "giving up\n"), exit(3); }},
  };
  allocate();
  kinds.at(argc > 1 ? argv[1] : "plain")();
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}
