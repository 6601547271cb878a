// float32 products from three float16 ones: high x high, and the two cross products.
//
// Blocks are resident and take 128 x 128 tiles in turn. In each, one thread feeds a ring of stages
// by bulk copies, and two warpgroups multiply 64 rows each. Blocks come in pairs, one above the
// other, and each loads half of their common B for both. When there are too few tiles to fill the
// GPU, the blocks of a pair share one, with a single warpgroup each. The tensor cores truncate as
// they add, so they sum only a short run of stages at a time; the runs are unscaled and added in
// ordinary float32.

#include "backends/cuda/fragment.cuh"
#include "backends/cuda/gemm/split_format.cuh"
#include "backends/cuda/hopper.cuh"

namespace ferry::cuda::split {
namespace {

using namespace hopper;

constexpr int kStages = 6;
constexpr int kGroupWarps = kWarpgroup / kWarp;
constexpr int kSums = 64;
/// The loader waits for every warp to release a stage, and so runs under two slabs ahead of the
/// slowest. A slot is therefore read for the last time two slabs before it is written again.
constexpr int kScaleSlots = 4;

struct alignas(1024) Shared {
  std::byte a[kStages][kStageBytes];
  std::byte b[kStages][kStageBytes];
  float row_scales[kScaleSlots][kPanelLines];
  float col_scales[kScaleSlots][kPanelLines];
  Fragment::Passing passing[2 * kGroupWarps];
  Barrier filled[kStages];
  /// Counts the warps of both blocks, since both blocks' copies land in both.
  Barrier emptied[kStages];
};

struct Tile {
  int row_panel;
  int col_panel;
  /// The first of the panel's lines that this block takes.
  int first_line;
  /// False if this block only keeps its partner company.
  bool is_wanted;
};

/// Calls `work` with this block's tiles. Both blocks of a pair make the same number of calls.
template <int kGroups, class Work>
__device__ void for_each_tile(const Product<float>& product, const Operands& operands, Work work) {
  const int down = divide_up(product.m, kPanelLines);
  const int across = divide_up(product.n, kPanelLines);
  const int pairs_down = (down + kGroups - 1) / kGroups;
  for (int index = blockIdx.x / 2; index < pairs_down * across; index += gridDim.x / 2) {
    const int2 pair = tile_position(index, pairs_down, across, 6);
    const auto is_wanted = [&](int panel) {
      return panel < down &&
             !needs_general(operands.a.summaries[panel], operands.b.summaries[pair.y]);
    };
    const int rank = blockIdx.x % 2;
    if constexpr (kGroups == 1) {
      if (is_wanted(pair.x)) work(Tile{pair.x, pair.y, 64 * rank, true});
    } else {
      const int own = 2 * pair.x + rank;
      if (is_wanted(own) || is_wanted(own ^ 1)) {
        work(Tile{min(own, down - 1), pair.y, 0, is_wanted(own)});
      }
    }
  }
}

template <int kGroups>
__device__ void load_tiles(const Product<float>& product, const Operands& operands,
                           Shared& shared) {
  constexpr int kLinesOfA = 64 * kGroups;
  const int own_half = blockIdx.x % 2 * (kStageBytes / 2);
  RingPosition<kStages> ring;
  unsigned slabs_loaded = 0;
  for_each_tile<kGroups>(product, operands, [&](const Tile& tile) {
    const std::int64_t slab_of_a = std::int64_t{tile.row_panel} * operands.slabs;
    const std::int64_t slab_of_b = std::int64_t{tile.col_panel} * operands.slabs;
    const std::byte* a =
        operands.a.halves + slab_of_a * kStagesPerSlab * kStageBytes + tile.first_line * kLineBytes;
    const std::byte* b = operands.b.halves + slab_of_b * kStagesPerSlab * kStageBytes + own_half;
    for (int step = 0; step < operands.slabs * kStagesPerSlab;
         ++step, a += kStageBytes, b += kStageBytes) {
      const bool starts_slab = step % kStagesPerSlab == 0;
      Barrier& filled = shared.filled[ring.stage];
      shared.emptied[ring.stage].wait(ring.parity ^ 1);
      filled.arrive_expecting((kLinesOfA + kPanelLines) *
                              (kLineBytes + (starts_slab ? sizeof(float) : 0)));
      bulk_load(shared.a[ring.stage], a, kLinesOfA * kLineBytes, filled);
      bulk_load_to_pair(shared.b[ring.stage] + own_half, b, kStageBytes / 2, filled);
      if (starts_slab) {
        const int slot = slabs_loaded++ % kScaleSlots;
        const int slab = step / kStagesPerSlab;
        bulk_load(shared.row_scales[slot],
                  operands.a.scales + (slab_of_a + slab) * kPanelLines + tile.first_line,
                  kLinesOfA * sizeof(float), filled);
        bulk_load(shared.col_scales[slot], operands.b.scales + (slab_of_b + slab) * kPanelLines,
                  kPanelLines * sizeof(float), filled);
      }
      ring.advance();
    }
  });
}

/// One warpgroup's 64 rows of the tiles.
class Multiplier {
 public:
  __device__ Multiplier(Shared& shared, int warp)
      : shared_(shared),
        warpgroup_(warp / 4),
        lane_(threadIdx.x % kWarp),
        row_(16 * warp + lane_ / 4) {}

