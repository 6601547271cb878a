#pragma once

#include <cstdint>
#include <vector>

#include "ferry/csr.hpp"

namespace ferry {

/// The columns that most entries use, as in a graph with hubs. Copied side by side, their elements
/// of x stay in a cache that could hold few of them scattered.
struct PopularColumns {
  /// The most used first. Empty if keeping them would not pay.
  std::vector<std::int32_t> columns;
  /// The matrix's column indices, with `~i` in place of `columns[i]`.
  Array renumbered;
};

PopularColumns find_popular_columns(const Csr& matrix, std::int64_t most);

}  // namespace ferry
