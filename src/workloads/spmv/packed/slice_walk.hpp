#pragma once

#include <array>
#include <bit>

#include "runtime/arithmetic.hpp"
#include "workloads/spmv/packed/pattern.hpp"

namespace ferry::packed {

template <class T>
using Lanes = std::array<T, kLanes>;

template <class Work>
void for_each_lane(std::uint32_t lanes, const Work& work) {
  if (lanes == ~0U) {
#pragma GCC unroll 32
    for (int lane = 0; lane < kLanes; ++lane) work(lane);
  } else {
    for (; lanes != 0; lanes &= lanes - 1) work(std::countr_zero(lanes));
  }
}

/// Sets each of `lanes` to `read(lane)`. Padding repeats one of them, or is zero if all is padding.
template <class T, class Read>
void read_lanes(std::uint32_t lanes, T* to, const Read& read) {
  if (lanes != ~0U) std::fill_n(to, kLanes, lanes == 0 ? T{} : read(std::countr_zero(lanes)));
  for_each_lane(lanes, [=](int lane) { to[lane] = read(lane); });
}

/// `listed_rows` is read only if the slice has a list.
inline std::int64_t row_of(const Pattern& pattern, const Slice& slice,
                           const std::uint32_t* listed_rows, int index) {
  return slice.lists_rows ? listed_rows[index] : slice.first_row + index * side_of(pattern.cell);
}

/// Goes through the steps of a slice, knowing which entry of the matrix each lane is at.
class SliceWalk {
 public:
  SliceWalk(const Csr& matrix, const Pattern& pattern, const Slice& slice,
            const std::uint32_t* listed_rows)
      : stride_(side_of(pattern.cell) << slice.spread) {
    const std::int64_t side = side_of(pattern.cell);
    const std::int64_t* starts = matrix.row_starts().data();
    const std::int64_t skipped = (slice.piece - slice.first_piece) * pattern.piece_steps * kLanes;
    for (int lane = 0; lane < slice.rows << slice.spread; ++lane) {
      const int index = lane >> slice.spread;
      const std::int64_t row = row_of(pattern, slice, listed_rows, index);
      firsts_[lane] = starts[row] + (skipped + lane - (index << slice.spread)) * side;
      row_ends_[lane] = starts[row + 1];
      row_lengths_[lane] = starts[row + 1] - starts[row];
    }
  }

  /// For a block, the first of its top row.
  [[nodiscard]] std::int64_t entry(int lane) const { return firsts_[lane] + walked_; }
  /// From one row of a block to the next.
  [[nodiscard]] std::int64_t row_length(int lane) const { return row_lengths_[lane]; }
  /// The steps that it takes a lane to reach the end of its row.
  [[nodiscard]] std::int64_t steps_left(int lane) const {
    const std::int64_t left = std::max<std::int64_t>(0, row_ends_[lane] - entry(lane));
    return stride_ == 1 ? left : divide_up(left, stride_);
  }

  /// Moves `lanes` on to their next entries.
  void advance(std::uint32_t lanes) {
    walked_ += stride_;
    for_each_lane(~lanes, [&](int lane) { firsts_[lane] -= stride_; });
  }

 private:
  Lanes<std::int64_t> firsts_{};
  Lanes<std::int64_t> row_ends_{};
  Lanes<std::int64_t> row_lengths_{};
  std::int64_t stride_;
  std::int64_t walked_ = 0;
};

}  // namespace ferry::packed
