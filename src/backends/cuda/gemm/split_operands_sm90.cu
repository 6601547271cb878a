// Writes both operands in the split format in one pass, and notes what that format cannot hold.

#include "backends/cuda/gemm/split_format.cuh"

namespace ferry::cuda::split {
namespace {

// A block takes one slab of 32 lines. Eight threads share a line, with two pieces of 8 values each.
constexpr int kLines = 32;
constexpr int kThreads = 256;
constexpr int kOwn = kLines * kSlabDepth / kThreads;
constexpr int kBlocksPerPanel = kPanelLines / kLines;

struct Source {
  /// Its rows are the lines.
  Matrices<const float> matrix;
  std::int64_t lines;
  unsigned groups;
  Operand to;
  /// Zeros in the workspace, where the blocks of a panel gather its summary.
  PanelSummary* gathering;
};

struct Job {
  Source sources[2];
  std::int64_t depth;
  unsigned slabs;
  /// A scaled value under this loses more than the error bound can spare.
  float least_value;
};

using Slab = float[kLines][kSlabDepth + 1];

__device__ void load_slab(const Matrices<const float>& from, std::int64_t lines, std::int64_t depth,
                          Slab& slab) {
  const bool along_depth = from.col_stride == 1;
  const int line = along_depth ? threadIdx.x / kSlabDepth : threadIdx.x % kLines;
  const int k = along_depth ? threadIdx.x % kSlabDepth : threadIdx.x / kLines;
  const int line_step = along_depth ? kThreads / kSlabDepth : 0;
  const int k_step = along_depth ? 0 : kThreads / kLines;
  const int lines_inside = static_cast<int>(max(std::int64_t{0}, min(lines, std::int64_t{kLines})));
  const int depth_inside = static_cast<int>(min(depth, std::int64_t{kSlabDepth}));
  const float* source = &from(line, k);
  const std::int64_t step = line_step * from.row_stride + k_step * from.col_stride;
  float values[kOwn];
#pragma unroll
  for (int i = 0; i < kOwn; ++i, source += step) {
    values[i] =
        line + i * line_step < lines_inside && k + i * k_step < depth_inside ? __ldcs(source) : 0;
  }
#pragma unroll
  for (int i = 0; i < kOwn; ++i) slab[line + i * line_step][k + i * k_step] = values[i];
  __syncthreads();
}

/// Adds a block's summary to its panel's. The last block publishes it and leaves zeros behind.
__device__ void gather(const PanelSummary& of_block, PanelSummary& gathering, unsigned blocks,
                       std::int64_t lines, PanelSummary& published) {
  atomicMax(&gathering.largest, of_block.largest);
  atomicMax(&gathering.smallest, of_block.smallest);
  atomicAdd(&gathering.nonzeros, of_block.nonzeros);
  __threadfence();
  if (atomicInc(&gathering.arrivals, blocks - 1) != blocks - 1) return;
  __threadfence();
  PanelSummary summary{atomicExch(&gathering.largest, 0), atomicExch(&gathering.smallest, 0),
                       atomicExch(&gathering.nonzeros, 0), 0};
  // This may be a permutation, whose products must keep all 24 bits of the other operand.
  if (summary.nonzeros > 0 && summary.nonzeros <= lines) summary.largest = PanelSummary::kUnfit;
  published = summary;
}

__global__ __launch_bounds__(kThreads, 5) void split_slabs(const __grid_constant__ Job job) {
  __shared__ Slab slab;
  __shared__ PanelSummary summary;
  await_earlier_kernel();
  let_next_kernel_start();
  if (threadIdx.x == 0) summary = {};
  const unsigned blocks_of_a = job.sources[0].groups * job.slabs;
  const Source& source = job.sources[blockIdx.x < blocks_of_a ? 0 : 1];
  const unsigned index = blockIdx.x < blocks_of_a ? blockIdx.x : blockIdx.x - blocks_of_a;
  // Neighbouring blocks take neighbours in memory.
  const bool along_depth = source.matrix.col_stride == 1;
  const unsigned group = along_depth ? index / job.slabs : index % source.groups;
  const unsigned slab_index = along_depth ? index % job.slabs : index / source.groups;
  const std::int64_t first_line = std::int64_t{group} * kLines;
  const std::int64_t first_k = std::int64_t{slab_index} * kSlabDepth;
  load_slab(source.matrix.from(first_line, first_k), source.lines - first_line, job.depth - first_k,
            slab);

  // Magnitudes compare as their bits do. Taking one away sends zero to the far end.
  const int line = threadIdx.x / 8;
  const int piece = threadIdx.x % 8;
  float values[kOwn];
  unsigned largest = 0;
  unsigned below_smallest = ~0U;
  unsigned nonzeros = 0;
#pragma unroll
  for (int i = 0; i < kOwn; ++i) {
    values[i] = slab[line][i / 8 * 64 + piece * 8 + i % 8];
    const unsigned bits = __float_as_uint(values[i]) & 0x7fffffffU;
    largest = max(largest, bits);
    below_smallest = min(below_smallest, bits - 1);
    nonzeros += min(bits, 1U);
  }
  for (int distance = 1; distance < 8; distance *= 2) {
    largest = max(largest, __shfl_xor_sync(kAllLanes, largest, distance));
  }
  const int exponent = scale_exponent(largest);
  const float scale = power_of_two(-exponent);

  // Under 2^-14 the halves keep fewer than 22 bits. Random data does that now and then, which the
  // bound allows for; two such values close together mean that the range is truly wide.
  const float smallest = nonzeros > 0 ? __uint_as_float(below_smallest + 1) * scale : 1;
  const bool unfit = largest >= 0x7f800000U || smallest < job.least_value;
  const unsigned high_end = unfit         ? PanelSummary::kUnfit
                            : largest > 0 ? PanelSummary::kBias + exponent
                                          : 0;
  const PanelSummary of_warp{
      __reduce_max_sync(kAllLanes, high_end),
      __reduce_max_sync(kAllLanes, largest > 0 ? PanelSummary::kBias - exponent : 0U),
      __reduce_add_sync(kAllLanes, nonzeros), 0};
  if (threadIdx.x % kWarp == 0) {
    atomicMax(&summary.largest, of_warp.largest);
    atomicMax(&summary.smallest, of_warp.smallest);
    atomicAdd(&summary.nonzeros, of_warp.nonzeros);
  }
  const int lossy_threads = __syncthreads_count(smallest < 0x1p-14F);
  const unsigned panel = group / kBlocksPerPanel;
  if (threadIdx.x == 0) {
    if (lossy_threads > 1) summary.largest = PanelSummary::kUnfit;
    gather(summary, source.gathering[panel], kBlocksPerPanel * job.slabs,
           min(std::int64_t{kPanelLines}, source.lines - std::int64_t{panel} * kPanelLines),
           source.to.summaries[panel]);
  }

  const std::int64_t slab_number = std::int64_t{panel} * job.slabs + slab_index;
  const int panel_line = group % kBlocksPerPanel * kLines + line;
  if (piece == 0) {
    source.to.scales[slab_number * kPanelLines + panel_line] =
        largest > 0 ? power_of_two(exponent) : 0;
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    SplitPair pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      pairs[i] = split_pair(values[half * 8 + 2 * i] * scale, values[half * 8 + 2 * i + 1] * scale);
    }
    std::byte* stage =
        source.to.halves + (slab_number * kStagesPerSlab + half * 2 + piece / 4) * kStageBytes;
    *reinterpret_cast<uint4*>(stage + swizzled_offset(panel_line, piece % 4)) = {
        pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
    *reinterpret_cast<uint4*>(stage + swizzled_offset(panel_line, 4 + piece % 4)) = {
        pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
  }
}

}  // namespace

void split_operands(Stream& stream, const Product<float>& product, const Operands& operands) {
  const auto groups_of = [](std::int64_t lines) {
    return static_cast<unsigned>(round_up(lines, kPanelLines) / kLines);
  };
  auto* gathering = reinterpret_cast<PanelSummary*>(stream.workspace().counters);
  // The halves resolve 2^-36, and each operand may use an eighth of the K * 2^-23 allowed.
  const Job job{{{product.a, product.m, groups_of(product.m), operands.a, gathering},
                 {product.b.transposed(), product.n, groups_of(product.n), operands.b,
                  gathering + divide_up(product.m, kPanelLines)}},
                product.k,
                static_cast<unsigned>(operands.slabs),
                0x1p-10F / static_cast<float>(product.k)};
  stream.launch(split_slabs,
                {blocks(std::int64_t{groups_of(product.m) + groups_of(product.n)} * operands.slabs),
                 kThreads},
                job);
}

}  // namespace ferry::cuda::split
