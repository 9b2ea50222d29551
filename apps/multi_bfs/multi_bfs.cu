// The first levels of breadth-first searches from 8,192 vertices of a random graph at once. Each
// vertex has a bit for each search. Some of the searches are checked against the CPU's.
#include <cstdio>
#include <random>
#include <utility>
#include <vector>

#include "copies.cuh"

constexpr int kVertices = 48 * 1024;
constexpr int kSearches = 8192;
constexpr int kLevels = 4;
constexpr int kThreads = 256;
constexpr int kWords = kSearches / 32;

struct alignas(16) Bits {
  unsigned words[4];
};
constexpr int kParts = kWords / 4 / 32;  // of a vertex's bits, for each lane

// A warp takes a vertex, which a search reaches once it has reached one of the vertex's sources.
__global__ void advance(const int* __restrict__ starts, const int* __restrict__ sources,
                        const Bits* __restrict__ reached, Bits* __restrict__ next) {
  const int vertex = (blockIdx.x * kThreads + threadIdx.x) / 32, lane = threadIdx.x % 32;
  const auto place = [=](int of, int part) { return (of * kParts + part) * 32 + lane; };
  Bits own[kParts];
  for (int part = 0; part < kParts; ++part) own[part] = reached[place(vertex, part)];
  for (int edge = starts[vertex]; edge < starts[vertex + 1]; ++edge) {
    for (int part = 0; part < kParts; ++part) {
      const Bits other = reached[place(sources[edge], part)];
      for (int word = 0; word < 4; ++word) own[part].words[word] |= other.words[word];
    }
  }
  for (int part = 0; part < kParts; ++part) next[place(vertex, part)] = own[part];
}

struct Graph {
  std::vector<int> starts;  // of the edges into each vertex, and the end of the last's
  std::vector<int> sources;
};

Graph random_graph() {
  std::mt19937 random(1);
  Graph graph{{0}, {}};
  for (int vertex = 0; vertex < kVertices; ++vertex) {
    for (int left = 3 + random() % 4; left > 0; --left) {
      graph.sources.push_back(random() % kVertices);
    }
    graph.starts.push_back(graph.sources.size());
  }
  return graph;
}

int origin(int search) { return search * (kVertices / kSearches); }

std::vector<bool> search_on_cpu(const Graph& graph, int search) {
  std::vector<bool> reached(kVertices);
  reached[origin(search)] = true;
  for (int level = 0; level < kLevels; ++level) {
    const std::vector<bool> before = reached;
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      for (int edge = graph.starts[vertex]; edge < graph.starts[vertex + 1]; ++edge) {
        if (before[graph.sources[edge]]) reached[vertex] = true;
      }
    }
  }
  return reached;
}

int main() {
  const Graph graph = random_graph();
  std::vector<unsigned> bits(kVertices * kWords);
  for (int search = 0; search < kSearches; ++search) {
    bits[origin(search) * kWords + search / 32] = 1u << search % 32;
  }
  const int *starts = copy_to_gpu(graph.starts), *sources = copy_to_gpu(graph.sources);
  unsigned *next = copy_to_gpu(bits), *reached = copy_to_gpu(bits);
  for (int level = 0; level < kLevels; ++level) {
    advance<<<kVertices * 32 / kThreads, kThreads>>>(
        starts, sources, reinterpret_cast<Bits*>(reached), reinterpret_cast<Bits*>(next));
    std::swap(reached, next);
  }
  copy_back(reached, bits);

  for (int search = 0; search < kSearches; search += 257) {
    const std::vector<bool> expected = search_on_cpu(graph, search);
    for (int vertex = 0; vertex < kVertices; ++vertex) {
      if ((bits[vertex * kWords + search / 32] >> search % 32 & 1) == expected[vertex]) continue;
      fprintf(stderr, "multi_bfs: search %d differs from the CPU's at vertex %d\n", search, vertex);
      return 1;
    }
  }
  long pairs = 0;
  for (const unsigned word : bits) pairs += __builtin_popcount(word);
  printf("a search reaches %ld vertices in %d steps, on average\n", pairs / kSearches, kLevels);
}
