// With a few terms to a sum, a product only writes its result. A thread keeps a few columns of B in
// registers and goes down the rows.

#include "backends/cuda/gemm/general.cuh"
#include "backends/cuda/gemm/piece.cuh"

namespace ferry::cuda {
namespace {

constexpr int kThreads = 256;
template <class T>
constexpr int kMostDepth = sizeof(T) == 4 ? 12 : 8;

/// The blocks that cover a matrix.
struct Cover {
  unsigned across;
  unsigned down;
};

/// A block's x axis goes along the rows, so that its threads write neighbours, its y axis down
/// them, and its z axis through a stack of small matrices. A thread has `kPieces` of `kSize`
/// columns.
template <class T, int kOwnRows, int kPieces, int kSize, int kDepth>
__global__ __launch_bounds__(kThreads) void multiply_columns(
    const __grid_constant__ Product<T> product, const Cover cover) {
  using Values = Piece<T, kSize>;
  constexpr int kOwnCols = kPieces * kSize;
  const int width = static_cast<int>(blockDim.x) * kSize;
  const unsigned band = blockIdx.x / cover.across;
  const std::int64_t matrix = std::int64_t{band / cover.down} * blockDim.z + threadIdx.z;
  const std::int64_t left =
      std::int64_t{blockIdx.x % cover.across} * kPieces * width + threadIdx.x * kSize;
  const std::int64_t top = std::int64_t{band % cover.down} * kOwnRows * blockDim.y + threadIdx.y;
  const int rows = static_cast<int>(min(product.m - top, std::int64_t{kOwnRows * kThreads}));
  const int cols = static_cast<int>(min(product.n - left, std::int64_t{kOwnCols * kThreads}));
  await_earlier_kernel();
  if (matrix >= product.batch || cols <= 0 || rows <= 0) return;
  const auto has_row = [&](int i) { return i == 0 || i * static_cast<int>(blockDim.y) < rows; };
  const auto has_piece = [&](int j) { return j == 0 || j * width < cols; };

  // In place of a row or a piece that it lacks, a thread reads its first again.
  const T* a[kOwnRows];
  const T* b[kPieces];
#pragma unroll
  for (int i = 0; i < kOwnRows; ++i) {
    a[i] = product.a.from(top + (has_row(i) ? i * blockDim.y : 0), 0, matrix).data;
  }
#pragma unroll
  for (int j = 0; j < kPieces; ++j) {
    b[j] = product.b.from(0, left + (has_piece(j) ? j * width : 0), matrix).data;
  }
  T sums[kOwnRows * kOwnCols] = {};
#pragma unroll
  for (int k = 0; k < kDepth; ++k) {
    Values factors[kPieces];
#pragma unroll
    for (int j = 0; j < kPieces; ++j) {
      factors[j] = *reinterpret_cast<const Values*>(b[j] + k * product.b.row_stride);
    }
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
      const T value = a[i][k * product.a.col_stride];
#pragma unroll
      for (int j = 0; j < kOwnCols; ++j) {
        sums[i * kOwnCols + j] += value * factors[j / kSize].values[j % kSize];
      }
    }
  }

  // Calls `use(first sum, first element)` for this thread's pieces of a matrix.
  const auto go_through = [&](auto matrices, auto use) {
    auto* next = matrices.from(top, left, matrix).data;
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i, next += blockDim.y * matrices.row_stride) {
#pragma unroll
      for (int j = 0; j < kPieces; ++j) {
        if (has_row(i) && has_piece(j)) use(sums + i * kOwnCols + j * kSize, next + j * width);
      }
    }
  };
#pragma unroll
  for (T& sum : sums) sum *= product.alpha;
  if (product.beta != 0) {
    go_through(product.addend, [&](T* sum, const T* addend) {
      const Values old = *reinterpret_cast<const Values*>(addend);
#pragma unroll
      for (int i = 0; i < kSize; ++i) sum[i] += product.beta * old.values[i];
    });
  }
  activate_linear(sums, product.activation, product.slope);
  go_through(product.c, [](const T* sum, T* result) {
    Values values;
#pragma unroll
    for (int i = 0; i < kSize; ++i) values.values[i] = sum[i];
    *reinterpret_cast<Values*>(result) = values;
  });
}

/// A block is at most `widest` threads wide.
template <int kOwnRows, int kPieces, int kSize = 1, class T>
void launch_columns(Stream& stream, const Product<T>& product, int widest = kThreads) {
  constexpr int kOwnCols = kPieces * kSize;
  const auto fit = [](std::int64_t count, unsigned room) {
    return static_cast<unsigned>(std::min<std::int64_t>(count, room));
  };
  Cover cover{blocks(divide_up(product.n, kOwnCols * widest)).x};
  const std::int64_t width = divide_up(product.n, kOwnCols * cover.across);
  // Whole sectors, unless the rows are whole and follow one another.
  dim3 threads(cover.across == 1 && kPieces == 1 ? width : round_up(width, 32 / sizeof(T)));
  cover.down = blocks(divide_up(product.m, kOwnRows * (kThreads / threads.x))).x;
  threads.y = static_cast<unsigned>(divide_up(product.m, std::int64_t{kOwnRows} * cover.down));
  // CUDA's limit on this axis is 64.
  threads.z = fit(product.batch, std::min(64U, kThreads / threads.x / threads.y));
  with_constant<kMostDepth<T>>(product.k, [&]<int kDepth>() {
    stream.launch(
        multiply_columns<T, kOwnRows, kPieces, kSize, kDepth>,
        {blocks(divide_up(product.batch, threads.z) * cover.down * cover.across), threads}, product,
        cover);
  });
}

}  // namespace

template <class T>
bool try_as_shallow(Stream& stream, const Product<T>& product) {
  // A small product is done sooner by more threads.
  const bool is_small =
      product.batch * product.m * product.n <= 8 * kThreads * stream.gpu().multiprocessors;
  // The limits are where its times cross those of full tiles on an H200. Those read B in order
  // whichever way it lies.
  const bool fills_tiles = !is_small && product.m > 48 && product.n > 16;
  const int depth_beside_tiles = sizeof(T) == 8 ? 5 : product.b.col_stride == 1 ? 10 : 7;
  const int most_depth = fills_tiles ? depth_beside_tiles : kMostDepth<T>;
  if (product.k == 0 || product.k > most_depth || product.c.col_stride != 1) return false;
  const auto is_wide = [&](const auto& matrices) {
    return matrices.col_stride == 1 && has_wide_pieces(matrices, matrices.row_stride, product.n);
  };
  if (is_small) {
    launch_columns<2, 1>(stream, product);
  } else if (is_wide(product.b) && is_wide(product.c) && is_wide(product.addend)) {
    launch_columns<4, 1, kWide<T>>(stream, product);
  } else if (product.n < (sizeof(T) == 4 ? 16 : 64)) {
    launch_columns<8, 1>(stream, product);
  } else {
    launch_columns<4, 4>(stream, product, product.m <= 48 ? 2 * kWarp : kWarp);
  }
  return true;
}

template bool try_as_shallow(Stream&, const Product<float>&);
template bool try_as_shallow(Stream&, const Product<double>&);

}  // namespace ferry::cuda
