#pragma once

#include <functional>

#include "workloads/spmv/packed/stencil.hpp"

namespace ferry::packed {

/// A matrix's values in the order of a pattern's slots, and bit for bit the same.
struct Values {
  /// uint32, for each slice or sweep; see `kSharedPlace`.
  Array places;
  Array shared;
  /// The values that are not shared, where the device keeps them, and how those are stored.
  Array data;
  Storage storage = Storage::full;
  /// Has no elements unless the values are coded.
  Array table;
  Stencil stencil;

  [[nodiscard]] std::int64_t bytes() const {
    return places.bytes() + shared.bytes() + data.bytes() + table.bytes() + stencil.bytes();
  }
  /// Such as "full values".
  [[nodiscard]] std::string description() const;
};

/// Chooses the smallest storage that holds the values. `make_room` gives the memory for `data`, on
/// the host or the queue's device.
Values pack_values(const Queue& queue, const Csr& matrix, const Pattern& pattern,
                   const Limits& limits, const std::function<Array(const Spec&)>& make_room);

}  // namespace ferry::packed
