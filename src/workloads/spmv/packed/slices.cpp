// Cuts windows of rows into slices. 32 neighbouring rows stay together if they lie on a few
// diagonals or are about equally long; the rest of a window is sorted by length.

#include <atomic>
#include <bit>
#include <limits>
#include <utility>

#include "runtime/parallel.hpp"
#include "workloads/spmv/packed/slice_walk.hpp"

namespace ferry::packed {
namespace {

/// In rows of cells. Sorting further than this would cost the gathers their locality.
constexpr std::int64_t kWindowRows = 2048;

/// A window's share of the pattern, with everything counted from its own start.
struct Window {
  std::vector<Slice> slices;
  std::vector<Step> steps;
  /// The lists of all slices that have one, in order.
  std::vector<std::uint32_t> listed_rows;
  std::int64_t words = 0;
  std::int64_t pieces = 0;
};

class Slicer {
 public:
  Slicer(const Csr& matrix, const Pattern& pattern, std::int64_t most_steps, Window& window)
      : matrix_(matrix),
        starts_(matrix.row_starts().data()),
        columns_(matrix.columns().data()),
        pattern_(pattern),
        side_(side_of(pattern.cell)),
        most_steps_(most_steps),
        window_(window) {}

  /// Counts rows of cells.
  void cut(std::int64_t first, std::int64_t last) {
    std::vector<std::pair<std::int64_t, std::uint32_t>> uneven;
    for (std::int64_t top = first; top < last; top += kLanes) {
      const int rows = static_cast<int>(std::min<std::int64_t>(kLanes, last - top));
      std::int64_t longest = 0;
      std::int64_t entries = 0;
      for (int i = 0; i < rows; ++i) {
        longest = std::max(longest, length_of(top + i));
        entries += length_of(top + i);
      }
      // Diagonals have no gathers to wait for, so they may be longer.
      if (longest <= 2 * most_steps_ && add_diagonals(top, rows, entries)) continue;
      // A list of rows costs about as much as half an entry each.
      if (longest <= most_steps_ && longest * rows <= entries + entries / 16 + rows / 2) {
        add_indexed(slice_at(top, rows, longest));
        continue;
      }
      for (int i = 0; i < rows; ++i) uneven.emplace_back(-length_of(top + i), top + i);
    }
    std::ranges::sort(uneven);
    for (std::span rest(uneven); !rest.empty();) rest = rest.subspan(add_longest(rest));
  }

 private:
  [[nodiscard]] std::int64_t length_of(std::int64_t row) const {
    return side_ == 1 ? starts_[row + 1] - starts_[row]
                      : (starts_[row * side_ + 1] - starts_[row * side_]) / side_;
  }

  [[nodiscard]] Slice slice_at(std::int64_t top, std::int64_t rows, std::int64_t steps) const {
    return {.first_word = window_.words,
            .first_step = static_cast<std::uint32_t>(window_.steps.size()),
            .steps = static_cast<std::int32_t>(steps),
            .first_row = static_cast<std::int32_t>(top * side_),
            .rows = static_cast<std::uint8_t>(rows)};
  }

  /// How many rows, of up to `most` from `top`, each have the columns of the one before plus one.
  /// It answers 1 unless all those of the same length do, which it can test as one array.
  [[nodiscard]] int count_alike(std::int64_t top, int most) const {
    const std::int64_t length = length_of(top);
    int rows = 1;
    while (rows < most && length_of(top + rows) == length) ++rows;
    const std::int32_t* columns = columns_ + starts_[top];
    if (rows == 1 || (length > 0 && columns[length] - columns[0] != 1)) return 1;
    std::int32_t differences = 0;
    for (std::int64_t i = 0; i < (rows - 1) * length; ++i) {
      differences |= (columns[i + length] - columns[i]) ^ 1;
    }
    return differences == 0 ? rows : 1;
  }

  /// Merges the rows' diagonals, and gives up once they would be over a fifth padding.
  bool add_diagonals(std::int64_t top, int rows, std::int64_t entries) {
    if (pattern_.cell != Cell::real || entries == 0) return false;
    diagonals_.clear();
    for (int lane = 0, alike = 0; lane < rows; lane += alike) {
      alike = count_alike(top + lane, rows - lane);
      std::size_t at = 0;
      for (std::int64_t i = starts_[top + lane]; i < starts_[top + lane + 1]; ++i, ++at) {
        const std::int32_t column = columns_[i] - lane;
        while (at < diagonals_.size() && diagonals_[at].column < column) ++at;
        if (at == diagonals_.size() || diagonals_[at].column != column) {
          const bool is_inside = column >= 0 && column <= matrix_.cols() - kLanes;
          if (!is_inside || 4 * (std::ssize(diagonals_) + 1) * rows > 5 * entries) return false;
          diagonals_.insert(diagonals_.begin() + static_cast<std::ptrdiff_t>(at), {column, 0});
        }
        diagonals_[at].lanes |= ~0U >> (kLanes - alike) << lane;
      }
    }
    window_.slices.push_back(slice_at(top, rows, std::ssize(diagonals_)));
    window_.steps.insert(window_.steps.end(), diagonals_.begin(), diagonals_.end());
    return true;
  }

