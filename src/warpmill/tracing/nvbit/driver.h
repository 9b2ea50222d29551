// Calling the CUDA driver from within the tool.
#pragma once

#include "nvbit.h"
#include "output.h"

namespace warpmill {

inline const char* error_name(CUresult status) {
  const char* name = "an unknown CUDA error";
  cuGetErrorName(status, &name);
  return name;
}

inline void check(CUresult status, const char* doing) {
  if (status != CUDA_SUCCESS) fail(std::string(error_name(status)) + " while " + doing);
}

// A kernel may first be instrumented during a stream capture, which forbids allocating.
class OutsideCapture {
 public:
  OutsideCapture() { cuThreadExchangeStreamCaptureMode(&mode_); }
  ~OutsideCapture() { cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace warpmill
