// Tiles come into shared memory by asynchronous copies of single elements, which transpose, pad
// with zeros and take any alignment at no extra cost.

#include "backends/cuda/gemm/cores.cuh"
#include "backends/cuda/gemm/general.cuh"

namespace ferry::cuda {
namespace {

/// Copies one operand's tiles, a depth at a time. Its lines are the rows of the matrix it is given.
template <class T, class Core, int kLines>
class Loader {
 public:
  static constexpr int kStride = kLines + Core::kPad;
  static constexpr int kElements = Core::kDepth * kStride;

  __device__ Loader(const Matrices<const T>& lines, std::int64_t lines_left)
      : tile_step_(Core::kDepth * lines.col_stride) {
    // Neighbouring threads take neighbours in memory.
    const bool along_depth = lines.col_stride == 1;
    const int line = along_depth ? threadIdx.x / Core::kDepth : threadIdx.x % kLines;
    const int line_step = along_depth ? Core::kThreads / Core::kDepth : 0;
    depth_ = along_depth ? threadIdx.x % Core::kDepth : threadIdx.x / kLines;
    depth_step_ = along_depth ? 0 : Core::kThreads / kLines;
    source_ = &lines(line, depth_);
    source_step_ = line_step * lines.row_stride + depth_step_ * lines.col_stride;
    target_ = (depth_ * kStride + line) * sizeof(T);
    target_step_ = (depth_step_ * kStride + line_step) * sizeof(T);
    const int inside = static_cast<int>(min(lines_left, std::int64_t{kLines})) - line;
    copies_inside_ = inside <= 0 ? 0 : along_depth ? divide_up(inside, line_step) : kCopies;
  }

  __device__ void load_next(T* tile, std::int64_t depth_left) {
    int wanted = copies_inside_;
    if (depth_left < Core::kDepth) {
      const int inside = static_cast<int>(depth_left) - depth_;
      if (inside <= 0) wanted = 0;
      else if (depth_step_ > 0) wanted = min(wanted, (inside + depth_step_ - 1) / depth_step_);
    }
    const T* source = source_;
    std::uint32_t target = shared_address(tile) + target_;
#pragma unroll
    for (int i = 0; i < kCopies; ++i, source += source_step_, target += target_step_) {
      asm volatile(
          "{ .reg .pred zeros; setp.ge.s32 zeros, %2, %3;"
          "cp.async.ca.shared.global.L2::128B [%0], [%1], %4, zeros; }" ::"r"(target),
          "l"(source), "r"(i), "r"(wanted), "n"(sizeof(T)));
    }
    source_ += tile_step_;
  }

 private:
  static constexpr int kCopies = kLines * Core::kDepth / Core::kThreads;
  static_assert(Core::kThreads % kLines == 0 && Core::kThreads % Core::kDepth == 0 && kCopies > 0);

