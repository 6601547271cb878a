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
  /// Those of a crew's ring that are ever filled.
  int stages;
  bool a_skips_l1;
  bool b_skips_l1;
  bool is_paired;
  Parts parts;
  const split::PanelSummary* of_rows;
  const split::PanelSummary* of_cols;
};

template <class T, class Core, bool kAByLine, bool kBByLine>
struct Stage {
  SharedTile<T, Core::kRows, Core::kDepth, kAByLine> a;
  SharedTile<T, Core::kCols, Core::kDepth, kBByLine> b;
};

/// Returns when the crew's stages are filled, all but the `kNewest`. Crews do not wait for one
/// another, so one multiplies while another loads.
template <class Kernel, int kNewest>
__device__ void await_stage() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kNewest) : "memory");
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
  auto* stages = reinterpret_cast<Stage*>(shared) + Kernel::crew() * tiling.stages;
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
    // A crew with no share of k gets one stage of zeros.
    if (unloaded > 0 || unloaded == depth) {
      const int inside = static_cast<int>(min(unloaded, std::int64_t{Core::kDepth}));
      of_a.load_next(stages[stage].a, inside);
      of_b.load_next(stages[stage].b, inside);
    }
    unloaded -= Core::kDepth;
    commit_copies();
  };

#pragma unroll 1
  for (int stage = 0; stage < kStages; ++stage) load_into(stage);
  typename Core::Sum sums[Core::kSums] = {};
  await_stage<Kernel, kStages - 1>();
  // Each step's factors are read while the step before is multiplied, even from the next stage.
  using Factors = typename Core::Factors;
  Factors factors(stages[0].a, stages[0].b, 0);
  int stage = 0;
  const auto take_step = [&](int next_step) {
    const Factors next(stages[stage].a, stages[stage].b, next_step);
    factors.multiply_into(sums);
    factors = next;
  };
  const auto take_all_but_last_step = [&] {
#pragma unroll
    for (int step = 1; step < Core::kSteps; ++step) take_step(step);
  };
  const auto enter_next_stage = [&] {
    await_stage<Kernel, kStages - 2>();
    const int freed = stage;
    stage = stage + 1 == kStages ? 0 : stage + 1;
    take_step(0);
    return freed;
  };
  // Without a branch in this loop, the copies are issued in between the products.
  const auto take_wide_stages = [&]<bool kASkipsL1, bool kBSkipsL1>() {
#pragma unroll 1
    for (; unloaded >= Core::kDepth; unloaded -= Core::kDepth) {
      take_all_but_last_step();
      Stage& freed = stages[enter_next_stage()];
      of_a.template load_next_wide<kASkipsL1>(freed.a);
      of_b.template load_next_wide<kBSkipsL1>(freed.b);
      commit_copies();
    }
  };
  if (of_a.is_wide() && of_b.is_wide()) {
    // Only these kernels load so much that the way through the L1 cache slows them.
    constexpr int kWays = sizeof(T) == 8 || Core::kRows == 16 ? 4 : 1;
    with_constant<kWays>(1 + tiling.a_skips_l1 + 2 * tiling.b_skips_l1, [&]<int kWay>() {
      take_wide_stages.template operator()<(kWay - 1) % 2 == 1, (kWay - 1) / 2 == 1>();
    });
  }
#pragma unroll 1
  while (true) {
    take_all_but_last_step();
    if (unloaded <= (1 - kStages) * Core::kDepth) break;
    load_into(enter_next_stage());
  }
  factors.multiply_into(sums);

  const Share<Kernel> share(product.c.col_stride == 1);
  typename Kernel::Totals totals;
  auto& tiles = *reinterpret_cast<typename Kernel::ResultTiles*>(shared);
  gather_totals(sums, share, tiles, totals);
  if (Kernel::kCanPair && tiling.is_paired) {
    if (!add_partner(tiles, share, totals)) return;
  } else if (gridDim.y > 1 && !add_partial_sums<Kernel>(tiling.parts, totals)) {
    return;
  }
  store_totals(product, top, left, matrix, share, totals);
}

template <class Kernel, class T>
std::int64_t count_tiles(const Product<T>& product) {
  return product.batch * divide_up(product.m, Kernel::Core::kRows) *
         divide_up(product.n, Kernel::Core::kCols);
}

