// One row times a matrix that is read once. A block takes a few columns; when there are too few of
// those to fill the GPU, it takes only a range of k as well.

#include <bit>

#include "backends/cuda/gemm/general.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 512;

template <class T, int kSize>
struct alignas(kSize * sizeof(T)) Piece {
  T values[kSize];
};

struct Cut {
  /// A block's columns, and the threads that share each. Both are powers of two.
  int cols;
  int sharers;
  /// The range of k that one block sums. The grid's y axis counts the ranges.
  int depth;
  Workspace workspace;
};

/// Calls `use(col, total)` once for each of `cols` columns, with the sum of its `count` terms.
template <class Term, class Use>
__device__ void add_terms(int cols, int count, Term term, Use use) {
  const int lanes = min(kWarp, kThreads / cols);
  const int col = threadIdx.x / lanes;
  decltype(term(0, 0)) sum = 0;
#pragma unroll 4
  for (int i = threadIdx.x % lanes; i < count && col < cols; i += lanes) sum += term(col, i);
  sum = sum_over_lanes(sum, lanes);
  if (threadIdx.x % lanes == 0 && col < cols) use(col, sum);
}

/// A thread reads pieces of `kSize` elements, which lie along k or else across the columns.
template <class T, int kSize, bool kAlongDepth>
__global__ __launch_bounds__(kThreads,
                             2) void multiply_row(const __grid_constant__ Product<T> product,
                                                  const __grid_constant__ Cut cut) {
  using Values = Piece<T, kSize>;
  constexpr int kInFlight = kSize == 1 ? 64 / sizeof(T) : kAlongDepth ? 4 : 8;
  constexpr int kAlong = kAlongDepth ? kSize : 1;
  constexpr int kAcross = kAlongDepth ? 1 : kSize;
  __shared__ T partial[kThreads * (kAcross + 1)];
  const int across = cut.cols / kAcross;
  const int col = kAlongDepth ? threadIdx.x / cut.sharers : threadIdx.x % across * kAcross;
  const int sharer = kAlongDepth ? threadIdx.x % cut.sharers : threadIdx.x / across;
  const std::int64_t left = std::int64_t{blockIdx.x} * cut.cols;
  const std::int64_t start = std::int64_t{blockIdx.y} * cut.depth;
  const int depth = static_cast<int>(min(product.k - start, std::int64_t{cut.depth}));
  const int step = cut.sharers * kAlong;
  const std::int64_t b_step = kAlongDepth ? step : step * product.b.row_stride;
  const T* b = &product.b(start + sharer * kAlong, min(left + col, product.n - kAcross));
  const T* a = product.a.data + start;
  // There is room for this block beside one of the kernel before, so memory need not rest between.
  constexpr int kPrefetches = kAlongDepth || kSize == 1 ? 16 : 8;
  for (int i = 0; i < kPrefetches && sharer * kAlong + i * step < depth; ++i) {
    prefetch_to_l2(b + i * b_step);
  }
  await_earlier_kernel();
  let_next_kernel_start();

  T sums[kSize] = {};
#pragma unroll 1
  for (int k = sharer * kAlong; k < depth; k += kInFlight * step) {
    Values values[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i, b += b_step) {
      values[i] = k + i * step < depth ? load_once(reinterpret_cast<const Values*>(b)) : Values{};
    }
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) {
      using Factors = Piece<T, kAlong>;
      const Factors factors =
          k + i * step < depth ? *reinterpret_cast<const Factors*>(a + k + i * step) : Factors{};
#pragma unroll
      for (int j = 0; j < kSize; ++j) sums[j] += factors.values[j % kAlong] * values[i].values[j];
    }
  }
#pragma unroll
  for (int j = kAcross; j < kSize; ++j) sums[0] += sums[j];
#pragma unroll
  for (int j = 0; j < kAcross; ++j) partial[(col + j) * (cut.sharers + 1) + sharer] = sums[j];
  __syncthreads();

  const auto of_thread = [&](int at, int i) { return partial[at * (cut.sharers + 1) + i]; };
  const auto store = [&](int at, T sum) {
    if (left + at >= product.n) return;
    T result[] = {product.alpha * sum +
                  (product.beta == 0 ? 0 : product.beta * product.addend(0, left + at))};
    activate_linear(result, product.activation, product.slope);
    product.c(0, left + at) = result[0];
  };
  if (gridDim.y == 1) return add_terms(cut.cols, cut.sharers, of_thread, store);
  T* of_blocks = static_cast<T*>(cut.workspace.scratch) + left * gridDim.y;
  add_terms(cut.cols, cut.sharers, of_thread,
            [&](int at, T sum) { of_blocks[at * gridDim.y + blockIdx.y] = sum; });
  if (!arrives_last(cut.workspace.counters + blockIdx.x, gridDim.y)) return;
  add_terms(
      cut.cols, gridDim.y, [&](int at, int i) { return __ldcg(of_blocks + at * gridDim.y + i); },
      store);
}

