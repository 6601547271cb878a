#include "backends/opencl/driver/api.hpp"

#include "runtime/fail.hpp"

namespace ferry::opencl {
namespace {

/// The errors that a device or its driver may cause. Others are left as numbers.
std::string name_of(cl_int code) {
#define FERRY_NAME(error) \
  case error: return #error
  switch (code) {
    FERRY_NAME(CL_DEVICE_NOT_AVAILABLE);
    FERRY_NAME(CL_COMPILER_NOT_AVAILABLE);
    FERRY_NAME(CL_OUT_OF_RESOURCES);
    FERRY_NAME(CL_PROFILING_INFO_NOT_AVAILABLE);
    FERRY_NAME(CL_BUILD_PROGRAM_FAILURE);
    FERRY_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    FERRY_NAME(CL_INVALID_VALUE);
    FERRY_NAME(CL_INVALID_COMMAND_QUEUE);
    FERRY_NAME(CL_INVALID_BINARY);
    FERRY_NAME(CL_INVALID_BUILD_OPTIONS);
    FERRY_NAME(CL_INVALID_ARG_SIZE);
    FERRY_NAME(CL_INVALID_KERNEL_ARGS);
    FERRY_NAME(CL_INVALID_WORK_GROUP_SIZE);
    FERRY_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    FERRY_NAME(CL_INVALID_BUFFER_SIZE);
    FERRY_NAME(CL_INVALID_OPERATION);
    default: return fmt::format("error {}", code);
  }
#undef FERRY_NAME
}

}  // namespace

void fail_on_driver(const std::string& who, const cl::Error& error) {
  if (error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE) {
    fail<OutOfMemory>("{} is out of memory", who);
  }
  if (error.err() == CL_OUT_OF_HOST_MEMORY) {
    fail<OutOfMemory>("the driver of {} is out of host memory", who);
  }
  fail<DeviceError>("{}: {} failed with {}", who, error.what(), name_of(error.err()));
}

}  // namespace ferry::opencl
