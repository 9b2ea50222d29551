// Calling the CUDA driver from within the tool.
#pragma once

#include "nvbit.h"
#include "output.h"
#include "status.h"

namespace warpmill {

inline const char* error_name(CUresult status) {
  const char* name = "an unknown CUDA error";
  cuGetErrorName(status, &name);
  return name;
}

inline void check(CUresult status, const char* doing) {
  if (status != CUDA_SUCCESS) fail(std::string(error_name(status)) + " while " + doing);
}

// This never ends if a kernel waits for something that the program has yet to do.
inline CUresult wait_for_kernels() {
  const During waiting(kWaiting);
  return cuCtxSynchronize();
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
