// One row times a matrix that is read once, or a stack of such products. A team of threads takes a
// few columns; when there are too few teams to fill the GPU, it takes only a range of k as well.
// Several rows each have teams of their own, and meet in the caches.

#include "backends/cuda/gemm/general.cuh"
#include "backends/cuda/gemm/piece.cuh"
#include "backends/cuda/gemm/teams.hpp"

namespace ferry::cuda {
namespace {

/// How a thread reads B: in pieces that lie along k or else across the columns, a few side by side.
template <class T, int kPieceSize, bool kIsAlongDepth, int kPieceCount>
struct Reading {
  static constexpr int kSize = kPieceSize;
  static constexpr bool kAlongDepth = kIsAlongDepth;
  static constexpr int kPieces = kPieceCount;
  /// A piece's extent.
  static constexpr int kDepth = kAlongDepth ? kSize : 1;
  static constexpr int kWidth = kAlongDepth ? 1 : kSize;
  static constexpr int kCols = kPieces * kWidth;
  /// The steps along k in a round, whose loads are on their way together.
  static constexpr int kSteps = 64 / (kPieces * kSize * sizeof(T));
};

/// Adds up the sums of `count` threads that lie `spacing` apart, in the first of them.
template <class T, int kCols>
__device__ void add_sharers(T (&sums)[kCols], int spacing, int count, bool is_first) {
  extern __shared__ __align__(16) std::byte shared[];
  const int span = spacing * count;
#pragma unroll 1
  for (; spacing < min(span, kWarp); spacing *= 2) {
#pragma unroll
    for (T& sum : sums) sum += __shfl_xor_sync(kAllLanes, sum, spacing);
  }
  if (spacing == span) return;
  auto* own = reinterpret_cast<Piece<T, kCols>*>(shared) + threadIdx.x;
#pragma unroll
  for (int j = 0; j < kCols; ++j) own->values[j] = sums[j];
  __syncthreads();
  if (!is_first) return;
#pragma unroll 4
  for (int other = spacing; other < span; other += spacing) {
#pragma unroll
    for (int j = 0; j < kCols; ++j) sums[j] += own[other].values[j];
  }
}

/// The same for the teams that share out k, each a whole block. True in the last to arrive.
template <class T, int kCols>
__device__ bool add_blocks(T (&sums)[kCols], const Teams& teams, const Workspace& workspace,
                           int place, int sharer, int spacing) {
  const int across = 1 << teams.log_across;
  T* of_blocks =
      static_cast<T*>(workspace.scratch) + blockIdx.x * gridDim.y * kCols * across + place;
#pragma unroll
  for (int j = 0; j < kCols; ++j) {
    if (sharer == 0) of_blocks[(blockIdx.y * kCols + j) * across] = sums[j];
    sums[j] = 0;
  }
  if (!arrives_last(workspace.counters + blockIdx.x, gridDim.y)) return false;
#pragma unroll 4
  for (int part = sharer; part < gridDim.y; part += 1 << teams.log_sharers) {
#pragma unroll
    for (int j = 0; j < kCols; ++j) sums[j] += __ldcg(of_blocks + (part * kCols + j) * across);
  }
  add_sharers(sums, spacing, 1 << teams.log_sharers, sharer == 0);
  return true;
}

/// Loads the element at `index`, or gives zero. The compiler would spend five instructions on the
/// address, and short sums are bound by those.
template <class Value>
__device__ Value load_strided(const void* first, int index, int stride_bytes, bool is_inside) {
  const Value* address = nullptr;
  asm("mad.wide.s32 %0, %1, %2, %3;" : "=l"(address) : "r"(index), "r"(stride_bytes), "l"(first));
  __builtin_assume(__isGlobal(address));
  return is_inside ? *address : Value{};
}

template <class T, class R>
__global__ __launch_bounds__(
    Teams::kMostThreads,
    Teams::kResidentThreads /
        Teams::kMostThreads) void multiply_row(const __grid_constant__ Product<T> product,
                                               const Teams teams, const Workspace workspace) {
  // Neighbouring lanes read neighbours in memory.
  const int across = 1 << teams.log_across;
  const int sharers = 1 << teams.log_sharers;
  const int log_team = teams.log_across + teams.log_sharers;
  const int place =
      (R::kAlongDepth ? threadIdx.x >> teams.log_sharers : threadIdx.x) & (across - 1);
  const int sharer =
      (R::kAlongDepth ? threadIdx.x : threadIdx.x >> teams.log_across) & (sharers - 1);
  const unsigned own_team = blockIdx.x * (blockDim.x >> log_team) + (threadIdx.x >> log_team);
  // Threads past the edges read what others do, and store nothing.
  const unsigned team = min(own_team, teams.count - 1);
  const unsigned line = teams.count == teams.per_row ? 0 : team / teams.per_row;
  const unsigned matrix = product.m == 1 ? line : line / static_cast<unsigned>(product.m);
  const unsigned row = line - matrix * static_cast<unsigned>(product.m);
  const std::int64_t left = std::int64_t{team - line * teams.per_row} * across * R::kCols;
  const int cols = static_cast<int>(min(product.n - left, std::int64_t{across * R::kCols}));
  const auto col_of = [&](int piece) { return (place + piece * across) * R::kWidth; };

  const std::int64_t start = std::int64_t{blockIdx.y} * teams.depth;
  const int depth = static_cast<int>(min(product.k - start, std::int64_t{teams.depth}));
  const int a_stride = static_cast<int>(product.a.col_stride * sizeof(T));
  const int b_stride =
      R::kAlongDepth ? sizeof(T) : static_cast<int>(product.b.row_stride * sizeof(T));
  const T* a = product.a.from(row, start, matrix).data;
  const T* b[R::kPieces];
#pragma unroll
  for (int j = 0; j < R::kPieces; ++j) {
    b[j] = product.b.from(start, left + min(col_of(j), cols - R::kWidth), matrix).data;
  }
  await_earlier_kernel();
  let_next_kernel_start();

  T sums[R::kCols] = {};
  const int step = sharers * R::kDepth;
  const auto take_round = [&](int first, bool is_whole) {
    using Values = Piece<T, R::kSize>;
    using Factors = Piece<T, R::kDepth>;
    Values values[R::kSteps][R::kPieces];
    Factors factors[R::kSteps];
#pragma unroll
    for (int i = 0; i < R::kSteps; ++i) {
      const int k = first + sharer * R::kDepth + i * step;
      const bool is_inside = is_whole || k < depth;
#pragma unroll
      for (int j = 0; j < R::kPieces; ++j)
        values[i][j] = load_strided<Values>(b[j], k, b_stride, is_inside);
      factors[i] = load_strided<Factors>(a, k, a_stride, is_inside);
    }
#pragma unroll
    for (int i = 0; i < R::kSteps; ++i) {
#pragma unroll
      for (int j = 0; j < R::kPieces * R::kSize; ++j) {
        sums[j / R::kDepth] +=
            factors[i].values[j % R::kDepth] * values[i][j / R::kSize].values[j % R::kSize];
      }
    }
  };
  int done = 0;
#pragma unroll 1
  for (; done + R::kSteps * step <= depth; done += R::kSteps * step) take_round(done, true);
  if (done < depth) take_round(done, false);

  const int spacing = R::kAlongDepth ? 1 : across;
  add_sharers(sums, spacing, sharers, sharer == 0);
  if (gridDim.y > 1 && !add_blocks(sums, teams, workspace, place, sharer, spacing)) return;
  if (sharer != 0 || team != own_team) return;
#pragma unroll
  for (int j = 0; j < R::kCols; ++j) {
    const int col = col_of(j / R::kWidth) + j % R::kWidth;
    if (col < cols) product.store(row, left + col, matrix, sums[j]);
  }
}

template <class R, class T>
bool try_reading(Stream& stream, const Product<T>& product) {
  const auto teams = quickest_teams({product.batch * product.m, product.n, product.k, sizeof(T),
                                     R::kAlongDepth, R::kCols, R::kDepth, R::kSteps},
                                    stream.gpu().multiprocessors);
  if (!teams) return false;
  const int team = 1 << (teams->log_across + teams->log_sharers);
  const int threads = std::max(team, Teams::kLeastThreads);
  const std::int64_t parts = divide_up(product.k, teams->depth);
  stream.launch(multiply_row<T, R>,
                {.grid = blocks(divide_up(teams->count, threads / team), parts),
                 .threads = dim3(threads),
                 .shared_bytes = team > kWarp ? threads * R::kCols * int{sizeof(T)} : 0},
                product, *teams, parts > 1 ? stream.workspace() : Workspace{});
  return true;
}

/// Whether reading B again for each row beats padding the rows to a tile. The limits are where
/// their times cross on an H100.
template <class T>
bool goes_row_by_row(const Product<T>& product) {
  constexpr std::int64_t kMostResults = sizeof(T) == 4 ? 48 : 32;
  constexpr double kMostBytes = sizeof(T) == 4 ? 32e6 : 8e6;
  const double bytes =
      static_cast<double>(product.batch * product.m * product.n) * product.k * sizeof(T);
  return product.m == 1 || product.m * product.n <= kMostResults ||
         (product.m <= 4 && product.b.row_stride == 1 && bytes <= kMostBytes);
}

}  // namespace

template <class T>
bool try_as_vector(Stream& stream, const Product<T>& product) {
  const Matrices<const T>& b = product.b;
  const bool along_depth = b.row_stride == 1;
  const auto is_short = [](std::int64_t stride) {
    return std::abs(stride) <= INT32_MAX / sizeof(T);
  };
  if (!goes_row_by_row(product) || product.k == 0 || (!along_depth && b.col_stride != 1) ||
      !is_short(product.a.col_stride) || !is_short(b.row_stride)) {
    return false;
  }
  if (!along_depth) {
    return has_wide_pieces(b, b.row_stride, product.n)
               ? try_reading<Reading<T, kWide<T>, false, 1>>(stream, product)
               : try_reading<Reading<T, 1, false, 2>>(stream, product);
  }
  const bool is_wide =
      product.a.col_stride == 1 &&
      has_wide_pieces(product.a, product.m > 1 ? product.a.row_stride : 0, product.k) &&
      has_wide_pieces(b, product.n > 1 ? b.col_stride : 0, product.k);
  return is_wide ? try_reading<Reading<T, kWide<T>, true, 1>>(stream, product)
                 : try_reading<Reading<T, 1, true, 8 / sizeof(T)>>(stream, product);
}

template bool try_as_vector(Stream&, const Product<float>&);
template bool try_as_vector(Stream&, const Product<double>&);

}  // namespace ferry::cuda