  /// The tensor cores sum the high products of `kRun` stages before those move to `totals`.
  template <int kRun>
  __device__ void add_slab(float (&totals)[kSums]) {
    constexpr int kLow = 2 * kNextDepth;
    const int slot = slabs_done_++ % kScaleSlots;
    int earlier_stage = 0;
    pin(cross_);
#pragma unroll
    for (int step = 0; step < kStagesPerSlab; ++step) {
      shared_.filled[ring_.stage].wait(ring_.parity);
      const std::uint64_t a = describe_lines(shared_.a[ring_.stage] + warpgroup_ * 64 * kLineBytes);
      const std::uint64_t b = describe_lines(shared_.b[ring_.stage]);
      if (step % kRun == 0) pin(high_);
      begin_products();
      wgmma(high_, a, b, step % kRun > 0);
      wgmma(high_, a + kNextDepth, b + kNextDepth, true);
      commit_products();
#pragma unroll
      for (int k = 0; k < kLow; k += kNextDepth) {
        wgmma(cross_, a + k, b + k + kLow, step + k > 0);
        wgmma(cross_, a + k + kLow, b + k, true);
      }
      commit_products();
      // The cross products keep the tensor cores busy while the high ones are added.
      await_products<1>();
      if (step > 0) release(earlier_stage);
      if ((step + 1) % kRun == 0 && step + 1 < kStagesPerSlab) {
        pin(high_);
        add_unscaled(slot, totals, [&](int i) { return high_[i]; });
        pin(totals);
      }
      earlier_stage = ring_.stage;
      ring_.advance();
    }
    await_products<0>();
    pin(high_);
    pin(cross_);
    release(earlier_stage);
    add_unscaled(slot, totals, [&](int i) { return fmaf(cross_[i], kLowWeight, high_[i]); });
  }

  /// Parts of the sum after the first are added to what is there.
  __device__ void store(const Product<float>& product, const Tile& tile, float (&totals)[kSums],
                        bool is_first, bool is_last) const {
    const int warp = row_ / 16;
    const std::int64_t top =
        std::int64_t{tile.row_panel} * kPanelLines + tile.first_line + 16 * warp;
    const std::int64_t left = std::int64_t{tile.col_panel} * kPanelLines;
    const Fragment fragment(product.m - top, product.n - left);
#pragma unroll
    for (float& total : totals) total *= product.alpha;
    if (!is_first || product.beta != 0) {
      const auto addend = is_first ? product.addend : product.c.as<const float>();
      fragment.add(totals, is_first ? product.beta : 1, addend.from(top, left));
    }
    if (is_last) activate_linear(totals, product.activation, product.slope);
    fragment.store(totals, shared_.passing[warp], product.c.from(top, left));
  }

 private:
  __device__ void release(int stage) {
    __syncwarp();
    if (lane_ == 0) shared_.emptied[stage].arrive();
    if (lane_ == 1) shared_.emptied[stage].arrive_in_block(1 - blockIdx.x % 2);
  }

