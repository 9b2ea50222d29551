// Symmetric Gauss-Seidel sweeps, the smoother of the HPCG benchmark, on its kind of sparse matrix:
// a row for each point of a cube, coupled to 26 neighbours. They are checked against the CPU's.
#include <cmath>
#include <cstdio>
#include <vector>

#include "copies.cuh"

constexpr int kSide = 64, kRows = kSide * kSide * kSide;
constexpr int kNeighbours = 26;
constexpr int kEntries = kNeighbours + 1;  // of a row; the diagonal's is the last
// Rows are ordered by colour. Those of one colour are not coupled, so they can be solved at once.
constexpr int kColours = 8, kColourRows = kRows / kColours;
constexpr int kSweeps = 2;
constexpr int kThreads = 128;

// In the ELLPACK format: entry e of row r is at e * kRows + r.
struct System {
  const int* columns;
  const double* values;
  const double* right_side;
};

__host__ __device__ double solve_row(const System& system, const double* x, int row) {
  double rest = system.right_side[row];
#pragma unroll
  for (int entry = 0; entry < kNeighbours; ++entry) {
    rest -= system.values[entry * kRows + row] * x[system.columns[entry * kRows + row]];
  }
  return rest / system.values[kNeighbours * kRows + row];
}

// An SM gets few blocks, so each may use many registers to keep its loads in flight.
__global__ void __launch_bounds__(kThreads, 2) relax(System system, double* x, int colour) {
  const int row = colour * kColourRows + blockIdx.x * kThreads + threadIdx.x;
  x[row] = solve_row(system, x, row);
}

int row_of(int x, int y, int z) {
  const int colour = z % 2 * 4 + y % 2 * 2 + x % 2, half = kSide / 2;
  return colour * kColourRows + (z / 2 * half + y / 2) * half + x / 2;
}

int main() {
  // The solution is all ones. A neighbour outside the cube leaves an entry of zero.
  std::vector<int> columns(kEntries * kRows);
  std::vector<double> values(kEntries * kRows), right_side(kRows);
  const auto is_inside = [](int at) { return at >= 0 && at < kSide; };
  for (int point = 0; point < kRows; ++point) {
    const int x = point % kSide, y = point / kSide % kSide, z = point / kSide / kSide;
    const int row = row_of(x, y, z);
    for (int entry = 0; entry < kEntries; ++entry) {
      const int step = (entry + 14) % 27, at = entry * kRows + row;  // step 13 goes nowhere
      const int to_x = x + step % 3 - 1, to_y = y + step / 3 % 3 - 1, to_z = z + step / 9 - 1;
      const bool exists = is_inside(to_x) && is_inside(to_y) && is_inside(to_z);
      columns[at] = exists ? row_of(to_x, to_y, to_z) : row;
      if (exists) values[at] = entry == kNeighbours ? kNeighbours : -1;
      right_side[row] += values[at];
    }
  }
  std::vector<int> colours;
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    for (int colour = 0; colour < kColours - 1; ++colour) colours.push_back(colour);
    for (int colour = kColours - 1; colour > 0; --colour) colours.push_back(colour);
  }
  colours.push_back(0);

  std::vector<double> x(kRows), result(kRows);
  const System on_gpu{copy_to_gpu(columns), copy_to_gpu(values), copy_to_gpu(right_side)};
  double* gpu_x = copy_to_gpu(x);
  for (const int colour : colours) {
    relax<<<kColourRows / kThreads, kThreads>>>(on_gpu, gpu_x, colour);
  }
  copy_back(gpu_x, result);

  const System on_cpu{columns.data(), values.data(), right_side.data()};
  for (const int colour : colours) {
    for (int row = colour * kColourRows; row < (colour + 1) * kColourRows; ++row) {
      x[row] = solve_row(on_cpu, x.data(), row);
    }
  }
  double error = 0;
  for (int row = 0; row < kRows; ++row) {
    error += std::abs(1 - result[row]) / kRows;
    if (std::abs(result[row] - x[row]) < 1e-12) continue;
    fprintf(stderr, "gauss_seidel: row %d differs from the CPU's\n", row);
    return 1;
  }
  printf("%d sweeps lowered the mean error from 1 to %.3f\n", kSweeps, error);
}
