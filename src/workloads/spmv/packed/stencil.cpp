#include "workloads/spmv/packed/stencil.hpp"

#include <array>
#include <cmath>
#include <cstring>

#include "runtime/parallel.hpp"

namespace ferry::packed {
namespace {

static_assert(sizeof(Tile) == Tile::kWords * sizeof(std::uint32_t));

/// With fewer, it takes a warp to each slice to fill a GPU.
constexpr std::int64_t kFewestSlices = 1 << 12;

template <class T>
struct Diagonal {
  std::int32_t column;
  T value;
  /// For each slice.
  std::array<std::uint32_t, Tile::kMostSlices> lanes;
};

/// Bit `i` of word `j` becomes bit `j` of word `i`.
void transpose_bits(std::uint32_t* words) {
#pragma GCC unroll 5
  for (std::uint32_t distance = 16, low = 0xffff; distance > 0;
       distance /= 2, low ^= low << distance) {
    for (std::uint32_t first = 0; first < kLanes; first += 2 * distance) {
      for (std::uint32_t i = first; i < first + distance; ++i) {
        const std::uint32_t swapped = (words[i] >> distance ^ words[i + distance]) & low;
        words[i] ^= swapped << distance;
        words[i + distance] ^= swapped;
      }
    }
  }
}

/// Joins a run of slices into tiles.
template <class T>
class Tiler {
 public:
  std::vector<Tile> tiles;
  std::vector<std::uint32_t> others;

  /// `values` is null unless the slice's lanes share them.
  void add(const Pattern& pattern, std::int64_t index, const T* values) {
    const Slice& slice = pattern.slices[index];
    const auto is_finite = [](T value) { return std::isfinite(value); };
    if (values == nullptr || slice.offset_bytes != 0 || slice.rows != kLanes ||
        slice.steps > Tile::kMostDiagonals ||
        !std::all_of(values, values + slice.steps, is_finite)) {
      return others.push_back(static_cast<std::uint32_t>(index));
    }
    if (tiles.empty() || tiles.back().slices == Tile::kMostSlices ||
        slice.first_row != tiles.back().first_row + tiles.back().slices * kLanes ||
        !join(pattern, slice, values)) {
      tiles.push_back({.first_row = slice.first_row});
      join(pattern, slice, values);
    }
  }

  /// Writes a record of `words` for each tile, with room for `room` diagonals.
  void write(std::uint32_t* record, std::int64_t words, int room) const {
    std::fill_n(record, words * std::ssize(tiles), 0);
    for (const Diagonal<T>* next = diagonals_.data(); const Tile& tile : tiles) {
      std::memcpy(record, &tile, offsetof(Tile, diagonals) + sizeof tile.diagonals);
      std::uint32_t* columns = record + Tile::kWords;
      auto* values = reinterpret_cast<T*>(columns + room);
      auto* masks = reinterpret_cast<std::uint32_t*>(values + room);
      for (std::int64_t i = 0; i < tile.diagonals; ++i, ++next) {
        columns[i] = next->column;
        values[i] = next->value;
        std::ranges::copy(next->lanes, masks + i * Tile::kMostSlices);
      }
      for (int i = 0; i < tile.diagonals; i += Tile::kWordDiagonals, masks += kLanes) {
        transpose_bits(masks);
      }
      record += words;
    }
  }

 private:
  /// Adds a slice to the last tile. False, with nothing done, if it has too many new diagonals.
  bool join(const Pattern& pattern, const Slice& slice, const T* values) {
    Tile& tile = tiles.back();
    const std::size_t first = diagonals_.size() - tile.diagonals;
    const Step* steps = pattern.step_bits.as<Step>() + slice.first_step;
    // Calls `found(step, place, is_new)` for each step, with its place among the diagonals.
    const auto match = [&](const auto& found) {
      std::size_t at = first;
      for (int i = 0; i < slice.steps; ++i) {
        const std::int32_t column = steps[i].column - tile.slices * kLanes;
        while (at < diagonals_.size() && diagonals_[at].column < column) ++at;
        at += found(i, at, column,
                    at == diagonals_.size() || diagonals_[at].column != column ||
                        diagonals_[at].value != values[i]);
      }
    };
    int count = tile.diagonals;
    match([&](int, std::size_t, std::int32_t, bool is_new) {
      count += is_new ? 1 : 0;
      return is_new ? 0 : 1;
    });
    const int most = std::max(tile.diagonals, slice.steps + slice.steps / 2);
    if (count > std::min(most, Tile::kMostDiagonals)) return false;
    match([&](int step, std::size_t at, std::int32_t column, bool is_new) {
      if (is_new) diagonals_.insert(diagonals_.begin() + at, {column, values[step], {}});
      diagonals_[at].lanes[tile.slices] = steps[step].lanes;
      return 1;
    });
    tile.diagonals = count;
    ++tile.slices;
    return true;
  }

  /// Those of each tile in turn.
  std::vector<Diagonal<T>> diagonals_;
};

template <class T>
Stencil tile_slices(const Pattern& pattern, const std::uint32_t* places, const T* shared,
                    bool must_pay) {
  constexpr std::int64_t kRun = 1 << 10;
  std::vector<Tiler<T>> runs(divide_up(std::ssize(pattern.slices), kRun));
  parallel_pieces(std::ssize(pattern.slices), kRun, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      const bool is_shared = (places[i] & kSharedPlace) != 0;
      runs[first / kRun].add(pattern, i,
                             is_shared ? shared + (places[i] & ~kSharedPlace) : nullptr);
    }
  });
  std::vector<std::int64_t> first_tiles{0};
  std::vector<std::uint32_t> others;
  int most_diagonals = 0;
  for (const Tiler<T>& run : runs) {
    first_tiles.push_back(first_tiles.back() + std::ssize(run.tiles));
    others.insert(others.end(), run.others.begin(), run.others.end());
    for (const Tile& tile : run.tiles) most_diagonals = std::max(most_diagonals, tile.diagonals);
  }
  const int room = static_cast<int>(round_up(most_diagonals, Tile::kWordDiagonals));
  const std::int64_t words =
      Tile::kWords + room * (1 + std::int64_t{sizeof(T)} / 4 + Tile::kMostSlices);
  // Tiles pay when they have most of the slices and are mostly full. That also keeps them far
  // smaller than the values that were not stored.
  const bool pays = 4 * others.size() <= pattern.slices.size() &&
                    first_tiles.back() * room * Tile::kMostSlices <= 2 * pattern.step_bits.size();
  if (room == 0 || (must_pay && !pays)) return {};
  Stencil stencil{Array({DType::u32, {first_tiles.back(), words}}), room,
                  Array({DType::u32, {std::ssize(others)}})};
  std::ranges::copy(others, stencil.others.as<std::uint32_t>());
  parallel_pieces(std::ssize(runs), 1, [&](std::int64_t run, std::int64_t) {
    runs[run].write(stencil.tiles.as<std::uint32_t>() + first_tiles[run] * words, words, room);
  });
  return stencil;
}

}  // namespace

Stencil find_stencil(const Pattern& pattern, const Array& places, const Array& shared,
                     const Limits& limits) {
  if (!limits.reads_stencils || pattern.cell != Cell::real ||
      2 * shared.size() < pattern.step_bits.size() ||
      (limits.weighs_speed && std::ssize(pattern.slices) < kFewestSlices)) {
    return {};
  }
  return with_float_type(shared.dtype, [&]<class T>() {
    return tile_slices(pattern, places.as<std::uint32_t>(), shared.as<T>(), limits.weighs_speed);
  });
}

}  // namespace ferry::packed