/// Whether every line of an operand starts on a multiple of `bytes`.
template <class T>
bool lines_align(const Matrices<const T>& operand, int bytes) {
  const std::int64_t stride = std::max(operand.row_stride, operand.col_stride);
  return (reinterpret_cast<std::uintptr_t>(operand.data) | stride * sizeof(T)) % bytes == 0;
}

/// Larger clusters fill the multiprocessors unevenly, which costs as much as they save.
template <class Kernel>
bool pairs_up(const Gpu& gpu, std::int64_t parts) {
  return Kernel::kCanPair && gpu.is_hopper && parts == 2;
}

template <class Kernel, class Stage>
int shared_bytes(int stages) {
  return static_cast<int>(
      std::max(Kernel::kCrews * stages * sizeof(Stage), sizeof(typename Kernel::ResultTiles)));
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
  // Without the L1 cache, a sector that two stages share is fetched twice, and all blocks queue for
  // the few lines of a small operand.
  const bool is_large = std::min(product.m, product.n) * product.k * sizeof(T) >= 64 << 10;
  tiling.a_skips_l1 = is_large && lines_align(product.a, 32);
  tiling.b_skips_l1 = is_large && lines_align(product.b, 32);
  tiling.stages = std::min<std::int64_t>(Kernel::kStages, tiling.depth / Core::kDepth);
  const std::int64_t parts =
      std::max<std::int64_t>(1, divide_up(product.k, tiling.depth * Kernel::kCrews));
  tiling.is_paired = pairs_up<Kernel>(stream.gpu(), parts);
  const std::int64_t stored_parts = parts > 1 && !tiling.is_paired ? parts : 0;
  const auto partial_sums =
      stream.scratch(stored_parts * tiles * Core::kRows * Core::kCols * sizeof(typename Core::Sum));
  if (stored_parts > 0) tiling.parts = {partial_sums.get(), stream.workspace().counters};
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
                   .shared_bytes = shared_bytes<Kernel, Tiles>(tiling.stages),
                   .cluster = dim3(1, tiling.is_paired ? 2 : 1)},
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

/// What a kernel takes, fitted to its times on drawn shapes on an H100 and an H200.
template <class Kernel>
struct Cost {
  double launch_us;
  /// For each level of the tree that adds the parts. A pair takes about a third of it.
  double joining_us;
  /// Starting and ending a block, in steps of k.
  double overhead;
  /// A step takes the first for each turn of the resident blocks, and the second for each block of
  /// a multiprocessor.
  double turn_ns;
  double block_ns;
  /// How many times as long a step takes when elements are copied one by one.
  double unaligned = 1;
};

