// cuBLAS, cuSPARSE, NPP and CUB, called as their manuals advise. Each returns its library's status.

#include <cublas_v2.h>
#include <cusparse.h>
#include <nppi_filtering_functions.h>

#include <cstdint>
#include <cub/device/device_reduce.cuh>

struct Spmv {
  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t x;
  cusparseDnVecDescr_t y;
  cudaDataType type;
  cusparseSpMVAlg_t algorithm;
  void* buffer;
};

namespace {

const void* scalar(cudaDataType type, int value) {
  static constexpr float kFloats[] = {0, 1};
  static constexpr double kDoubles[] = {0, 1};
  return type == CUDA_R_64F ? static_cast<const void*>(kDoubles + value) : kFloats + value;
}

struct SumOfBytes {
  __device__ unsigned operator()(unsigned word) const { return __dp4a(word, 0x01010101U, 0U); }
};

}  // namespace

extern "C" {

/// Row-major, as the product of the transposes.
int cublas_gemm(cudaStream_t stream, int is_double, int allow_tf32, int count, int m, int n, int k,
                int a_by_columns, int b_by_columns, const void* a, const void* b, void* c,
                void* workspace, std::size_t workspace_bytes) {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) cublasCreate(&handle);
  cublasSetStream(handle, stream);
  cublasSetWorkspace(handle, workspace, workspace_bytes);
  const cudaDataType type = is_double != 0 ? CUDA_R_64F : CUDA_R_32F;
  const cublasComputeType_t compute = is_double != 0    ? CUBLAS_COMPUTE_64F
                                      : allow_tf32 != 0 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                        : CUBLAS_COMPUTE_32F;
  const auto turn = [](int by_columns) { return by_columns != 0 ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const int a_stride = a_by_columns != 0 ? m : k;
  const int b_stride = b_by_columns != 0 ? k : n;
  if (count == 1) {
    return cublasGemmEx(handle, turn(b_by_columns), turn(a_by_columns), n, m, k, scalar(type, 1), b,
                        type, b_stride, a, type, a_stride, scalar(type, 0), c, type, n, compute,
                        CUBLAS_GEMM_DEFAULT);
  }
  return cublasGemmStridedBatchedEx(handle, turn(b_by_columns), turn(a_by_columns), n, m, k,
                                    scalar(type, 1), b, type, b_stride, std::int64_t{k} * n, a,
                                    type, a_stride, std::int64_t{m} * k, scalar(type, 0), c, type,
                                    n, std::int64_t{m} * n, count, compute, CUBLAS_GEMM_DEFAULT);
}

/// Preprocesses a CSR matrix for algorithm 1 or 2, or with algorithm 0 takes sliced ELL of `slots`
/// slots in slices of `slice_rows`. The plan lives until the process ends.
Spmv* cusparse_plan(int is_double, int algorithm, int rows, int cols, int entries, int slots,
                    int slice_rows, void* starts, void* columns, void* values, void* x, void* y) {
  auto* plan = new Spmv{};
  auto& [handle, matrix, input, output, type, chosen, buffer] = *plan;
  type = is_double != 0 ? CUDA_R_64F : CUDA_R_32F;
  static cusparseHandle_t shared_handle = nullptr;
  if (shared_handle == nullptr) cusparseCreate(&shared_handle);
  handle = shared_handle;
  cusparseSetStream(handle, nullptr);
  if (algorithm == 0) {
    chosen = CUSPARSE_SPMV_SELL_ALG1;
    cusparseCreateSlicedEll(&matrix, rows, cols, entries, slots, slice_rows, starts, columns,
                            values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, type);
  } else {
    chosen = algorithm == 1 ? CUSPARSE_SPMV_CSR_ALG1 : CUSPARSE_SPMV_CSR_ALG2;
    cusparseCreateCsr(&matrix, rows, cols, entries, starts, columns, values, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type);
  }
  cudaDeviceSynchronize();
  cusparseCreateDnVec(&input, cols, x, type);
  cusparseCreateDnVec(&output, rows, y, type);
  std::size_t bytes = 0;
  cusparseSpMV_bufferSize(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, scalar(type, 1), matrix, input,
                          scalar(type, 0), output, type, chosen, &bytes);
  cudaMalloc(&buffer, bytes);
  cusparseSpMV_preprocess(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, scalar(type, 1), matrix, input,
                          scalar(type, 0), output, type, chosen, buffer);
  cudaDeviceSynchronize();
  return plan;
}

int cusparse_spmv(cudaStream_t stream, const Spmv* plan) {
  const auto& [handle, matrix, x, y, type, algorithm, buffer] = *plan;
  cusparseSetStream(handle, stream);
  return cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, scalar(type, 1), matrix, x,
                      scalar(type, 0), y, type, algorithm, buffer);
}

/// One fused call that gives 16-bit magnitudes. Narrowing them to bytes is not charged to NPP.
int npp_sobel(cudaStream_t stream, int height, int width, const std::uint8_t* image,
              std::int16_t* magnitudes) {
  static const cudaDeviceProp gpu = [] {
    cudaDeviceProp properties{};
    cudaGetDeviceProperties(&properties, 0);
    return properties;
  }();
  const NppStreamContext context{stream,
                                 0,
                                 gpu.multiProcessorCount,
                                 gpu.maxThreadsPerMultiProcessor,
                                 gpu.maxThreadsPerBlock,
                                 gpu.sharedMemPerBlock,
                                 gpu.major,
                                 gpu.minor,
                                 cudaStreamNonBlocking};
  return nppiGradientVectorSobelBorder_8u16s_C1R_Ctx(
      image, width, {width, height}, {0, 0}, nullptr, 0, nullptr, 0, magnitudes, 2 * width, nullptr,
      0, {width, height}, NPP_MASK_SIZE_3_X_3, nppiNormL2, NPP_BORDER_REPLICATE, context);
}

/// `by_words` adds four bytes at a time, for data whose size is a multiple of four.
int cub_sum(cudaStream_t stream, int by_words, std::int64_t size, const std::uint8_t* data,
            unsigned* sum, void* workspace, std::size_t workspace_bytes) {
  if (by_words == 0) {
    return cub::DeviceReduce::Sum(workspace, workspace_bytes, data, sum, size, stream);
  }
  return cub::DeviceReduce::TransformReduce(workspace, workspace_bytes,
                                            reinterpret_cast<const unsigned*>(data), sum, size / 4,
                                            cuda::std::plus<>{}, SumOfBytes{}, 0U, stream);
}
}