  /// Takes some leading rows, given with their negated lengths, and returns how many.
  std::size_t add_longest(std::span<const std::pair<std::int64_t, std::uint32_t>> sorted) {
    const std::int64_t longest = -sorted[0].first;
    if (longest > kLanes * pattern_.piece_steps) {
      add_pieces(sorted[0].second, longest);
      return 1;
    }
    const auto wanted = static_cast<std::uint64_t>(
        std::clamp<std::int64_t>(divide_up(longest, most_steps_), 1, kLanes));
    int spread = std::countr_zero(std::bit_ceil(wanted));
    // Fewer rows are spread further, sooner than pad out short ones or empty lanes.
    const auto fills_lanes = [&] {
      const std::size_t last = (kLanes >> spread) - 1;
      const std::int64_t shortest = last < sorted.size() ? -sorted[last].first : 0;
      return longest - shortest <= std::max<std::int64_t>(longest / 4, 2 << spread);
    };
    while ((1 << spread) < kLanes && !fills_lanes()) ++spread;
    const auto rows = sorted.first(std::min<std::size_t>(sorted.size(), kLanes >> spread));
    Slice slice = slice_at(rows[0].second, std::ssize(rows), divide_up(longest, 1 << spread));
    slice.spread = static_cast<std::uint8_t>(spread);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      slice.lists_rows = slice.lists_rows || rows[i].second != rows[0].second + i;
    }
    if (slice.lists_rows) {
      for (const auto& row : rows) window_.listed_rows.push_back(row.second * side_);
      window_.words += slice.rows;
    }
    add_indexed(slice);
    return rows.size();
  }

  void add_pieces(std::int64_t row, std::int64_t length) {
    const std::int64_t steps = divide_up(length, kLanes);
    const auto first_piece = static_cast<std::uint16_t>(window_.pieces);
    for (std::int64_t done = 0; done < steps; done += pattern_.piece_steps) {
      Slice slice = slice_at(row, 1, std::min(pattern_.piece_steps, steps - done));
      slice.spread = std::countr_zero(unsigned{kLanes});
      slice.piece = static_cast<std::uint16_t>(window_.pieces++);
      slice.first_piece = first_piece;
      slice.pieces = static_cast<std::uint16_t>(divide_up(steps, pattern_.piece_steps));
      add_indexed(slice);
    }
  }

  void add_indexed(Slice slice) {
    const std::size_t own_rows = slice.lists_rows ? slice.rows : 0;
    SliceWalk walk(matrix_, pattern_, slice, std::span(window_.listed_rows).last(own_rows).data());
    window_.steps.resize(window_.steps.size() + slice.steps);
    const std::span steps = std::span(window_.steps).last(slice.steps);
    // Each lane is marked in its last step, and then in all before that.
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int64_t count = std::min<std::int64_t>(slice.steps, walk.steps_left(lane));
      if (count > 0) steps[count - 1].lanes |= 1U << lane;
    }
    for (int i = slice.steps - 1; i > 0; --i) steps[i - 1].lanes |= steps[i].lanes;
    std::int32_t widest = 0;
    for (Step& step : steps) {
      std::int32_t first = std::numeric_limits<std::int32_t>::max();
      std::int32_t last = 0;
      for_each_lane(step.lanes, [&](int lane) {
        first = std::min(first, columns_[walk.entry(lane)]);
        last = std::max(last, columns_[walk.entry(lane)]);
      });
      step.column = first;
      widest = std::max(widest, last - first);
      walk.advance(step.lanes);
    }
    slice.offset_bytes = widest < 1 << 8 && pattern_.cell == Cell::real ? 1
                         : widest < 1 << 16                             ? 2
                                                                        : 4;
    window_.words += std::int64_t{slice.steps} * kLanes / 4 * slice.offset_bytes;
    window_.slices.push_back(slice);
  }

  const Csr& matrix_;
  const std::int64_t* starts_;
  const std::int32_t* columns_;
  const Pattern& pattern_;
  int side_;
  std::int64_t most_steps_;
  Window& window_;
  std::vector<Step> diagonals_;
};

template <class Offset>
void write_offsets(const Csr& matrix, const Pattern& pattern, const Slice& slice) {
  std::uint32_t* words = pattern.words.as<std::uint32_t>() + slice.first_word;
  SliceWalk walk(matrix, pattern, slice, words);
  auto* offsets = reinterpret_cast<Offset*>(words + (slice.lists_rows ? slice.rows : 0));
  const std::int32_t* columns = matrix.columns().data();
  for (const Step step : pattern.steps().subspan(slice.first_step, slice.steps)) {
    read_lanes(step.lanes, offsets, [&](int lane) {
      return static_cast<Offset>(columns[walk.entry(lane)] - step.column);
    });
    offsets += kLanes;
    walk.advance(step.lanes);
  }
}

