// A few rows times a wide matrix, where a tile would be mostly padding. A lane keeps the sums of a
// column or two, and a block's warps share out k.

#include "backends/cuda/gemm/general.cuh"

namespace ferry::cuda {
namespace {

constexpr int kMostWarps = 16;
constexpr int kResidentWarps = 32;
/// The rows of B that a warp loads at once.
constexpr int kSteps = 8;

template <class T>
constexpr int kOwnCols = 8 / sizeof(T);
template <class T>
constexpr int kCols = kOwnCols<T> * kWarp;

template <class T, int kRows>
__global__ __launch_bounds__(kMostWarps* kWarp, kResidentWarps / kMostWarps) void multiply_rows(
    const __grid_constant__ Product<T> product, const unsigned blocks_across) {
  extern __shared__ __align__(16) std::byte shared[];
  auto* of_warps = reinterpret_cast<T(*)[kRows][kCols<T>]>(shared);
  const unsigned matrix = blockIdx.x / blocks_across;
  const std::int64_t left = std::int64_t{blockIdx.x % blocks_across} * kCols<T>;
  const int cols = static_cast<int>(min(product.n - left, std::int64_t{kCols<T>}));
  const int depth = static_cast<int>(product.k);
  const int lane = threadIdx.x;
  const int warps = blockDim.y;
  // A's values reach the lanes through shared memory, which hands out several with each load.
  constexpr int kOwnFactors = divide_up(kRows * kSteps, kWarp);
  T* factors = of_warps[threadIdx.y][0];
  T sums[kRows][kOwnCols<T>] = {};
  await_earlier_kernel();
  let_next_kernel_start();
#pragma unroll 1
  for (int first = threadIdx.y * kSteps; first < depth; first += warps * kSteps) {
    T own_factors[kOwnFactors];
#pragma unroll
    for (int i = 0; i < kOwnFactors; ++i) {
      const int row = (lane + i * kWarp) / kSteps;
      const int k = first + lane % kSteps;
      own_factors[i] = row < kRows && k < depth ? *product.a.from(row, k, matrix).data : 0;
    }
    const T* b = product.b.from(first, 0, matrix).data + left + lane;
    T values[kSteps][kOwnCols<T>];
#pragma unroll
    for (int i = 0; i < kSteps; ++i, b += product.b.row_stride) {
#pragma unroll
      for (int j = 0; j < kOwnCols<T>; ++j) {
        values[i][j] = first + i < depth && lane + j * kWarp < cols ? b[j * kWarp] : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < kOwnFactors; ++i) factors[lane + i * kWarp] = own_factors[i];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kRows * kSteps; ++i) {
#pragma unroll
      for (int j = 0; j < kOwnCols<T>; ++j)
        sums[i / kSteps][j] += factors[i] * values[i % kSteps][j];
    }
    __syncwarp();
  }
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
#pragma unroll
    for (int j = 0; j < kOwnCols<T>; ++j)
      of_warps[threadIdx.y][row][lane + j * kWarp] = sums[row][j];
  }
  __syncthreads();
  for (int i = threadIdx.y * kWarp + lane; i < kRows * kCols<T>; i += warps * kWarp) {
    const int row = i / kCols<T>;
    const int col = i % kCols<T>;
    if (col >= cols) continue;
    T sum = 0;
#pragma unroll 4
    for (int warp = 0; warp < warps; ++warp) sum += of_warps[warp][row][col];
    product.store(row, left + col, matrix, sum);
  }
}

}  // namespace

template <class T>
bool try_as_few_rows(Stream& stream, const Product<T>& product) {
  // The limits are where its times cross those of the tiles on an H200.
  constexpr int kMostRows = sizeof(T) == 4 ? 8 : 5;
  constexpr int kMostDepth = 2048;
  const std::int64_t across = divide_up(product.n, kCols<T>);
  const std::int64_t count = product.batch * across;
  const int multiprocessors = stream.gpu().multiprocessors;
  const bool fills_gpu = 2 * count >= multiprocessors;
  if (product.m > kMostRows || product.n * kOwnCols<T> < 4 * product.m || product.k == 0 ||
      product.k > (fills_gpu ? kMostDepth : 256 * kOwnCols<T>) || product.b.col_stride != 1) {
    return false;
  }
  // If it can be, all blocks are resident at once.
  const std::int64_t fitting = kResidentWarps / divide_up(count, multiprocessors);
  const int warps =
      static_cast<int>(std::min<std::int64_t>({fitting >= 3      ? fitting
                                               : product.k < 100 ? 2
                                                                 : 4,
                                               kMostWarps, divide_up(product.k, kSteps)}));
  with_constant<kMostRows>(product.m, [&]<int kRows>() {
    stream.launch(multiply_rows<T, kRows>,
                  {.grid = blocks(count),
                   .threads = dim3(kWarp, warps),
                   .shared_bytes = warps * kRows * kCols<T> * int{sizeof(T)}},
                  product, static_cast<unsigned>(across));
  });
  return true;
}

template bool try_as_few_rows(Stream&, const Product<float>&);
template bool try_as_few_rows(Stream&, const Product<double>&);

}  // namespace ferry::cuda
