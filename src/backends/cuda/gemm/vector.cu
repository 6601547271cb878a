// One row times a matrix, read once in 16-byte pieces. A block takes 32 columns of the matrix
// through all of k, so no sums pass between blocks.

#include "backends/cuda/gemm/general.cuh"

namespace ferry::cuda {
namespace {

constexpr int kCols = 32;
constexpr int kThreads = kCols * kWarp;

template <class T>
struct alignas(16) Piece {
  static constexpr int kSize = 16 / sizeof(T);
  T values[kSize];
};

/// Where columns are contiguous: a warp to each.
template <class T>
__device__ T sum_along_column(const Product<T>& product, std::int64_t left) {
  const auto* column = reinterpret_cast<const Piece<T>*>(
      &product.b(0, min(left + threadIdx.x / kWarp, product.n - 1)));
  const auto* row = reinterpret_cast<const Piece<T>*>(product.a.data);
  T sums[Piece<T>::kSize] = {};
#pragma unroll 4
  for (int i = threadIdx.x % kWarp; i < product.k / Piece<T>::kSize; i += kWarp) {
    const Piece<T> values = load_once(column + i);
    const Piece<T> factors = row[i];
#pragma unroll
    for (int j = 0; j < Piece<T>::kSize; ++j) sums[j] += factors.values[j] * values.values[j];
  }
#pragma unroll
  for (int j = 1; j < Piece<T>::kSize; ++j) sums[0] += sums[j];
  return sums[0];
}

/// Where rows are: threads share out the rows, and then hand each column's sums to its warp.
template <class T>
__device__ T sum_across_rows(const Product<T>& product, std::int64_t left) {
  constexpr int kAcross = kCols / Piece<T>::kSize;
  constexpr int kDown = kThreads / kAcross;
  __shared__ T partial[kCols][kDown + 1];
  const int col = threadIdx.x % kAcross * Piece<T>::kSize;
  const int first_row = threadIdx.x / kAcross;
  const T* column = &product.b(0, min(left + col, product.n - Piece<T>::kSize));
  T sums[Piece<T>::kSize] = {};
#pragma unroll 8
  for (int row = first_row; row < product.k; row += kDown) {
    const Piece<T> values =
        load_once(reinterpret_cast<const Piece<T>*>(column + row * product.b.row_stride));
#pragma unroll
    for (int j = 0; j < Piece<T>::kSize; ++j) sums[j] += product.a.data[row] * values.values[j];
  }
#pragma unroll
  for (int j = 0; j < Piece<T>::kSize; ++j) partial[col + j][first_row] = sums[j];
  __syncthreads();
  T sum = 0;
  for (int i = threadIdx.x % kWarp; i < kDown; i += kWarp) sum += partial[threadIdx.x / kWarp][i];
  return sum;
}

template <class T>
__global__ __launch_bounds__(kThreads,
                             1) void multiply_row(const __grid_constant__ Product<T> product) {
  await_earlier_kernel();
  const std::int64_t left = std::int64_t{blockIdx.x} * kCols;
  const T sum = sum_over_lanes(product.b.row_stride == 1 ? sum_along_column(product, left)
                                                         : sum_across_rows(product, left));
  const std::int64_t col = left + threadIdx.x / kWarp;
  if (threadIdx.x % kWarp != 0 || col >= product.n) return;
  T result[] = {product.alpha * sum +
                (product.beta == 0 ? 0 : product.beta * product.addend(0, col))};
  activate_linear(result, product.activation, product.slope);
  product.c(0, col) = result[0];
}

}  // namespace

template <class T>
bool try_as_vector(Stream& stream, const Product<T>& product) {
  const auto is_whole = [](std::int64_t elements) { return elements % Piece<T>::kSize == 0; };
  const auto is_aligned = [](const T* data) {
    return reinterpret_cast<std::uintptr_t>(data) % 16 == 0;
  };
  const Matrices<const T>& b = product.b;
  const bool comes_in_pieces =
      b.row_stride == 1
          ? is_whole(b.col_stride) && is_whole(product.k) && is_aligned(product.a.data)
          : b.col_stride == 1 && is_whole(b.row_stride) && is_whole(product.n);
  const std::int64_t block_count = divide_up(product.n, kCols);
  const bool fills_gpu = 4 * block_count >= 3 * stream.gpu().multiprocessors && product.k >= 512;
  if (product.batch != 1 || product.m != 1 || product.a.col_stride != 1 || product.k > 1 << 16 ||
      !fills_gpu || !comes_in_pieces || !is_aligned(b.data)) {
    return false;
  }
  stream.launch(multiply_row<T>, {blocks(block_count), kThreads}, product);
  return true;
}

template bool try_as_vector(Stream&, const Product<float>&);
template bool try_as_vector(Stream&, const Product<double>&);

}  // namespace ferry::cuda
