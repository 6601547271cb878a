#pragma once

#include <cstdint>

// A packed matrix as kernels read it. It is a list of steps, each with a slot for an entry in each
// of 32 lanes. An entry's column is its step's plus a small offset. Steps are grouped into slices,
// or else into sweeps.
namespace ferry::packed {

inline constexpr int kLanes = 32;

struct alignas(8) Step {
  std::int32_t column = 0;
  /// A bit for each lane that holds an entry. The others are padding, and add nothing.
  std::uint32_t lanes = 0;
};

/// What an entry is. A block is a dense square that starts at its entry's row and column.
enum class Cell : std::uint8_t { real, complex, block2, block3 };

/// Rows, and columns, that a cell covers.
constexpr int side_of(Cell cell) { return cell == Cell::block2 ? 2 : cell == Cell::block3 ? 3 : 1; }

/// Real numbers that a cell takes from x, and gives to y.
constexpr int width_of(Cell cell) { return cell == Cell::complex ? 2 : side_of(cell); }

/// Real numbers in a cell. A block lists them by rows.
constexpr int parts_of(Cell cell) { return side_of(cell) * width_of(cell); }

/// Real numbers in one element of x or y.
constexpr int numbers_of(Cell cell) { return cell == Cell::complex ? 2 : 1; }

/// `y[row] += cell[part] * x[column]`, in real numbers.
struct Term {
  int row;
  int part;
  int column;
  bool is_negated;
};

/// A cell has the square of its width in terms.
constexpr Term term_of(Cell cell, int index) {
  const int row = index / width_of(cell);
  const int column = index % width_of(cell);
  if (cell == Cell::complex) return {row, row ^ column, column, column > row};
  return {row, index, column, false};
}

/// Calls the generic lambda `work<kCell>()`.
template <class Work>
void with_cell(Cell cell, const Work& work) {
  switch (cell) {
    case Cell::real: return work.template operator()<Cell::real>();
    case Cell::complex: return work.template operator()<Cell::complex>();
    case Cell::block2: return work.template operator()<Cell::block2>();
    case Cell::block3: return work.template operator()<Cell::block3>();
  }
}

/// How values are stored: by step, then by part of the cell, then by lane.
enum class Storage : std::uint8_t {
  full,
  /// float32, for float64 values that it holds exactly.
  narrow,
  /// A byte that picks from a table.
  coded,
  /// One value for all lanes, as pattern matrices and constant stencils have.
  shared
};

/// Each slice or sweep has a place: the step at which its values start among those stored alike.
/// This bit says that they are shared. All others of a matrix have one storage.
inline constexpr std::uint32_t kSharedPlace = 1U << 31;

/// Up to 32 rows of cells side by side. Each lane sums its own entries, step by step.
struct alignas(16) Slice {
  /// Where its words start: the list of rows if it has one, and then the offsets by step and lane.
  std::int64_t first_word = 0;
  std::uint32_t first_step = 0;
  std::int32_t steps = 0;
  /// Without a list, the rows follow one another from here.
  std::int32_t first_row = 0;
  std::uint8_t rows = 0;
  bool lists_rows = false;
  /// A row's entries are dealt in turn to `1 << spread` neighbouring lanes.
  std::uint8_t spread = 0;
  /// 2 or 4, or 1 for real cells. Zero for diagonals, where a lane's offset is its number and all
  /// 32 lie inside x.
  std::uint8_t offset_bytes = 0;
  /// A very long row is cut into several slices. These number the pieces of all such rows.
  std::uint16_t piece = 0;
  std::uint16_t first_piece = 0;
  std::uint16_t pieces = 0;
};

/// Neighbouring slices of a constant stencil, which have the same values on the same diagonals.
/// A record of 32-bit words starts with this. With room for the same number of diagonals in every
/// record, there follow each one's column in the first row, each one's value, and for each
/// `kWordDiagonals` of them a word to a lane: a byte to a diagonal, with a bit for each slice that
/// has an entry there. The values are finite, so zero may stand in for x where there is none.
struct alignas(16) Tile {
  static constexpr int kMostSlices = 8;
  static constexpr int kWordDiagonals = 4;
  /// A lane can hold one each.
  static constexpr int kMostDiagonals = kLanes;
  static constexpr int kWords = 4;

  std::int32_t first_row = 0;
  std::int32_t slices = 0;
  std::int32_t diagonals = 0;
};

/// Thousands of rows whose sums stay in fast memory, while their entries go by in the order of
/// their columns. A slot has one word: the number of its sum in the high half, and its offset.
struct alignas(16) Sweep {
  static constexpr std::uint32_t kPadding = ~0U;

  std::uint32_t first_step = 0;
  std::int32_t steps = 0;
  std::int32_t first_row = 0;
  /// Each row has a sum, and after those come the further sums of split rows.
  std::int32_t rows = 0;
  std::int32_t sums = 0;
  std::int32_t first_split = 0;
  std::int32_t splits = 0;
  /// The same rows may have several sweeps, one after another, each over a range of the columns.
  std::uint16_t piece = 0;
  std::uint16_t pieces = 1;
};

/// A long row of a sweep, whose entries take turns among several sums.
struct Split {
  std::uint16_t row = 0;
  std::uint16_t first_further_sum = 0;
  std::uint16_t further_sums = 0;
};

}  // namespace ferry::packed
