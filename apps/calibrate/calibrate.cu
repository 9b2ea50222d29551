// Prints an overlay with the parameters of this GPU, one microbenchmark for each.
// Usage: calibrate [parameter...]
#include <cstring>

#include "cores.cuh"
#include "dram.cuh"
#include "memory.cuh"
#include "misses.cuh"
#include "tlb.cuh"

struct Benchmark {
  const char* parameter;
  int decimals;
  double (*measure)();
  int generation = 0;  // the first that has the instructions for it
};

const Benchmark kBenchmarks[] = {
    {"clock_mhz", 0, clock_mhz},
    {"l2_clock_mhz", 0, clock_mhz},
    {"sms", 0, [] { return double(sms()); }},
    {"l2_kb", 0, [] { return l2_bytes() / 1024.0; }},
    {"l2_slices", 0, [] { return double(l2_slices()); }},
    {"dram_gb_per_s", 0, dram_gb_per_s},
    {"fp32_lanes", 0, lanes<Fp32>},
    {"int_lanes", 0, lanes<Integer>},
    {"fp64_lanes", 1, lanes<Fp64>},
    {"sfu_lanes", 0, lanes<Transcendental>},
    {"tensor_fma_per_cycle", 0, [] { return kProductFma / interval<Product>(); }, 8},
    {"alu_latency", 0, latency<Fp32>},
    {"fp64_latency", 0, latency<Fp64>},
    {"sfu_latency", 0, latency<Transcendental>},
    {"tensor_latency", 0, [] { return latency<Product>() - interval<Product>(); }, 8},
    {"branch_latency", 0, branch_latency},
    {"barrier_latency", 0, barrier_latency},
    {"barrier_arrival_cycles", 0, barrier_arrival_cycles},
    {"special_latency", 0, latency<IndexedConstant>},
    {"special_interval", 1, [] { return interval<IndexedConstant>() / 4; }},
    {"shared_latency", 0, latency<SharedLoad>},
    {"l1_latency", 0, l1_latency},
    {"l2_latency", 0, l2_latency},
    {"l2_far_cycles", 0, l2_far_cycles},
    {"dram_latency_ns", 0, dram_latency_ns},
    {"interconnect_bytes_per_cycle", 1, interconnect_bytes_per_cycle},
    {"l2_slice_bytes_per_cycle", 1, l2_slice_bytes_per_cycle},
    {"store_bytes_per_cycle", 1, store_bytes_per_cycle},
    {"l2_write_cycles", 2, l2_write_cycles},
    {"l2_atomic_cycles", 2, l2_atomic_cycles},
    {"dram_efficiency", 3, dram_efficiency},
    {"dram_turnaround", 3, dram_turnaround},
    {"dram_write_wait_ns", 0, dram_write_wait_ns},
    {"dram_channels", 0, [] { return double(dram_channels()); }},
    {"dram_row_bytes", 0, dram_row_bytes},
    {"dram_row_open_ns", 0, dram_row_open_ns},
    {"dram_row_cycles", 0, dram_row_cycles, 8},
    {"dram_banks", 0, dram_banks, 8},
    {"dram_activation_cycles", 2, dram_activation_cycles},
    {"dram_write_activation_cycles", 2, dram_write_activation_cycles},
    {"dram_row_miss_cycles", 2, dram_row_miss_cycles},
    {"l1_miss_registers", 0, l1_miss_registers},
    {"l2_miss_registers", 0, l2_miss_registers},
    {"blocks_per_cycle", 3, blocks_per_cycle},
    {"block_launch_cycles", 0, block_launch_cycles},
    {"instruction_miss_cycles", 0, instruction_miss_cycles},
    {"constant_miss_cycles", 0, constant_miss_cycles},
    // These come last, since the driver then has all of the memory to clear.
    {"tlb_page_kb", 0, [] { return tlbs().page_kb; }},
    {"l1_tlb_entries", 0, [] { return tlbs().l1_entries; }},
    {"l2_tlb_entries", 0, [] { return tlbs().l2_entries; }},
    {"l2_tlb_latency", 0, [] { return tlbs().l2_latency; }},
    {"l2_tlb_lookups_per_cycle", 1, [] { return tlbs().lookups_per_cycle; }},
    {"page_walk_latency", 0, [] { return tlbs().walk_latency; }},
    {"page_walks_per_cycle", 2, [] { return tlbs().walks_per_cycle; }},
};

const Benchmark& find(const char* parameter) {
  for (const Benchmark& benchmark : kBenchmarks) {
    if (strcmp(benchmark.parameter, parameter) == 0) return benchmark;
  }
  fprintf(stderr, "calibrate: no benchmark for '%s'; there are", parameter);
  for (const Benchmark& benchmark : kBenchmarks) fprintf(stderr, " %s", benchmark.parameter);
  fprintf(stderr, "\n");
  exit(2);
}

int main(int argc, char** argv) {
  std::vector<Benchmark> chosen;
  for (int i = 1; i < argc; ++i) chosen.push_back(find(argv[i]));
  if (chosen.empty()) chosen.assign(std::begin(kBenchmarks), std::end(kBenchmarks));

  cudaDeviceProp gpu;
  check(cudaGetDeviceProperties(&gpu, 0));
  printf("kind: overlay\ndescription: Measured on %s\nparameters:\n", gpu.name);
  for (const Benchmark& benchmark : chosen) {
    if (gpu.major < benchmark.generation) continue;
    const double value = benchmark.measure();
    printf("  %s: %.*f\n", benchmark.parameter, benchmark.decimals, value);
    fflush(stdout);
  }
}
