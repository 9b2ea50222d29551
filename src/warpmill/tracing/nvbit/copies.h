// Which of the GPU's memory a copy or a memset reads and writes.
#pragma once

#include "nvbit.h"
#include "touches.h"

namespace warpmill {

struct Copy {
  Rows from;
  Rows to;
  CUstream stream = nullptr;
};

inline CUdeviceptr if_on_device(CUdeviceptr address) {
  unsigned type = 0;
  cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  return type == CU_MEMORYTYPE_DEVICE ? address : 0;
}

// One end of a copy in two dimensions.
inline Rows rows_of(CUmemorytype type, CUdeviceptr start, size_t offset, Rows rows) {
  const bool is_linear = type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED;
  rows.address = is_linear && if_on_device(start) ? start + offset : 0;
  return rows;
}

inline Copy describe_planes(const CUDA_MEMCPY2D& c) {
  return {rows_of(c.srcMemoryType, c.srcDevice, c.srcY * c.srcPitch + c.srcXInBytes,
                  {0, c.WidthInBytes, c.srcPitch, c.Height}),
          rows_of(c.dstMemoryType, c.dstDevice, c.dstY * c.dstPitch + c.dstXInBytes,
                  {0, c.WidthInBytes, c.dstPitch, c.Height})};
}

// A call has four forms, whose parameters start alike: on either kind of default stream, and
// either waiting or not. In each case `p` is those parameters.
#define FORMS(waiting, queued, ...)                              \
  case API_CUDA_##queued:                                        \
  case API_CUDA_##queued##_ptsz:                                 \
    stream = static_cast<const queued##_params*>(params)->hStream; \
    [[fallthrough]];                                             \
  case API_CUDA_##waiting:                                       \
  case API_CUDA_##waiting##_ptds: {                              \
    const auto& p = *static_cast<const waiting##_params*>(params); \
    Copy copy = __VA_ARGS__;                                     \
    copy.stream = stream;                                        \
    return copy;                                                 \
  }

// Empty for any other call.
inline Copy describe_copy(nvbit_api_cuda_t call, const void* params) {
  CUstream stream = nullptr;
  switch (call) {
    FORMS(cuMemcpy, cuMemcpyAsync,
          {{if_on_device(p.src), p.ByteCount}, {if_on_device(p.dst), p.ByteCount}})
    FORMS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, {{}, {p.dstDevice, p.ByteCount}})
    FORMS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, {{p.srcDevice, p.ByteCount}, {}})
    FORMS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
          {{p.srcDevice, p.ByteCount}, {p.dstDevice, p.ByteCount}})
    FORMS(cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, describe_planes(*p.pCopy))
    FORMS(cuMemsetD8_v2, cuMemsetD8Async, {{}, {p.dstDevice, p.N}})
    FORMS(cuMemsetD16_v2, cuMemsetD16Async, {{}, {p.dstDevice, 2 * p.N}})
    FORMS(cuMemsetD32_v2, cuMemsetD32Async, {{}, {p.dstDevice, 4 * p.N}})
    FORMS(cuMemsetD2D8_v2, cuMemsetD2D8Async, {{}, {p.dstDevice, p.Width, p.dstPitch, p.Height}})
    case API_CUDA_cuMemcpy2D_v2:
    case API_CUDA_cuMemcpy2D_v2_ptds:
      return describe_planes(*static_cast<const cuMemcpy2D_v2_params*>(params)->pCopy);
    default:
      return {};
  }
}

#undef FORMS

}  // namespace warpmill