/// Launches the kernel, and the number of parts, that would finish first.
template <class T, class... Kernels>
void launch_quickest(Stream& stream, const Product<T>& product, const split::Operands* after_split,
                     const Cost<Kernels>&... costs) {
  const std::int64_t multiprocessors = stream.gpu().multiprocessors;
  const bool is_aligned = lines_align(product.a, 16) && lines_align(product.b, 16);
  double least_us = INFINITY;
  std::int64_t best_parts = 1;
  void (*launch)(Stream&, const Product<T>&, std::int64_t, const split::Operands*) = nullptr;
  const auto consider = [&]<class Kernel>(const Cost<Kernel>& cost) {
    constexpr std::int64_t kLeastDepth = 100;
    using Core = typename Kernel::Core;
    if (shared_bytes<Kernel, Stage<T, Core, true, true>>(Kernel::kStages) >
        stream.gpu().most_shared_bytes) {
      return;
    }
    const std::int64_t tiles = count_tiles<Kernel>(product);
    const std::int64_t room = Kernel::kResident * multiprocessors;
    const std::int64_t most = std::max<std::int64_t>(
        std::min(2 * room / tiles, product.k / kLeastDepth),
        pairs_up<Kernel>(stream.gpu(), 2) && product.k >= kLeastDepth ? 2 : 1);
    // A few parts, or else as many as load every multiprocessor alike.
    for (std::int64_t parts = 1; parts <= most;) {
      const std::int64_t each = divide_up(tiles * parts, multiprocessors);
      const double step_ns =
          cost.turn_ns * divide_up(each, Kernel::kResident) + cost.block_ns * each;
      const double steps = round_up(divide_up(product.k, parts), Kernel::kCrews * Core::kDepth) *
                           (is_aligned ? 1 : cost.unaligned);
      const double levels =
          pairs_up<Kernel>(stream.gpu(), parts) ? 0.35 : (parts > 1) + (parts > Kernel::kBranches);
      const double us =
          cost.launch_us + levels * cost.joining_us + (steps + cost.overhead) * step_ns / 1000;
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
  }
  if constexpr (std::floating_point<T>) {
    if (on_tensor_cores || sizeof(T) == 8) {
      constexpr int kDepth = 128 / sizeof(T);
      if constexpr (sizeof(T) == 8) {
        if (skinny && shallow && product.n > 32)
          return use(Choice<TensorCore<T, 16, 64, 16, 16, 32>, 2, 8>{});
      }
      if (skinny) {
        if (product.n <= 16 || shallow)
          return use(Choice<TensorCore<T, 16, 16, 16, 16, 16>, 3, 12>{});
        // Eight rows fill a tensor core's narrower side.
        if (product.m <= 8 && is_whole) {
          return launch_filling<Choice<TensorCore<T, 64, 8, 2 * kDepth, 16, 8>, 3, 3>>(
              stream, product.transposed(), nullptr);
        }
        return use(Choice<TensorCore<T, 16, 64, 2 * kDepth, 16, 16>, 4, 2>{});
      }
      using Tiny = Choice<TensorCore<T, 16, 16, 16, 16, 16>, 3, 3, 4>;
      if constexpr (sizeof(T) == 8) {
        return launch_quickest(
            stream, product, after_split, Cost<Tiny>{1.3, 1.6, 92, 0, 3.39, 1.28},
            Cost<Choice<TensorCore<T, 32, 32, 16, 16, 16>, 4, 3>>{1.2, 2.1, 56, 3.3, 6.8, 1.71},
            Cost<Choice<TensorCore<T, 32, 32, 16, 32, 32>, 2, 2, 4>>{0.52, 2, 201, 6.2, 4.37, 1.09},
            Cost<Choice<TensorCore<T, 32, 64, 16, 32, 32>, 2, 6>>{1.2, 3.3, 46, 14.8, 9.37, 1.2},
            Cost<Choice<TensorCore<T, 32, 64, 16, 32, 32>, 3, 4>>{1.4, 3.6, 70, 8.3, 9.07, 1.3},
            Cost<Choice<TensorCore<T, 64, 32, 16, 32, 16>, 4, 3>>{1.1, 3.1, 79, 2.7, 10.4, 1.43},
            Cost<Choice<TensorCore<T, 48, 48, 16, 48, 16>, 3, 4>>{1.5, 3.4, 58, 6.8, 11.5, 1.23},
            Cost<Choice<TensorCore<T, 64, 64, 8, 32, 32>, 4, 4>>{1.9, 8.7, 42, 11.1, 16.8, 1.29},
            Cost<Choice<TensorCore<T, 64, 64, 16, 32, 32>, 3, 3>>{1.8, 4.1, 65, 6.3, 16.2, 1.18},
            Cost<Choice<TensorCore<T, 64, 64, 16, 32, 32>, 4, 1, 2>>{0.31, 3.6, 241, 0, 17.1,
                                                                     1.21});
      } else {
        return launch_quickest(
            stream, product, after_split, Cost<Tiny>{1.4, 1.8, 75, 1.8, 2.25},
            Cost<Choice<TensorCore<T, 32, 32, 32, 16, 16>, 4, 3>>{1.25, 1.8, 49, 4.6, 5.35},
            Cost<Choice<TensorCore<T, 32, 64, 32, 32, 16>, 2, 5>>{1.5, 3, 35, 6.8, 9.45},
            Cost<Choice<TensorCore<T, 128, 32, 16, 32, 32>, 2, 4>>{1.15, 3.9, 33, 21.2, 19.35},
            Cost<Choice<TensorCore<T, 64, 64, 8, 32, 32>, 4, 4>>{1.5, 4.9, 33, 14.9, 18.05},
            Cost<Choice<TensorCore<T, 64, 64, 32, 32, 32>, 3, 3>>{1.65, 4.2, 37, 10.4, 17.15});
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