template <int kSize, bool kAlongDepth, class T>
void launch_row(Stream& stream, const Product<T>& product) {
  constexpr int kPieces = kThreads * (kAlongDepth ? 1 : kSize);
  const auto power_for = [](std::int64_t count) {
    return static_cast<int>(std::bit_ceil<std::uint32_t>(std::min<std::int64_t>(count, 1 << 30)));
  };
  // Threads get four loads each before they get company, and a warp reads whole cache lines.
  const int useful_sharers = power_for(divide_up(product.k, kAlongDepth ? 4 * kSize : 4));
  const int multiprocessors = stream.gpu().multiprocessors;
  // From the L2 cache, a sector will do, and more blocks spare cutting k.
  const int filling_cols = power_for(divide_up(product.n, multiprocessors));
  const bool is_small = product.n * product.k * sizeof(T) <= 16 << 20;
  const int fewest_cols =
      kAlongDepth
          ? std::min(kThreads / kWarp, filling_cols)
          : std::min({kWarp, power_for(product.n), is_small ? std::max(8, filling_cols) : kWarp});
  Cut cut{.cols = std::clamp(kPieces / useful_sharers, fewest_cols, kThreads)};
  cut.sharers = kPieces / cut.cols;
  const std::int64_t groups = divide_up(product.n, cut.cols);
  const std::int64_t step = cut.sharers * (kAlongDepth ? kSize : 1);
  constexpr std::int64_t kMostDepth = 1 << 30;
  // Cut along k to fill the GPU once; or, while blocks stay long, to even out several turns.
  const std::int64_t group_bytes = product.k * cut.cols * std::int64_t{sizeof(T)};
  // Joining parts takes as long as one block takes to read this much.
  constexpr std::int64_t kJoiningBytes = 96 << 10;
  const std::int64_t filling = group_bytes < kJoiningBytes ? 1 : multiprocessors / groups;
  const std::int64_t parts =
      std::max({divide_up(product.k, kMostDepth),
                std::min(filling, product.k * cut.cols / (4 * kThreads * kSize)),
                std::min(8 * multiprocessors / groups, group_bytes / (600 << 10))});
  cut.depth = static_cast<int>(round_up(divide_up(product.k, parts), step));
  if (parts > 1) cut.workspace = stream.workspace();
  stream.launch(multiply_row<T, kSize, kAlongDepth>,
                {blocks(groups, divide_up(product.k, cut.depth)), kThreads}, product, cut);
}

}  // namespace

template <class T>
bool try_as_vector(Stream& stream, const Product<T>& product) {
  constexpr int kWide = 16 / sizeof(T);
  const Matrices<const T>& b = product.b;
  const bool along_depth = b.row_stride == 1;
  if (product.batch != 1 || product.m != 1 || product.k == 0 || product.a.col_stride != 1 ||
      (!along_depth && b.col_stride != 1 && product.n > 1)) {
    return false;
  }
  const auto is_aligned = [](const T* data, std::int64_t stride, std::int64_t length) {
    return reinterpret_cast<std::uintptr_t>(data) % 16 == 0 && (stride | length) % kWide == 0;
  };
  const bool is_wide = along_depth ? is_aligned(b.data, product.n > 1 ? b.col_stride : 0, 0) &&
                                         is_aligned(product.a.data, 0, product.k)
                                   : is_aligned(b.data, b.row_stride, product.n);
  if (along_depth) {
    (is_wide ? launch_row<kWide, true, T> : launch_row<1, true, T>)(stream, product);
  } else {
    (is_wide ? launch_row<kWide, false, T> : launch_row<1, false, T>)(stream, product);
  }
  return true;
}

template bool try_as_vector(Stream&, const Product<float>&);
template bool try_as_vector(Stream&, const Product<double>&);

}  // namespace ferry::cuda