  template <class Sum>
  __device__ void add_unscaled(int slot, float (&totals)[kSums], Sum sum) const {
    const float of_rows[2] = {shared_.row_scales[slot][row_], shared_.row_scales[slot][row_ + 8]};
    const auto* of_cols = reinterpret_cast<const float2*>(shared_.col_scales[slot]) + lane_ % 4;
#pragma unroll
    for (int i = 0; i < kSums; ++i) {
      const float2 pair = of_cols[i / 4 * 4];
      totals[i] = fmaf(sum(i), of_rows[i / 2 % 2] * (i % 2 == 0 ? pair.x : pair.y), totals[i]);
    }
  }

  Shared& shared_;
  int warpgroup_;
  int lane_;
  int row_;
  RingPosition<kStages> ring_;
  unsigned slabs_done_ = 0;
  float high_[kSums] = {};
  float cross_[kSums] = {};
};

template <int kGroups, int kRun>
__global__ __launch_bounds__(3 * kWarpgroup,
                             1) void multiply_tiles(const __grid_constant__ Product<float> product,
                                                    const __grid_constant__ Operands operands) {
  extern __shared__ __align__(1024) std::byte memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x < kStages) {
    shared.filled[threadIdx.x].init(1);
    shared.emptied[threadIdx.x].init(2 * kGroups * kGroupWarps);
    publish_barriers();
  }
  sync_cluster();
  await_earlier_kernel();
  let_next_kernel_start();

  const int warp = __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0);
  if (warp >= kGroups * kGroupWarps) {
    give_up_registers<40>();
    if (threadIdx.x == 2 * kWarpgroup) load_tiles<kGroups>(product, operands, shared);
  } else {
    claim_registers<232>();
    Multiplier multiplier(shared, warp);
    for_each_tile<kGroups>(product, operands, [&](const Tile& tile) {
      // The shortest runs are so many that they too are summed in a few parts.
      const int parts = kRun > 1 ? 1 : max(1, __float2int_rn(sqrtf(operands.slabs / 4.5F)));
#pragma unroll 1
      for (int part = 1, slab = 0; part <= parts; ++part) {
        float totals[kSums] = {};
#pragma unroll 1
        for (const int end = operands.slabs * part / parts; slab < end; ++slab)
          multiplier.add_slab<kRun>(totals);
        if (tile.is_wanted) multiplier.store(product, tile, totals, part == 1, part == parts);
      }
    });
  }
  // The partner may still be arriving at this block's barriers.
  sync_cluster();
}

}  // namespace

void multiply_halves(Stream& stream, const Product<float>& product, const Operands& operands) {
  const std::int64_t across = divide_up(product.n, kPanelLines);
  const bool share_tiles =
      2 * divide_up(product.m, kPanelLines) * across <= stream.gpu().multiprocessors;
  const std::int64_t pairs =
      divide_up(product.m, share_tiles ? kPanelLines : 2 * kPanelLines) * across;
  // Truncation leaves a bias on sums of one sign: about 0.5, 1.5 and 4 eps for runs of 1, 2 and 4
  // stages, of which the shortest costs a sixth of the speed. The run follows the error that
  // other float32 products have: little where sums are so few that they are cut along k, and most
  // where they are many and long.
  const bool has_few_sums = product.k > 2048 && 4 * pairs < 3 * stream.gpu().multiprocessors;
  const bool has_long_sums = product.k >= 4096 && pairs >= 3 * stream.gpu().multiprocessors;
  const auto in_pairs = has_few_sums    ? multiply_tiles<2, 1>
                        : has_long_sums ? multiply_tiles<2, 4>
                                        : multiply_tiles<2, 2>;
  stream.launch(
      share_tiles ? multiply_tiles<1, 1> : in_pairs,
      {.grid = blocks(2 * std::min<std::int64_t>(pairs, stream.gpu().multiprocessors / 2)),
       .threads = 3 * kWarpgroup,
       .shared_bytes = sizeof(Shared),
       .cluster = 2},
      product, operands);
}

}  // namespace ferry::cuda::split
