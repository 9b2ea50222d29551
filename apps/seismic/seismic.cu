// A sound wave in layered rock, by finite differences of the fourth order in three dimensions.
// The result is checked against the CPU's.
#include <cmath>
#include <cstdio>
#include <utility>
#include <vector>

#include "copies.cuh"

constexpr int kSide = 256, kDepth = 72;
constexpr int kPlane = kSide * kSide, kCells = kPlane * kDepth;
constexpr int kRim = 2;  // the stencil's reach; these cells stay at rest
constexpr int kSteps = 4;
constexpr int kTileX = 32, kTileY = 8, kTileZ = 4;

__host__ __device__ bool is_inside(int at, int size) { return at >= kRim && at < size - kRim; }

__host__ __device__ float laplacian(const float* cell) {
  const auto around = [=](int far) {
    return cell[-far] + cell[far] + cell[-far * kSide] + cell[far * kSide] + cell[-far * kPlane] +
           cell[far * kPlane];
  };
  return -7.5f * *cell + 4.0f / 3 * around(1) - 1.0f / 12 * around(2);
}

// `other` has the pressure of the step before, and gets that of the next.
__global__ void propagate(const float* __restrict__ stiffness, const float* __restrict__ pressure,
                          float* __restrict__ other) {
  const int x = blockIdx.x * kTileX + threadIdx.x, y = blockIdx.y * kTileY + threadIdx.y;
  if (!is_inside(x, kSide) || !is_inside(y, kSide)) return;
  const int top = (kRim + blockIdx.z * kTileZ) * kPlane + y * kSide + x;
  for (int z = 0; z < kTileZ; ++z) {
    const int i = top + z * kPlane;
    other[i] = 2 * pressure[i] - other[i] + stiffness[i] * laplacian(pressure + i);
  }
}

bool is_inside(int cell) {
  return is_inside(cell % kSide, kSide) && is_inside(cell / kSide % kSide, kSide) &&
         is_inside(cell / kPlane, kDepth);
}

int main() {
  std::vector<float> stiffness(kCells), pressure(kCells);
  for (int i = 0; i < kCells; ++i) {
    stiffness[i] = 0.05f + 0.02f * (i / kPlane / 16);
    if (is_inside(i)) pressure[i] = std::sin(i % kSide * 0.3f) * std::cos(i / kSide * 0.2f);
  }
  std::vector<float> other = pressure, result(kCells);

  const float* gpu_stiffness = copy_to_gpu(stiffness);
  float *gpu_pressure = copy_to_gpu(pressure), *gpu_other = copy_to_gpu(other);
  const dim3 grid(kSide / kTileX, kSide / kTileY, (kDepth - 2 * kRim) / kTileZ);
  for (int step = 0; step < kSteps; ++step) {
    propagate<<<grid, dim3(kTileX, kTileY)>>>(gpu_stiffness, gpu_pressure, gpu_other);
    std::swap(gpu_pressure, gpu_other);
  }
  copy_back(gpu_pressure, result);

  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kCells; ++i) {
      if (!is_inside(i)) continue;
      other[i] = 2 * pressure[i] - other[i] + stiffness[i] * laplacian(&pressure[i]);
    }
    pressure.swap(other);
  }
  for (int i = 0; i < kCells; ++i) {
    if (std::abs(result[i] - pressure[i]) < 1e-4f) continue;
    fprintf(stderr, "seismic: the pressure in cell %d differs from the CPU's\n", i);
    return 1;
  }
  printf("took %d steps on %d cells\n", kSteps, kCells);
}
