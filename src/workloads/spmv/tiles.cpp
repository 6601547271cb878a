#include "workloads/spmv/tiles.hpp"

#include <algorithm>

#include "runtime/arithmetic.hpp"

namespace ferry {

RowTiles tile_rows(const Csr& matrix, const TileLimits& limits) {
  const auto narrow = [](std::int64_t value) { return static_cast<std::int32_t>(value); };
  const auto starts = matrix.row_starts();
  std::vector<RowTile> shared;
  std::vector<RowTile> single;
  std::vector<RowTile> whole;
  for (std::int64_t row = 0; row < matrix.rows();) {
    const std::int64_t first = starts[row];
    const std::int64_t length = starts[row + 1] - first;
    if (length > limits.entries) {
      const std::int64_t pieces = divide_up(length, limits.piece_entries);
      std::vector<RowTile>& list = pieces > 1 ? shared : single;
      const std::int64_t first_piece = std::ssize(list);
      for (std::int64_t done = 0; done < length; done += limits.piece_entries) {
        list.push_back({first + done, narrow(std::min(limits.piece_entries, length - done)),
                        narrow(row), 0, narrow(first_piece), narrow(pieces)});
      }
      ++row;
      continue;
    }
    const auto ends = starts.subspan(row + 1, std::min(limits.rows, matrix.rows() - row));
    const std::int64_t rows = std::ranges::upper_bound(ends, first + limits.entries) - ends.begin();
    whole.push_back({first, narrow(starts[row + rows] - first), narrow(row), narrow(rows), 0, 0});
    row += rows;
  }
  RowTiles result{shared, std::ssize(shared)};
  result.tiles.insert(result.tiles.end(), single.begin(), single.end());
  result.tiles.insert(result.tiles.end(), whole.begin(), whole.end());
  return result;
}

}  // namespace ferry
