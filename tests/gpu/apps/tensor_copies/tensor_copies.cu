// Makes tensor copies of many shapes, and prints a line of JSON for each: the copy as
// traces/tensor_maps.py takes it, and the bytes of the tensor that the card really copied.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kUnits = 1 << 22;  // of 16 bytes, in the tensor's memory
constexpr int kBufferUnits = 2048;

// Not every toolkit has a driver to link against.
#define DRIVER(call) ((decltype(&call))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #call))

struct Where {
  int at[5];
  unsigned short offsets[3];
};

// Each unit holds its own number, from 1, so a copy shows where it came from.
__global__ void number(uint4* units) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  units[i] = {i + 1, 0, 0, 0};
}

#define COPY(form, operands)                                                                     \
  asm volatile("cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes [%0], [%1, " operands \
               ::"r"(to), "l"(&map), "r"(at), "r"(w.at[0]), "r"(w.at[1]), "r"(w.at[2]),          \
               "r"(w.at[3]), "r"(w.at[4]), "h"(w.offsets[0]), "h"(w.offsets[1]),                 \
               "h"(w.offsets[2]) : "memory")

// The last word of `seen` says whether exactly `bytes` arrived.
__global__ void copy(const __grid_constant__ CUtensorMap map, int rank, bool im2col, Where w,
                     unsigned bytes, unsigned* seen) {
  __shared__ alignas(1024) uint4 buffer[kBufferUnits];
  __shared__ uint64_t barrier;
  const unsigned to = __cvta_generic_to_shared(buffer), at = __cvta_generic_to_shared(&barrier);
  for (uint4& unit : buffer) unit = {};
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(at) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at), "r"(bytes));
  switch (im2col ? -rank : rank) {
    case 1: COPY("1d.shared::cluster.global", "{%3}], [%2];"); break;
    case 2: COPY("2d.shared::cluster.global", "{%3, %4}], [%2];"); break;
    case 3: COPY("3d.shared::cluster.global", "{%3, %4, %5}], [%2];"); break;
    case 4: COPY("4d.shared::cluster.global", "{%3, %4, %5, %6}], [%2];"); break;
    case 5: COPY("5d.shared::cluster.global", "{%3, %4, %5, %6, %7}], [%2];"); break;
    case -3: COPY("3d.shared::cluster.global.im2col", "{%3, %4, %5}], [%2], {%8};"); break;
    case -4: COPY("4d.shared::cluster.global.im2col", "{%3, %4, %5, %6}], [%2], {%8, %9};"); break;
    default:
      COPY("5d.shared::cluster.global.im2col", "{%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};");
  }
  unsigned done = 0;
  for (int turn = 0; turn < 100 && !done; ++turn) {
    __nanosleep(1000);
    asm volatile(
        "{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
        : "=r"(done) : "r"(at) : "memory");
  }
  for (int unit = 0; unit < kBufferUnits; ++unit) seen[unit] = buffer[unit].x;
  seen[kBufferUnits] = done;
}

int between(int low, int high) { return low + rand() % (high - low + 1); }

int main() {
  uint4* units;
  unsigned* seen;
  cudaMalloc(&units, kUnits * sizeof(uint4));
  cudaMallocHost(&seen, (kBufferUnits + 1) * sizeof(unsigned));
  number<<<kUnits / 256, 256>>>(units);
  const auto encode_im2col = DRIVER(cuTensorMapEncodeIm2col);
  const auto encode_tiled = DRIVER(cuTensorMapEncodeTiled);
  // By CUtensorMapDataType. TF32 is left out, because a copy rounds it.
  const int kElementBytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4};
  for (int trial = 0; trial < 66; ++trial) {
    const bool im2col = trial % 2;
    const int type = trial % 11, rank = im2col ? 3 + trial / 2 % 3 : 1 + trial / 2 % 5;
    const int unit = 16 / kElementBytes[type];
    cuuint64_t sizes[5], strides[5];
    cuuint32_t box[5], steps[5];
    int lower[3], upper[3], rows = 1;
    Where where{};
    unsigned offsets = 0;
    sizes[0] = between(3, 9) * unit, box[0] = between(1, 3) * unit, steps[0] = 1;
    where.at[0] = between(im2col ? 0 : -1, 3) * unit;
    strides[0] = (sizes[0] / unit + between(0, 2)) * 16;
    for (int axis = 1; axis < rank; ++axis) {
      sizes[axis] = between(4, 9), strides[axis] = strides[axis - 1] * (sizes[axis] + between(0, 1));
      box[axis] = between(1, 5), steps[axis] = between(0, 2) ? 1 : between(2, 3);
      rows *= (box[axis] - 1) / steps[axis] + 1;
      where.at[axis] = between(-1, 3);
      if (im2col && axis < rank - 1) {
        lower[axis - 1] = between(-2, 0), upper[axis - 1] = between(-1, 1);
        where.at[axis] = lower[axis - 1] + between(0, 2 / steps[axis]) * steps[axis];
        where.offsets[axis - 1] = between(0, 2);
        offsets |= where.offsets[axis - 1] << 16 / (rank - 2) * (axis - 1);
      } else if (im2col) {
        where.at[axis] = between(0, 2), steps[axis] = 1;
      }
    }
    CUtensorMap map;
    const auto element = CUtensorMapDataType(type);
    const auto promotion = CUtensorMapL2promotion(trial % 4);
    if (im2col) rows = trial % 3 ? between(8, 40) : between(260, 300);
    const CUresult status =
        im2col ? encode_im2col(&map, element, rank, units, sizes, strides, lower, upper, box[0],
                               rows, steps, {}, {}, promotion, {})
               : encode_tiled(&map, element, rank, units, sizes, strides, box, steps, {}, {},
                              promotion, {});
    const unsigned bytes = rows * box[0] * kElementBytes[type];
    if (status == CUDA_SUCCESS) copy<<<1, 1>>>(map, rank, im2col, where, bytes, seen);
    if (status != CUDA_SUCCESS || cudaDeviceSynchronize() != cudaSuccess) {
      fprintf(stderr, "copy %d failed: %d\n", trial, status);
      return 1;
    }
    printf("{\"copy\":[");
    for (int word = 0; word < 16; ++word) printf("%u,", reinterpret_cast<unsigned*>(&map)[word]);
    for (int axis = 0; axis < 5; ++axis) printf("%u,", where.at[axis]);
    printf("%u],\"box_bytes\":%u,\"units\":[", offsets, seen[kBufferUnits] ? bytes : 0);
    const unsigned* const end = std::remove(seen, seen + kBufferUnits, 0);
    for (const unsigned* each = seen; each < end; ++each) {
      printf("%u%s", *each - 1, each + 1 < end ? "," : "");
    }
    printf("]}\n");
  }
}