/// Where a window starts in the whole pattern.
struct Position {
  std::int64_t slices = 0;
  std::int64_t steps = 0;
  std::int64_t words = 0;
  std::int64_t pieces = 0;
};

void write_window(const Csr& matrix, const Window& window, const Position& at, Pattern& pattern) {
  std::ranges::copy(window.steps, pattern.steps().begin() + at.steps);
  const std::uint32_t* listed = window.listed_rows.data();
  for (std::int64_t index = at.slices; Slice slice : window.slices) {
    slice.first_word += at.words;
    slice.first_step += static_cast<std::uint32_t>(at.steps);
    slice.piece += static_cast<std::uint16_t>(at.pieces);
    slice.first_piece += static_cast<std::uint16_t>(at.pieces);
    pattern.slices[index++] = slice;
    if (slice.lists_rows) {
      std::copy_n(listed, slice.rows, pattern.words.as<std::uint32_t>() + slice.first_word);
      listed += slice.rows;
    }
    if (slice.offset_bytes == 1) write_offsets<std::uint8_t>(matrix, pattern, slice);
    if (slice.offset_bytes == 2) write_offsets<std::uint16_t>(matrix, pattern, slice);
    if (slice.offset_bytes == 4) write_offsets<std::uint32_t>(matrix, pattern, slice);
  }
}

/// Windows end after `kWindowRows`, or sooner when their rows are long, so that threads share them.
std::vector<std::int64_t> window_bounds(const Csr& matrix, int side, const Limits& limits) {
  const std::int64_t most_entries = std::clamp<std::int64_t>(
      divide_up(matrix.entries(), limits.windows_at_once), 1 << 13, 1 << 18);
  const std::int64_t rows = matrix.rows() / side;
  const auto starts = matrix.row_starts();
  std::vector<std::int64_t> bounds{0};
  while (bounds.back() < rows) {
    const std::int64_t first = bounds.back();
    std::int64_t last = std::min(rows, first + kWindowRows);
    while (last - first > 1 && starts[last * side] - starts[first * side] > most_entries) {
      const std::int64_t shorter = last - first - 1;
      last = first + (shorter < kLanes ? shorter : shorter / kLanes * kLanes);
    }
    bounds.push_back(last);
  }
  return bounds;
}

/// Pieces grow until there are at most `kMostPieces`.
std::int64_t steps_per_piece(const Csr& matrix, int side, std::int64_t most_steps) {
  const auto starts = matrix.row_starts();
  std::atomic<std::int64_t> long_entries = 0;
  parallel_pieces(matrix.rows(), 1 << 16, [&](std::int64_t first, std::int64_t last) {
    std::int64_t found = 0;
    for (std::int64_t row = first; row < last; ++row) {
      const std::int64_t length = starts[row + 1] - starts[row];
      if (length > side * kLanes * most_steps) found += length;
    }
    long_entries += found;
  });
  // Rounding up at most doubles a row's pieces.
  return std::max(most_steps, divide_up(2 * long_entries, kMostPieces * kLanes * side * side));
}

}  // namespace

Pattern cut_into_slices(const Csr& matrix, Cell cell, const Limits& limits) {
  const int side = side_of(cell);
  // A slice of blocks takes longer, so it needs more of them to end evenly.
  const std::int64_t slices = limits.slices_at_once * side;
  const std::int64_t most_steps = std::clamp(matrix.entries() / (slices * side * side * kLanes),
                                             limits.fewest_steps, limits.most_steps);
  Pattern pattern;
  pattern.cell = cell;
  pattern.piece_steps = steps_per_piece(matrix, side, most_steps);
  const std::vector<std::int64_t> bounds = window_bounds(matrix, side, limits);
  std::vector<Window> windows(bounds.size() - 1);
  parallel_pieces(std::ssize(windows), 1, [&](std::int64_t index, std::int64_t) {
    Slicer(matrix, pattern, most_steps, windows[index]).cut(bounds[index], bounds[index + 1]);
  });

  std::vector<Position> positions(1);
  for (const Window& window : windows) {
    const Position last = positions.back();
    positions.push_back({last.slices + std::ssize(window.slices),
                         last.steps + std::ssize(window.steps), last.words + window.words,
                         last.pieces + window.pieces});
    pattern.window_ends.push_back(positions.back().slices);
  }
  pattern.slice_bytes = Array({DType::u8, {positions.back().slices * std::int64_t{sizeof(Slice)}}});
  pattern.slices = std::span(pattern.slice_bytes.as<Slice>(), positions.back().slices);
  pattern.step_bits = Array({DType::u64, {positions.back().steps}});
  pattern.words = Array({DType::u32, {positions.back().words}});
  pattern.pieces = positions.back().pieces;
  parallel_pieces(std::ssize(windows), 1, [&](std::int64_t index, std::int64_t) {
    write_window(matrix, std::exchange(windows[index], {}), positions[index], pattern);
  });
  return pattern;
}

}  // namespace ferry::packed
