// The embedding layer of a recommendation model: each sample sums the table's rows that it names.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "copies.cuh"

constexpr int kRows = 256 * 1024;
constexpr int kWidth = 256;
constexpr int kSamples = 16 * 1024;
constexpr int kRowsPerSample = 16;
constexpr int kThreads = 256;
constexpr int kParts = kWidth / 4 / 32;  // of a row, for each lane

// A warp takes a sample.
__global__ void pool(const float4* __restrict__ table, const int* __restrict__ rows,
                     float4* __restrict__ sums) {
  const int sample = (blockIdx.x * kThreads + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float4 own[kParts] = {};
  for (int i = 0; i < kRowsPerSample; ++i) {
    const int row = rows[sample * kRowsPerSample + i];
    for (int part = 0; part < kParts; ++part) {
      const float4 a = own[part], b = table[(row * kParts + part) * 32 + lane];
      own[part] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
    }
  }
  for (int part = 0; part < kParts; ++part) sums[(sample * kParts + part) * 32 + lane] = own[part];
}

// Popularity follows Zipf's law with an exponent of 3/4, and popular rows lie all over the table.
int draw_row(std::mt19937& random) {
  const unsigned rank = kRows * std::pow(random() / 0x1p32, 4);
  return rank * 2654435761u % kRows;
}

int main() {
  std::mt19937 random(1);
  std::vector<float> table(kRows * kWidth), sums(kSamples * kWidth);
  std::vector<int> rows(kSamples * kRowsPerSample);
  for (int& row : rows) row = draw_row(random);
  for (size_t i = 0; i < table.size(); ++i) table[i] = i % 1021;  // so that sums are exact

  float *gpu_table = copy_to_gpu(table), *gpu_sums = copy_to_gpu(sums);
  pool<<<kSamples * 32 / kThreads, kThreads>>>(reinterpret_cast<float4*>(gpu_table),
                                               copy_to_gpu(rows),
                                               reinterpret_cast<float4*>(gpu_sums));
  copy_back(gpu_sums, sums);

  for (int sample = 0; sample < kSamples; ++sample) {
    for (int column = 0; column < kWidth; ++column) {
      float expected = 0;
      for (int i = 0; i < kRowsPerSample; ++i) {
        expected += table[rows[sample * kRowsPerSample + i] * kWidth + column];
      }
      if (sums[sample * kWidth + column] == expected) continue;
      fprintf(stderr, "embedding_bag: the sum of sample %d differs from the CPU's\n", sample);
      return 1;
    }
  }
  printf("pooled %d samples of %d rows\n", kSamples, kRowsPerSample);
}
