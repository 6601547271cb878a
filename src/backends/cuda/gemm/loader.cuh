#pragma once

#include "backends/cuda/gemm/piece.cuh"

namespace ferry::cuda {

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;"); }

/// Copies one operand's tiles into shared memory, asynchronously, with zeros past its edges.
///
/// Neighbouring threads take neighbours in memory, along the "inner" axis. They copy 16 bytes at a
/// time where alignment and the tile's layout allow, and otherwise single elements, which can also
/// transpose.
template <class T, class Tile, int kThreads>
class Loader {
 public:
  /// The rows of `lines` are the tile's lines.
  __device__ Loader(const Matrices<const T>& lines, std::int64_t lines_left)
      : tile_step_(Tile::kDepth * lines.col_stride),
        lines_inside_(static_cast<int>(min(lines_left, std::int64_t{Tile::kLines}))),
        inner_is_depth_(Tile::kByLine || lines.col_stride == 1) {
    const std::int64_t inner_stride = inner_is_depth_ ? lines.col_stride : lines.row_stride;
    const std::int64_t outer_stride = inner_is_depth_ ? lines.row_stride : lines.col_stride;
    is_wide_ = inner_is_depth_ == Tile::kByLine && inner_stride == 1 &&
               outer_stride % kWide<T> == 0 &&
               reinterpret_cast<std::uintptr_t>(lines.data) % 16 == 0;
    const int width = is_wide_ ? kWide<T> : 1;
    const int across = (inner_is_depth_ ? Tile::kDepth : Tile::kLines) / width;
    inner_ = threadIdx.x % across * width;
    outer_ = threadIdx.x / across;
    source_ = lines.data + inner_ * inner_stride + outer_ * outer_stride;
    source_step_ = kThreads / across * outer_stride;
  }

  __device__ void load_next(Tile& tile, int depth_inside) {
    if (is_wide_) {
      copy<kWide<T>, Tile::kByLine>(tile, depth_inside);
    } else if (Tile::kByLine || inner_is_depth_) {
      copy<1, true>(tile, depth_inside);
    } else {
      copy<1, false>(tile, depth_inside);
    }
    source_ += tile_step_;
  }

  __device__ bool is_wide() const { return is_wide_; }

  /// The same for a tile of the full depth, if the loader is wide.
  template <bool kSkipsL1>
  __device__ void load_next_wide(Tile& tile) {
    copy<kWide<T>, Tile::kByLine, true, kSkipsL1>(tile, Tile::kDepth);
    source_ += tile_step_;
  }

 private:
  static_assert(kThreads % Tile::kLines == 0 && kThreads % Tile::kDepth == 0);
  static_assert(Tile::kLines * Tile::kDepth % (kThreads * kWide<T>) == 0);

  template <int kWidth, bool kInnerIsDepth, bool kIsDeep = false, bool kSkipsL1 = false>
  __device__ void copy(Tile& tile, int depth_inside) const {
    constexpr int kOuterStep = kThreads * kWidth / (kInnerIsDepth ? Tile::kDepth : Tile::kLines);
    constexpr int kTargetStep =
        kOuterStep * (kInnerIsDepth ? Tile::kLineStride : Tile::kDepthStride) * sizeof(T);
    const int inner_left = (kInnerIsDepth ? depth_inside : lines_inside_) - inner_;
    const int outer_left = (kInnerIsDepth ? lines_inside_ : depth_inside) - outer_;
    const int bytes =
        (kIsDeep && kInnerIsDepth ? kWidth : max(0, min(inner_left, kWidth))) * sizeof(T);
    const std::uint32_t target =
        shared_address(kInnerIsDepth ? &tile(outer_, inner_) : &tile(inner_, outer_));
    const T* source = source_;
#pragma unroll
    for (int i = 0; i < Tile::kLines * Tile::kDepth / (kThreads * kWidth); ++i) {
      const bool is_inside = (kIsDeep && !kInnerIsDepth) || i * kOuterStep < outer_left;
      if constexpr (kSkipsL1) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(
                         target + i * kTargetStep),
                     "l"(source), "r"(is_inside ? bytes : 0));
      } else if constexpr (kWidth > 1) {
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(
                         target + i * kTargetStep),
                     "l"(source), "r"(is_inside ? bytes : 0));
      } else {
        asm volatile(
            "{ .reg .pred zeros; setp.ge.s32 zeros, %2, %3;"
            "cp.async.ca.shared.global.L2::128B [%0], [%1], %4, zeros; }" ::"r"(target +
                                                                                i * kTargetStep),
            "l"(source), "r"(i * kOuterStep), "r"(bytes > 0 ? outer_left : 0), "n"(sizeof(T)));
      }
      source += source_step_;
    }
  }

  const T* source_;
  std::int64_t source_step_;
  std::int64_t tile_step_;
  int lines_inside_;
  bool inner_is_depth_;
  bool is_wide_;
  int inner_;
  int outer_;
};

}  // namespace ferry::cuda
