#pragma once

// The ranks hold a matrix's entries in any order. They count them by row, agree on the rows of each
// rank, and send every entry to its owner.

#include "distributed/ranks/collectives.hpp"
#include "io/matrix_market_entries.hpp"
#include "workloads/spmv/csr_builder.hpp"

namespace ferry::distributed {

/// The rows of each rank, and how many of this rank's entries belong to each.
struct Owners {
  Partition rows;
  Partition entries;
};

template <class List>
Owners find_owners(const Ranks& ranks, std::int64_t rows, const List& list) {
  // Counts for every row would take each rank more memory than its share of a large matrix.
  constexpr std::int64_t kMostGroups = 1 << 18;
  const int shift = std::bit_width(static_cast<std::uint64_t>(rows / kMostGroups));
  const std::int64_t group_rows = std::int64_t{1} << shift;
  std::vector<std::int64_t> own(divide_up(rows, group_rows) + 1);
  list([&](std::int32_t row, std::int32_t, const auto&) { ++own[(row >> shift) + 1]; });
  std::partial_sum(own.begin(), own.end(), own.begin());
  std::vector<std::int64_t> starts = own;
  sum(ranks, starts);
  // A group has the weight of all its rows, and `by_entries` gives it that of one.
  for (std::int64_t group = 0; std::int64_t& start : starts) start += group++ * (group_rows - 1);
  const Partition groups = Partition::by_entries(starts, ranks.size());
  std::vector<std::int64_t> row_counts;
  std::vector<std::int64_t> entry_counts;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    const auto [first, count] = range_of(groups, rank);
    row_counts.push_back(common({0, rows}, {first << shift, count << shift}).count);
    entry_counts.push_back(own[first + count] - own[first]);
  }
  return {Partition::of_sizes(row_counts), Partition::of_sizes(entry_counts)};
}

/// `as_stored(emit)` lists this rank's entries. `release` frees them.
template <class Value, class List>
Csr send_to_owners(const Ranks& ranks, Dims shape, bool transpose, const List& as_stored,
                   const std::function<void()>& release) {
  using Entry = formats::market::Entry<Value>;
  if (transpose) shape = {shape[1], shape[0]};
  const auto list = [&](const auto& emit) {
    as_stored([&](std::int32_t row, std::int32_t column, const Value& value) {
      emit(transpose ? column : row, transpose ? row : column, value);
    });
  };
  const auto room_for = [&](const Partition& entries) {
    return Array({DType::u8, {entries.first(ranks.size()), sizeof(Entry)}});
  };
  const auto [rows, entries] = find_owners(ranks, shape[0], list);
  Array outgoing = room_for(entries);
  std::vector<std::int64_t> counts(ranks.size());
  std::int64_t owner = 0;
  list([&, &rows = rows, &entries = entries, to = outgoing.template as<Entry>()](
           std::int32_t row, std::int32_t column, const Value& value) {
    if (row < rows.first(owner) || row >= rows.first(owner + 1)) owner = rows.part_of(row);
    to[entries.first(owner) + counts[owner]++] = {
        static_cast<std::int32_t>(row - rows.first(owner)), column, value};
  });
  release();

  // They arrive in the file's order, so repeats add up as they do in one process.
  const Partition arriving = Partition::of_sizes(all_to_all(ranks, counts));
  const Array incoming = room_for(arriving);
  Exchange exchange;
  exchange.send(entries, outgoing);
  exchange.receive(arriving, incoming);
  exchange.run(ranks);
  outgoing = {};

  constexpr std::int64_t kPiece = 1 << 16;
  const std::int64_t count = incoming.shape[0];
  const auto list_piece = [&](std::int64_t piece, const auto& emit) {
    for (std::int64_t i = piece * kPiece; i < std::min(count, (piece + 1) * kPiece); ++i) {
      const auto& [row, column, value] = incoming.as<Entry>()[i];
      emit(row, column, value);
    }
  };
  CsrBuilder built = CsrBuilder::group_by_row<Value>({rows.rows(ranks.rank()), shape[1]},
                                                     divide_up(count, kPiece), count, list_piece);
  built.make_canonical();
  return built.finish();
}

}  // namespace ferry::distributed
