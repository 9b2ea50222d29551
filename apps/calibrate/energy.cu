// Runs steady loops, during which `warpmill calibrate` reads the card's energy counter. For each, it
// prints a line of JSON: when it ran, at what clock, and how often each event happened in a second.
#include <chrono>
#include <thread>

#include "energy_products.cuh"

// A card takes this long to find the clock that its power limit allows.
constexpr double kSettlingSeconds = 0.7, kMeasuredSeconds = 1.1;
constexpr double kLaunchSeconds = 0.01;
constexpr size_t kDataBytes = size_t(3) << 29;
constexpr int kRowBytes = 512;  // of DRAM, as in Hopper's presets

// Python's time.monotonic() reads the same clock.
double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

__device__ unsigned hash(unsigned number) {
  for (int turn = 0; turn < 3; ++turn) number = (number ^ number >> 16) * 0x9E3779B1u + 1;
  return number ^ number >> 16;
}

// Floats are normally distributed, as weights and activations roughly are.
template <typename Value>
__global__ void randomise(Value* values, size_t count, unsigned mask) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if constexpr (std::is_integral_v<Value>) values[i] = hash(i) & mask;
    else if constexpr (sizeof(Value) == 8) values[i] = normcdfinv((hash(i) + 0.5) * 0x1p-32);
    else values[i] = Value(normcdfinvf((hash(i) / 512 + 0.5f) * 0x1p-23f));
  }
}

struct Options {
  double sms = 1;  // the share that is used
  unsigned spans = 1, lanes = 32;
  Counts more;  // of a warp's round
  unsigned mask = ~0u;
};

void print(const std::string& name, double start, double end, double mhz, const Counts& counts) {
  printf(R"({"name": "%s", "start": %.4f, "end": %.4f, "mhz": %.1f, "rates": {)", name.c_str(),
         start, end, mhz);
  const char* comma = "";
  for (const auto& [counter, count] : counts) {
    printf(R"(%s"%s": %.6g)", comma, counter.c_str(), count / (end - start));
    comma = ", ";
  }
  puts("}}");
  fflush(stdout);
}

template <typename Loop, typename Value = float>
void measure(const std::string& name, const Options& options = {}) {
  Array<Value> data(kDataBytes / sizeof(Value));
  Array<unsigned long long> sums(3);
  randomise<<<sms() * 8, 256>>>(data.data, data.count, options.mask);
  Work work{reinterpret_cast<unsigned*>(data.data), options.spans, options.spans, options.lanes,
            sums.data};
  const int blocks = sms() * options.sms;
  const auto launch = [&] {
    const double start = now();
    timed<Loop><<<blocks, Loop::kThreads>>>(work);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    return now() - start;
  };
  for (const double begun = now(); now() - begun < kSettlingSeconds;) {
    if (launch() < kLaunchSeconds) work.rounds *= 2;
  }
  const auto before = sums.read();
  const double start = now();
  double rounds = 0;
  for (; now() - start < kMeasuredSeconds; rounds += work.rounds) launch();
  const double end = now();
  const auto after = sums.read();
  Counts counts = Loop::counts(options.lanes) + options.more;
  for (auto& [counter, count] : counts) count *= rounds * blocks * Loop::kThreads / 32;
  print(name, start, end, 1e3 * (after[0] - before[0]) / (after[1] - before[1]), counts);
}

void measure_idle() {
  const double mhz = clock_mhz(), start = now() + kSettlingSeconds;
  std::this_thread::sleep_for(std::chrono::duration<double>(kSettlingSeconds + kMeasuredSeconds));
  print("idle", start, now(), mhz, {});
}

