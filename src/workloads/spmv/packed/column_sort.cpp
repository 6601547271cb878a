#include "workloads/spmv/packed/column_sort.hpp"

#include <bit>
#include <numeric>

#include "runtime/arithmetic.hpp"

namespace ferry::packed {

void ColumnSort::count_buckets(const Csr& matrix, const SweepShare& share) {
  const std::int64_t* starts = matrix.row_starts().data();
  const std::int32_t* columns = matrix.columns().data() + starts[sweep.first_row];
  bounds_.assign(((share.last_column - share.first_column) >> bucket_bits) + 2, 0);
  const auto count = [columns, counts = &bounds_[1], left = share.first_column, bits = bucket_bits](
                         std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t i = first; i < last; ++i) ++counts[(columns[i] - left) >> bits];
  };
  if (sweep.pieces == 1) count(0, share.entries);
  for (std::int32_t row = 0; sweep.pieces > 1 && row < sweep.rows; ++row) {
    // A piece has a short part of each row, where the hardware cannot foresee the next.
    constexpr int kRowsAhead = 8;
    constexpr std::uint32_t kPerLine = 16;
    const auto [first, last] = share.entries_of(starts, std::min(row + kRowsAhead, sweep.rows - 1));
    for (std::uint32_t i = first; i < last + kPerLine - 1; i += kPerLine) {
      __builtin_prefetch(columns + std::min(i, last));
    }
    std::apply(count, share.entries_of(starts, row));
  }
  std::partial_sum(bounds_.begin(), bounds_.end(), bounds_.begin());
}

bool ColumnSort::sort(const Csr& matrix, const SweepShare& share, Slot* sorted) {
  const std::int32_t left = share.first_column;
  const auto cols = static_cast<std::uint64_t>(share.last_column - left);
  const auto bits = static_cast<int>(
      std::bit_width(cols / std::clamp<std::int64_t>(share.entries / 8, 1 << 10, 1 << 16)));
  if (bits > kOffsetBits) return false;
  bucket_bits = bits;
  sweep = share.sweep;
  sweep.sums = sweep.rows;
  splits.clear();
  count_buckets(matrix, share);

  const std::int64_t* starts = matrix.row_starts().data();
  const std::int32_t* columns = matrix.columns().data() + starts[sweep.first_row];
  const std::uint32_t last_entry =
      starts[sweep.first_row + sweep.rows] - starts[sweep.first_row] - 1;
  const std::uint32_t last_bucket = bounds_.size() - 1;
  std::uint32_t* next = bounds_.data();
  for (std::int32_t row = 0; row < sweep.rows; ++row) {
    const auto [first, last] = share.entries_of(starts, row);
    const std::uint32_t sums =
        last - first > share.entries_per_sum ? divide_up(last - first, share.entries_per_sum) : 1;
    const std::uint32_t last_sum = sweep.sums - 1;
    std::uint32_t turn = 0;
    for (std::uint32_t i = first; i < last; ++i) {
      // The sorted entries outgrow a core's cache, so each one's place is fetched in good time.
      constexpr std::uint32_t kAhead = 24;
      const std::uint32_t later = columns[std::min(i + kAhead, last_entry)] - left;
      __builtin_prefetch(sorted + next[std::min(later >> bits, last_bucket)], 1);
      const std::uint32_t column = columns[i] - left;
      const std::uint32_t sum = turn == 0 ? row : last_sum + turn;
      sorted[next[column >> bits]++] = {sum << kOffsetBits | (column & kOffsetMask), i};
      turn = turn + 1 == sums ? 0 : turn + 1;
    }
    if (sums == 1) continue;
    splits.push_back({static_cast<std::uint16_t>(row), static_cast<std::uint16_t>(sweep.sums),
                      static_cast<std::uint16_t>(sums - 1)});
    sweep.sums += static_cast<std::int32_t>(sums - 1);
  }
  return true;
}

std::size_t ColumnSort::segments() const {
  return ((bounds_.size() - 1) >> (kOffsetBits - bucket_bits)) + 1;
}

std::uint32_t ColumnSort::end_of_segment(std::size_t segment) const {
  return bounds_[std::min((segment + 1) << (kOffsetBits - bucket_bits), bounds_.size()) - 1];
}

}  // namespace ferry::packed
