// A ring of tiles in shared memory, filled by asynchronous copies, feeds one of the cores.

#include <tuple>

#include "backends/cuda/gemm/cores.cuh"
#include "backends/cuda/gemm/general.cuh"
#include "backends/cuda/gemm/loader.cuh"
#include "backends/cuda/gemm/totals.cuh"

namespace ferry::cuda {
namespace {

struct Tiling {
  unsigned down;
  unsigned across;
  /// The range of k that one crew sums.
  std::int64_t depth;
  Parts parts;
  const split::PanelSummary* of_rows;
  const split::PanelSummary* of_cols;
};

template <class T, class Core, bool kAByLine, bool kBByLine>
struct Stage {
  SharedTile<T, Core::kRows, Core::kDepth, kAByLine> a;
  SharedTile<T, Core::kCols, Core::kDepth, kBByLine> b;
};

/// Crews do not wait for one another, so one multiplies while another loads.
template <class Kernel>
__device__ void await_crew() {
  if (Kernel::kCrews == 1) return __syncthreads();
  if (Kernel::Core::kThreads == kWarp) return __syncwarp();
  asm volatile("bar.sync %0, %1;" ::"r"(1 + Kernel::crew()), "n"(Kernel::Core::kThreads)
               : "memory");
}

template <class T, class Kernel, class Stage>
__global__ __launch_bounds__(Kernel::kThreads, Kernel::kResident) void multiply_tiles(
    const __grid_constant__ Product<T> product, const __grid_constant__ Tiling tiling) {
  extern __shared__ __align__(16) std::byte shared[];
  using Core = typename Kernel::Core;
  constexpr int kStages = Kernel::kStages;
  auto* stages = reinterpret_cast<Stage*>(shared) + Kernel::crew() * kStages;
  const unsigned matrix = blockIdx.x / (tiling.down * tiling.across);
  const int2 tile =
      tile_position(blockIdx.x % (tiling.down * tiling.across), tiling.down, tiling.across, 8);
  const std::int64_t top = std::int64_t{tile.x} * Core::kRows;
  const std::int64_t left = std::int64_t{tile.y} * Core::kCols;
  await_earlier_kernel();
  if (tiling.of_rows != nullptr &&
      !split::needs_general(tiling.of_rows[top / split::kPanelLines],
                            tiling.of_cols[left / split::kPanelLines])) {
    return;
  }

  const std::int64_t start =
      min(product.k, (blockIdx.y * Kernel::kCrews + Kernel::crew()) * tiling.depth);
  const std::int64_t depth = min(tiling.depth, product.k - start);
  Loader<T, decltype(Stage::a), Core::kThreads> of_a(product.a.from(top, start, matrix),
                                                     product.m - top);
  Loader<T, decltype(Stage::b), Core::kThreads> of_b(
      product.b.from(start, left, matrix).transposed(), product.n - left);
  std::int64_t unloaded = depth;
  const auto load_into = [&](int stage) {
    if (unloaded > 0) {
      const int inside = static_cast<int>(min(unloaded, std::int64_t{Core::kDepth}));
      of_a.load_next(stages[stage].a, inside);
      of_b.load_next(stages[stage].b, inside);
    }
    unloaded -= Core::kDepth;
    asm volatile("cp.async.commit_group;");
  };

#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) load_into(stage);
  typename Core::Sum sums[Core::kSums] = {};
#pragma unroll 1
  for (int stage = 0, freed = kStages - 1; unloaded > (1 - kStages) * Core::kDepth;
       freed = stage, stage = stage + 1 == kStages ? 0 : stage + 1) {
    // The barrier both shows the oldest stage to all threads and frees the one before it.
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    await_crew<Kernel>();
    Core::multiply(stages[stage].a, stages[stage].b, sums);
    load_into(freed);
  }
  typename Kernel::Totals totals;
  add_crews<Kernel>(sums, *reinterpret_cast<typename Kernel::CrewSums*>(shared), totals);
  if (gridDim.y > 1 && !add_partial_sums<Kernel>(tiling.parts, totals)) return;
  store_tile<Kernel>(product, top, left, matrix, totals,
                     *reinterpret_cast<typename Kernel::ResultTile*>(shared));
}

template <class Kernel, class T>
std::int64_t count_tiles(const Product<T>& product) {
  return product.batch * divide_up(product.m, Kernel::Core::kRows) *
         divide_up(product.n, Kernel::Core::kCols);
}

/// k is cut into up to `wanted_parts`, for as many blocks to each tile.
template <class Kernel, class T>
void launch_tiles(Stream& stream, const Product<T>& product, std::int64_t wanted_parts,
                  const split::Operands* after_split) {
  using Core = typename Kernel::Core;
  Tiling tiling{blocks(divide_up(product.m, Core::kRows)).x,
                blocks(divide_up(product.n, Core::kCols)).x};
  const std::int64_t tiles = count_tiles<Kernel>(product);
  tiling.depth = round_up(
      std::max<std::int64_t>(1, divide_up(product.k, wanted_parts * Kernel::kCrews)), Core::kDepth);
  const std::int64_t parts =
      std::max<std::int64_t>(1, divide_up(product.k, tiling.depth * Kernel::kCrews));
  const auto partial_sums = stream.scratch(
      parts > 1 ? parts * tiles * Core::kRows * Core::kCols * sizeof(typename Core::Sum) : 0);
  tiling.parts.sums = partial_sums.get();
  if (parts > 1) tiling.parts.counters = stream.workspace().counters;
  if (after_split != nullptr) {
    tiling.of_rows = after_split->a.summaries;
    tiling.of_cols = after_split->b.summaries;
  }
  // Tiles keep the order that they have in memory, where the core allows.
  const bool a_by_line = Core::kTakesTilesByLine && product.a.col_stride == 1;
  const bool b_by_line = Core::kTakesTilesByLine && product.b.row_stride == 1;
  with_constant<Core::kTakesTilesByLine ? 4 : 1>(1 + a_by_line + 2 * b_by_line, [&]<int kLayout>() {
    using Tiles = Stage<T, Core, (kLayout - 1) % 2 == 1, (kLayout - 1) / 2 == 1>;
    stream.launch(multiply_tiles<T, Kernel, Tiles>,
                  {.grid = blocks(tiles, parts),
                   .threads = dim3(Core::kThreads, Kernel::kCrews),
                   .shared_bytes = static_cast<int>(std::max(
                       {Kernel::kCrews * Kernel::kStages * sizeof(Tiles),
                        sizeof(typename Kernel::CrewSums), sizeof(typename Kernel::ResultTile)}))},
                  product, tiling);
  });
}

/// Cuts k until the blocks fill the GPU once.
template <class Kernel, class T>
void launch_filling(Stream& stream, const Product<T>& product, const split::Operands* after_split) {
  constexpr std::int64_t kLeastDepth = 256;
  const std::int64_t room = Kernel::kResident * stream.gpu().multiprocessors;
  const std::int64_t parts = std::min(room / count_tiles<Kernel>(product), product.k / kLeastDepth);
  launch_tiles<Kernel>(stream, product, std::max<std::int64_t>(1, parts), after_split);
}

/// What a kernel takes, fitted to its times on 180 shapes on an H200.
template <class Kernel>
struct Cost {
  double launch_us;
  /// For having parts at all.
  double joining_us;
  /// Starting and ending a block, in steps of k.
  double overhead;
  /// A step takes the first for each turn of the resident blocks, and the second for each block of
  /// a multiprocessor.
  double turn_ns;
  double block_ns;
};

/// Launches the kernel, and the number of parts, that would finish first.
template <class T, class... Kernels>
void launch_quickest(Stream& stream, const Product<T>& product, const split::Operands* after_split,
                     const Cost<Kernels>&... costs) {
  const std::int64_t multiprocessors = stream.gpu().multiprocessors;
  double least_us = INFINITY;
  std::int64_t best_parts = 1;
  void (*launch)(Stream&, const Product<T>&, std::int64_t, const split::Operands*) = nullptr;
  const auto consider = [&]<class Kernel>(const Cost<Kernel>& cost) {
    constexpr std::int64_t kLeastDepth = 100;
    const std::int64_t tiles = count_tiles<Kernel>(product);
    const std::int64_t room = Kernel::kResident * multiprocessors;
    const std::int64_t most = std::min(2 * room / tiles, product.k / kLeastDepth);
    // A few parts, or else as many as load every multiprocessor alike.
    for (std::int64_t parts = 1; parts == 1 || parts <= most;) {
      const std::int64_t each = divide_up(tiles * parts, multiprocessors);
      const double step_ns =
          cost.turn_ns * divide_up(each, Kernel::kResident) + cost.block_ns * each;
      const double us = cost.launch_us + (parts > 1 ? cost.joining_us : 0) +
                        (product.k / parts + cost.overhead) * step_ns / 1000;
      if (us < least_us)
        std::tie(least_us, best_parts, launch) = std::tuple(us, parts, &launch_tiles<Kernel, T>);
      const std::int64_t even =
          divide_up(tiles * (parts + 1), multiprocessors) * multiprocessors / tiles;
      parts = parts < 4 ? parts + 1 : std::min({even, 2 * parts, std::max(most, parts + 1)});
    }
  };
  (consider(costs), ...);
  launch(stream, product, best_parts, after_split);
}

}  // namespace

template <class T>
void multiply_general(Stream& stream, const Product<T>& product, bool on_tensor_cores,
                      const split::Operands* after_split) {
  const bool is_whole = after_split == nullptr;
  if (product.n <= 16 && product.m > product.n && is_whole) {
    return multiply_general(stream, product.transposed(), on_tensor_cores);
  }
  const auto tiles_per_multiprocessor = [&](int side) {
    return static_cast<double>(product.batch * divide_up(product.m, side) *
                               divide_up(product.n, side)) /
           stream.gpu().multiprocessors;
  };
  // The limits are where the tiles' measured times cross on an H200.
  const bool is_little = tiles_per_multiprocessor(16) <= 1 && product.n * product.k <= 1 << 22;
  const bool skinny = product.m <= 16 && !(is_little && on_tensor_cores);
  const bool shallow = product.k <= 64;
  const auto use = [&]<class Kernel>(Kernel) {
    launch_filling<Kernel>(stream, product, after_split);
  };
  if constexpr (std::same_as<T, float>) {
    // With so few terms, widening them costs more than the tensor cores save.
    if (skinny && shallow && product.n > 32)
      return use(Choice<FmaCore<T, 16, 64, 16, 4, 4>, 2, 16>{});
    if (!skinny && tiles_per_multiprocessor(64) >= 0.8) {
      if (product.k <= 32 && product.n <= 32)
        return use(Choice<FmaCore<T, 64, 32, 8, 8, 4>, 3, 8>{});
      if (product.k <= 16 && product.m > 32)
        return use(Choice<FmaCore<T, 64, 64, 8, 8, 4>, 2, 8>{});
    }
  }
  if constexpr (std::floating_point<T>) {
    if (on_tensor_cores || sizeof(T) == 8) {
      constexpr int kDepth = 128 / sizeof(T);
      if constexpr (sizeof(T) == 8) {
        if (skinny && shallow && product.n > 32)
          return use(Choice<TensorCore<T, 16, 64, 16, 16, 32>, 2, 12>{});
      }
      if (skinny) {
        if (product.n <= 16 || shallow)
          return use(Choice<TensorCore<T, 16, 16, 16, 16, 16>, 3, 12>{});
        return use(Choice<TensorCore<T, 16, 64, 2 * kDepth, 16, 16>, 4, 2>{});
      }
      using Tiny = Cost<Choice<TensorCore<T, 16, 16, 16, 16, 16>, 3, 3, 4>>;
      using Small = Cost<Choice<TensorCore<T, 32, 32, kDepth, 16, 16>, 4, 3>>;
      if constexpr (sizeof(T) == 8) {
        return launch_quickest(
            stream, product, after_split, Tiny{0.9, 2.1, 191, 2.3, 2.5},
            Small{1.2, 2.7, 50, 9.2, 5.2},
            Cost<Choice<TensorCore<T, 32, 32, 8, 32, 32>, 4, 2, 4>>{0.8, 2.6, 134, 8.5, 3.9},
            Cost<Choice<TensorCore<T, 64, 32, 16, 32, 32>, 3, 2, 2>>{1.4, 3.1, 81, 10.4, 8.8},
            Cost<Choice<TensorCore<T, 64, 64, 16, 32, 32>, 3, 4>>{1.7, 3.9, 35, 15.9, 19.8});
      } else {
        return launch_quickest(
            stream, product, after_split, Tiny{1.3, 2.1, 100, 2.4, 2.1},
            Small{1.2, 2.6, 69, 5.9, 4.8},
            Cost<Choice<TensorCore<T, 64, 64, 8, 32, 32>, 4, 4>>{1.6, 4.7, 40, 22, 16.7},
            Cost<Choice<TensorCore<T, 64, 64, 32, 32, 32>, 3, 3>>{1.6, 3.4, 60, 13.8, 16});
      }
    }
  }
  if constexpr (sizeof(T) == 4) {
    if (skinny) return use(Choice<FmaCore<T, 16, 128, 32, 4, 4>, 3, 3>{});
    if (std::min(product.m, product.n) > 64 && tiles_per_multiprocessor(128) >= 6)
      return use(Choice<FmaCore<T, 128, 128, 16, 16, 8>, 3, 2>{});
    use(Choice<FmaCore<T, 64, 64, 16, 8, 4>, 3, 4>{});
  }
}

template void multiply_general(Stream&, const Product<float>&, bool, const split::Operands*);
template void multiply_general(Stream&, const Product<double>&, bool, const split::Operands*);
template void multiply_general(Stream&, const Product<std::uint32_t>&, bool,
                               const split::Operands*);

}  // namespace ferry::cuda