  const T* source_;
  std::int64_t source_step_;
  std::int64_t tile_step_;
  int target_;
  int target_step_;
  int depth_;
  int depth_step_;
  int copies_inside_;
};

struct Tiling {
  unsigned down;
  unsigned across;
  /// The range of k that one block sums. The grid's y axis counts the ranges.
  std::int64_t depth;
  void* partial_sums;
  unsigned* counters;
  const split::PanelSummary* of_rows;
  const split::PanelSummary* of_cols;
};

template <class T, class Core>
struct Stage {
  T a[Loader<T, Core, Core::kRows>::kElements];
  T b[Loader<T, Core, Core::kCols>::kElements];
};

/// Adds the other blocks' sums for this tile. True in the one block that ends with the total.
template <class Core>
__device__ bool add_partial_sums(const Tiling& tiling, typename Core::Sum (&sums)[Core::kSums]) {
  constexpr int kTileSize = Core::kRows * Core::kCols;
  auto* partial = static_cast<typename Core::Sum*>(tiling.partial_sums) +
                  std::int64_t{blockIdx.x} * gridDim.y * kTileSize + threadIdx.x;
#pragma unroll
  for (int i = 0; i < Core::kSums; ++i) {
    partial[blockIdx.y * kTileSize + i * Core::kThreads] = sums[i];
    sums[i] = 0;
  }
  if (!arrives_last(tiling.counters + blockIdx.x, gridDim.y)) return false;
#pragma unroll(Core::kSums <= 16 ? 4 : 1)
  for (unsigned part = 0; part < gridDim.y; ++part, partial += kTileSize) {
#pragma unroll
    for (int i = 0; i < Core::kSums; ++i) sums[i] += __ldcg(partial + i * Core::kThreads);
  }
  return true;
}

template <class T, class Core, int kStages, int kResident>
__global__ __launch_bounds__(Core::kThreads, kResident) void multiply_tiles(
    const __grid_constant__ Product<T> product, const __grid_constant__ Tiling tiling) {
  extern __shared__ __align__(16) std::byte shared[];
  auto* stages = reinterpret_cast<Stage<T, Core>*>(shared);
  const unsigned matrix = blockIdx.x / (tiling.down * tiling.across);
  const int2 tile = tile_position(blockIdx.x % (tiling.down * tiling.across), tiling.down, tiling.across, 8);
  const std::int64_t top = std::int64_t{tile.x} * Core::kRows;
  const std::int64_t left = std::int64_t{tile.y} * Core::kCols;
  await_earlier_kernel();
  if (tiling.of_rows != nullptr && !split::needs_general(tiling.of_rows[top / split::kPanelLines],
                                                         tiling.of_cols[left / split::kPanelLines])) {
    return;
  }

  const std::int64_t start = blockIdx.y * tiling.depth;
  const std::int64_t depth = min(tiling.depth, product.k - start);
  Loader<T, Core, Core::kRows> of_a(product.a.from(top, start, matrix), product.m - top);
  Loader<T, Core, Core::kCols> of_b(product.b.from(start, left, matrix).transposed(), product.n - left);
  std::int64_t unloaded = depth;
  const auto load_into = [&](int stage) {
    if (unloaded > 0) {
      of_a.load_next(stages[stage].a, unloaded);
      of_b.load_next(stages[stage].b, unloaded);
    }
    unloaded -= Core::kDepth;
    asm volatile("cp.async.commit_group;");
  };

#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) load_into(stage);
  typename Core::Sum sums[Core::kSums] = {};
#pragma unroll 1
  for (int stage = 0; unloaded > (1 - kStages) * Core::kDepth; stage = stage + 1 == kStages ? 0 : stage + 1) {
    // The barrier both shows this stage to all threads and frees the one before it.
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    load_into(stage == 0 ? kStages - 1 : stage - 1);
    Core::multiply(stages[stage].a, stages[stage].b, sums);
  }
  if (gridDim.y > 1 && !add_partial_sums<Core>(tiling, sums)) return;

  const Matrices<T> c = product.c.from(top, left, matrix);
  const Matrices<const T> addend = product.addend.from(top, left, matrix);
  const int rows = static_cast<int>(min(product.m - top, std::int64_t{Core::kRows}));
  const int cols = static_cast<int>(min(product.n - left, std::int64_t{Core::kCols}));
#pragma unroll
  for (int i = 0; i < Core::kSums; ++i) {
    const int2 at = Core::place(i);
    if (at.x < rows && at.y < cols) c(at.x, at.y) = product.result(sums[i], &addend(at.x, at.y));
  }
}

/// `kResident` blocks share a multiprocessor.
template <class Core, int kStages, int kResident, class T>
void launch_tiles(Stream& stream, const Product<T>& product, const split::Operands* after_split) {
  constexpr std::int64_t kLeastDepth = 128;
  Tiling tiling{blocks(divide_up(product.m, Core::kRows)).x, blocks(divide_up(product.n, Core::kCols)).x};
  const std::int64_t tiles = product.batch * tiling.down * tiling.across;
  // Too few tiles to fill the GPU are also cut along k.
  const std::int64_t wanted_parts = std::min(kResident * stream.gpu().multiprocessors / tiles, product.k / kLeastDepth);
  tiling.depth = round_up(std::max<std::int64_t>(1, divide_up(product.k, std::max<std::int64_t>(1, wanted_parts))), Core::kDepth);
  const std::int64_t parts = std::max<std::int64_t>(1, divide_up(product.k, tiling.depth));
  const auto partial_sums = stream.scratch(parts > 1 ? parts * tiles * Core::kRows * Core::kCols * sizeof(typename Core::Sum) : 0);
  tiling.partial_sums = partial_sums.get();
  if (parts > 1) tiling.counters = stream.workspace().counters;
  if (after_split != nullptr) {
    tiling.of_rows = after_split->a.summaries;
    tiling.of_cols = after_split->b.summaries;
  }
  stream.launch(multiply_tiles<T, Core, kStages, kResident>,
                {.grid = blocks(tiles, parts), .threads = Core::kThreads,
                 .shared_bytes = kStages * sizeof(Stage<T, Core>), .starts_early = after_split != nullptr},
                product, tiling);
}

}  // namespace

template <class T>
void multiply_general(Stream& stream, const Product<T>& product, bool on_tensor_cores,
                      const split::Operands* after_split) {
  const bool is_whole = after_split == nullptr;
  if (product.n <= 16 && product.m > product.n && is_whole) {
    return multiply_general(stream, product.transposed(), on_tensor_cores);
  }
  const bool skinny = product.m <= 16;
  const std::int64_t large_tiles = product.batch * divide_up(product.m, 128) * divide_up(product.n, 128);
  bool large = std::min(product.m, product.n) > 64 && large_tiles >= 3 * stream.gpu().multiprocessors;
  const int tune = getenv("T_GEMM") ? atoi(getenv("T_GEMM")) : 0;
  if (tune == 1) large = false;
  if constexpr (std::floating_point<T>) {
    if (on_tensor_cores || sizeof(T) == 8) {
      if (skinny) return launch_tiles<TensorCore<T, 16, 128, 128 / sizeof(T), 16, 32>, 3, 3>(stream, product, after_split);
      if (large && tune == 2) return launch_tiles<TensorCore<T, 128, 128, 128 / sizeof(T) / 2, 64, 32>, 4, 1>(stream, product, after_split);
      if (large) return launch_tiles<TensorCore<T, 128, 64, 16, 64, 32>, 3, 2>(stream, product, after_split);
      return launch_tiles<TensorCore<T, 64, 64, 16, 32, 32>, 3, 3>(stream, product, after_split);
    }
  }
  if constexpr (sizeof(T) == 4) {
    if (skinny) return launch_tiles<FmaCore<T, 16, 128, 32, 4, 4>, 3, 3>(stream, product, after_split);
    if (large) return launch_tiles<FmaCore<T, 128, 128, 8, 16, 8>, 4, 2>(stream, product, after_split);
    launch_tiles<FmaCore<T, 64, 64, 16, 8, 4>, 3, 4>(stream, product, after_split);
  }
}

template void multiply_general(Stream&, const Product<float>&, bool, const split::Operands*);
template void multiply_general(Stream&, const Product<double>&, bool, const split::Operands*);
template void multiply_general(Stream&, const Product<std::uint32_t>&, bool, const split::Operands*);

}  // namespace ferry::cuda
