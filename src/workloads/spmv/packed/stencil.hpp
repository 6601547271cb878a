#pragma once

#include "workloads/spmv/packed/pattern.hpp"

namespace ferry::packed {

/// A quicker way through a matrix whose slices are mostly those of a constant stencil. The slices
/// stay as they are, since new values may need them.
struct Stencil {
  /// uint32: a record for each `Tile`. There may be none.
  Array tiles{{DType::u32, {0, 0}}};
  /// Diagonals that each record has room for.
  int diagonals = 0;
  /// uint32: the slices that are in no tile.
  Array others{{DType::u32, {0}}};

  [[nodiscard]] std::int64_t bytes() const { return tiles.bytes() + others.bytes(); }
};

/// `places` and `shared` are those of `Values`.
Stencil find_stencil(const Pattern& pattern, const Array& places, const Array& shared,
                     const Limits& limits);

}  // namespace ferry::packed
