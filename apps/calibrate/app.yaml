# Microbenchmarks that print an overlay for the GPU that they run on; see docs/energy.md.
# Run the program by itself: a profiler or a tracer changes what it measures.
build: nvcc -O3 -std=c++17 -arch=native -o calibrate calibrate.cu
command: ./calibrate

# Any parameter that it prints can be asked for alone.
variants:
  l1_latency: l1_latency
  l2_latency: l2_latency
  dram_latency: dram_latency_ns
  dram_bandwidth: dram_efficiency
