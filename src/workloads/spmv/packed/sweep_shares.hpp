#pragma once

#include "workloads/spmv/packed/pattern.hpp"

namespace ferry::packed {

/// The entries that one sweep takes.
struct SweepShare {
  /// Only its rows and its piece are set.
  Sweep sweep;
  std::int32_t first_column = 0;
  /// One past the last.
  std::int32_t last_column = 0;
  std::int64_t entries = 0;
  /// A row gets a sum for each this many entries.
  std::int64_t entries_per_sum = 0;
  /// For a piece, uint32 of shape [2, rows]: where its part of each row starts and ends.
  Array row_parts = {};

  /// `row` is counted from the sweep's first. So are the entries, from that row's first.
  [[nodiscard]] std::pair<std::uint32_t, std::uint32_t> entries_of(const std::int64_t* row_starts,
                                                                   std::int32_t row) const {
    if (sweep.pieces > 1) {
      return {row_parts.as<std::uint32_t>()[row], row_parts.as<std::uint32_t>()[sweep.rows + row]};
    }
    const std::int64_t* starts = row_starts + sweep.first_row;
    return {starts[row] - starts[0], starts[row + 1] - starts[0]};
  }
};

/// Into how many ranges of columns it pays to cut each band of rows.
std::int64_t count_sweep_pieces(const Csr& matrix, const Limits& limits);

/// Whether sweeps in so many pieces would be faster than slices.
bool sweeps_pay(const Csr& matrix, const Limits& limits, std::int64_t pieces);

/// Shares of about equal work. Empty if there are none, as when one row is too long for any.
std::vector<SweepShare> share_out_sweeps(const Csr& matrix, const Limits& limits,
                                         std::int64_t pieces);

}  // namespace ferry::packed
