// One new token attends to a context of 81,920, whose keys and values lie in scattered pages.
// Groups of query heads share them, as in Llama 3. The result is checked against the CPU's.
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

#include "copies.cuh"

constexpr int kHeads = 8;
constexpr int kHeadsPerGroup = 4;
constexpr int kWidth = 128;  // of a head
constexpr int kPageTokens = 128;
constexpr int kPages = 640;  // of a group
constexpr int kThreads = 256;
// A team of lanes takes one token at a time.
constexpr int kLanes = 16, kTeams = kThreads / kLanes, kShare = kWidth / kLanes;

struct alignas(16) Share {
  __half at[kShare];
};
struct Token {
  Share key[kLanes], value[kLanes];
};
// Scores are small, so softmax needs no maximum, and the pages' sums simply add up.
struct Sums {
  float weighted[kWidth], weights;
};

// A block takes one page for one head.
__global__ void attend(const float* __restrict__ queries, const int* __restrict__ pages,
                       const Token* __restrict__ cache, Sums* sums) {
  const int head = blockIdx.y, team = threadIdx.x / kLanes, lane = threadIdx.x % kLanes;
  const Token* page = cache + pages[head / kHeadsPerGroup * kPages + blockIdx.x] * kPageTokens;
  const float* query = queries + head * kWidth + lane * kShare;
  float weighted[kShare] = {}, weights = 0;
  for (int turn = 0; turn < kPageTokens / kTeams; ++turn) {
    const Token& token = page[turn * kTeams + team];
    const Share key = token.key[lane], value = token.value[lane];
    float score = 0;
    for (int i = 0; i < kShare; ++i) score += query[i] * float(key.at[i]);
    for (int gap = kLanes / 2; gap > 0; gap /= 2) score += __shfl_xor_sync(~0u, score, gap);
    const float weight = __expf(score);
    for (int i = 0; i < kShare; ++i) weighted[i] += weight * float(value.at[i]);
    weights += weight;
  }

  __shared__ float teams[kTeams][kWidth + 1];
  for (int i = 0; i < kShare; ++i) teams[team][lane * kShare + i] = weighted[i];
  if (lane == 0) teams[team][kWidth] = weights;
  __syncthreads();
  if (threadIdx.x > kWidth) return;
  float sum = 0;
  for (int other = 0; other < kTeams; ++other) sum += teams[other][threadIdx.x];
  atomicAdd(threadIdx.x < kWidth ? &sums[head].weighted[threadIdx.x] : &sums[head].weights, sum);
}

std::vector<double> attend_on_cpu(const float* query, const int* pages, const Token* cache) {
  std::vector<double> result(kWidth);
  double weights = 0;
  for (int at = 0; at < kPages * kPageTokens; ++at) {
    const Token& token = cache[pages[at / kPageTokens] * kPageTokens + at % kPageTokens];
    double score = 0;
    for (int i = 0; i < kWidth; ++i) {
      score += query[i] * float(token.key[i / kShare].at[i % kShare]);
    }
    const double weight = std::exp(score);
    for (int i = 0; i < kWidth; ++i) {
      result[i] += weight * float(token.value[i / kShare].at[i % kShare]);
    }
    weights += weight;
  }
  for (double& sum : result) sum /= weights;
  return result;
}

int main() {
  std::minstd_rand random(1);
  const auto draw = [&] { return random() % 2001 / 1000.0f - 1; };
  std::vector<float> queries(kHeads * kWidth);
  for (float& number : queries) number = draw() / 2;
  std::vector<int> pages(kHeads / kHeadsPerGroup * kPages);
  std::iota(pages.begin(), pages.end(), 0);
  std::shuffle(pages.begin(), pages.end(), random);
  std::vector<Token> cache(pages.size() * kPageTokens);
  for (Token& token : cache) {
    for (int i = 0; i < kWidth; ++i) {
      token.key[i / kShare].at[i % kShare] = draw();
      token.value[i / kShare].at[i % kShare] = draw();
    }
  }

  std::vector<Sums> sums(kHeads);
  const Token* gpu_cache = copy_to_gpu(cache);
  Sums* gpu_sums = copy_to_gpu(sums);
  attend<<<dim3(kPages, kHeads), kThreads>>>(copy_to_gpu(queries), copy_to_gpu(pages), gpu_cache,
                                             gpu_sums);
  copy_back(gpu_sums, sums);

  for (int head = 0; head < kHeads; ++head) {
    const std::vector<double> expected = attend_on_cpu(
        &queries[head * kWidth], &pages[head / kHeadsPerGroup * kPages], cache.data());
    for (int i = 0; i < kWidth; ++i) {
      if (std::abs(sums[head].weighted[i] / sums[head].weights - expected[i]) < 1e-5) continue;
      fprintf(stderr, "long_attention: head %d differs from the CPU's\n", head);
      return 1;
    }
  }
  printf("%d heads attended to %d tokens\n", kHeads, kPages * kPageTokens);
}
