#pragma once

#include <cstdint>
#include <vector>

#include "ferry/csr.hpp"

namespace ferry {

/// One thread's or one block's share of a product: some whole rows, or one piece of a long row.
struct alignas(16) RowTile {
  std::int64_t first_entry = 0;
  std::int32_t entries = 0;
  std::int32_t first_row = 0;
  /// Zero for a piece.
  std::int32_t rows = 0;
  /// For a piece: the tile where its row starts, and how many pieces that row has.
  std::int32_t first_piece = 0;
  std::int32_t pieces = 0;
};

struct TileLimits {
  /// A row with more entries than this is a long row.
  std::int64_t entries;
  std::int64_t rows;
  std::int64_t piece_entries;
};

struct RowTiles {
  /// The pieces come first, as they take longest; those of rows with several lead.
  std::vector<RowTile> tiles;
  /// The pieces whose sums must be added to their neighbours'.
  std::int64_t shared_pieces = 0;
};

/// Cuts a matrix into tiles of about equal work, however long or empty its rows are.
RowTiles tile_rows(const Csr& matrix, const TileLimits& limits);

}  // namespace ferry