void measure_cores() {
  measure<Arithmetic<Fp32>>("FP32 in one lane", {1, 1, 1});
  measure<Arithmetic<Fp32>>("FP32 on a quarter", {0.25});
  measure<Arithmetic<Fp32>>("FP32");
  measure<Arithmetic<Fp32Sum>>("FP32 sums");
  measure<Arithmetic<Shift>, unsigned>("shifts in one lane", {1, 1, 1});
  measure<Arithmetic<Shift>, unsigned>("shifts");
  measure<Arithmetic<ShiftByConstant>, unsigned>("shifts by a constant");
  measure<Arithmetic<Multiply>, unsigned>("integer products");
  measure<Arithmetic<Fp64>, double>("FP64");
  measure<Arithmetic<Transcendental>>("SFU");
  measure<Shared<4, false>>("shared loads");
  measure<Shared<1, false>>("shared loads of words");
  measure<Shared<4, true>>("shared stores");
}

// The most spans for each SM that fit in these bytes, as a power of two.
unsigned spans_in(size_t bytes) {
  unsigned spans = 1;
  while (size_t(2) * spans * sms() * kSpanBytes <= bytes) spans *= 2;
  return spans;
}

void measure_memory() {
  const unsigned in_l2 = spans_in(l2_bytes() / 3), in_dram = spans_in(kDataBytes);
  const double sectors = kSpanBytes / kStreamThreads;
  const Counts rows{{"dram_row_misses", sectors * 32 / kRowBytes}};
  const Counts reads = rows + Counts{{"dram_read_sectors", sectors}};
  const Counts writes = rows + Counts{{"dram_write_sectors", sectors}};
  // Pieces of half a line take a row each, and twice the requests.
  const Counts pieces{{"dram_read_sectors", sectors},
                      {"dram_row_misses", sectors / 2},
                      {"interconnect_requests", sectors / 4}};
  measure<Stream<ReadL1<uint4>>>("L1 loads");
  measure<Stream<ReadL1<unsigned>>>("L1 loads of words");
  measure<Stream<Read<uint4>>>("L2 loads", {1, in_l2});
  measure<Stream<ReadZeros>, unsigned>("L2 loads of zeros", {1, in_l2, 32, {}, 0});
  measure<Stream<Read<unsigned>>>("L2 loads of words on half", {0.5, in_l2});
  measure<Stream<Gather>>("L2 loads of single sectors", {1, in_l2});
  measure<Stream<Write>>("L2 stores", {1, in_l2});
  measure<Stream<Atomic>, unsigned>("atomics", {1, in_l2});
  measure<Stream<Read<uint4>>>("DRAM loads on an eighth", {0.125, 8 * in_dram, 32, reads});
  measure<Stream<Read<uint4>>>("DRAM loads", {1, in_dram, 32, reads});
  measure<Stream<Read<uint4>, true>>("scattered DRAM loads", {1, in_dram, 32, pieces});
  measure<Stream<Write>>("DRAM stores", {1, in_dram, 32, writes});
}

void measure_products() {
  const int generation = attribute(cudaDevAttrComputeCapabilityMajor);
  if (generation < 8) return;
  measure<WarpProduct<__nv_bfloat16>, __nv_bfloat16>("BF16 products");
  measure<WarpProduct<__half>, __half>("FP16 products on half", {0.5});
  measure<WarpProduct<float>>("TF32 products on half", {0.5});
  measure<WarpProduct<int8_t>, int8_t>("INT8 products on half", {0.5});
  if (generation != 9) return;
  measure<Fp64Product, double>("FP64 products");
  // The more SMs, the further the limit lowers the clock, which shows how the voltage follows it.
  for (const int percent : {25, 50, 75, 100}) {
    const std::string name = "BF16 warpgroups on " + std::to_string(percent) + "%";
    measure<WarpgroupProduct<__nv_bfloat16>, __nv_bfloat16>(name, {percent / 100.0});
  }
  measure<WarpgroupProduct<__half>, __half>("FP16 warpgroups");
  measure<WarpgroupProduct<__half>, __half>("FP16 warpgroups on half", {0.5});
  measure<WarpgroupProduct<float>>("TF32 warpgroups");
  measure<WarpgroupProduct<__nv_fp8_e4m3>, __nv_fp8_e4m3>("FP8 warpgroups");
  measure<WarpgroupProduct<int8_t>, int8_t>("INT8 warpgroups");
}

int main() {
  measure_idle();
  measure_cores();
  measure_memory();
  measure_products();
  measure_idle();
}
