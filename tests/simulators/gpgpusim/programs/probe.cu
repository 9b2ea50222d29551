// Does what its arguments say, one after another, for the tests of execution-driven runs.
#include <cstdio>
#include <cstdlib>
#include <string>

extern "C" __global__ void answer(int* out) { *out = 12345; }

// Each of two warps waits for the other, at a barrier of its own.
extern "C" __global__ void stuck(int* out) {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");
  } else {
    asm volatile("bar.sync 2, 64;");
  }
  *out = 0;
}

int main(int argc, char** argv) {
  int *out, value = 0;
  cudaMalloc(&out, sizeof value);
  for (int at = 1; at < argc; ++at) {
    std::string word = argv[at];
    if (word == "answer") {
      answer<<<2, 32>>>(out);
      cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
      printf("answer = %d\n", value);
    } else if (word == "stuck") {
      stuck<<<1, 64>>>(out);
    } else if (word == "streams") {
      for (int count = 0; count < 3; ++count) {
        cudaStream_t stream;
        cudaStreamCreate(&stream);
        answer<<<1 + count, 32, 0, stream>>>(out);
      }
    } else if (word == "graph") {
      cudaGraph_t graph;
      cudaGraphCreate(&graph, 0);
    } else if (word == "fail") {
      fprintf(stderr, "probe: no such luck\n");
      return 3;
    } else {
      printf("%s is [%s]\n", argv[at], getenv(argv[at]) ? getenv(argv[at]) : "unset");
    }
    cudaDeviceSynchronize();
  }
}
