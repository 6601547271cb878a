#pragma once

#include "ferry/array.hpp"

// Questions about where an array's elements lie.
namespace ferry {

/// Whether the array is in memory that the host cannot address.
inline bool on_device(const ConstView& view) {
  return view.device && !view.device->uses_host_memory();
}

/// Throws InputError if the array is in the memory of a device other than the queue's.
void require_reachable(const Queue& queue, const ConstView& view);

/// The addresses that an array spans. An empty one spans none.
struct Extent {
  std::intptr_t first = 0;
  std::intptr_t last = 0;
  bool on_device = false;

  [[nodiscard]] bool overlaps(const Extent& other) const {
    return on_device == other.on_device && first < other.last && other.first < last;
  }
};

Extent extent_of(const ConstView& view);

/// Whether the two arrays may share memory.
inline bool overlap(const ConstView& a, const ConstView& b) {
  return extent_of(a).overlaps(extent_of(b));
}

/// Whether several positions of the array may be one element in memory.
bool overlaps_itself(const ConstView& view);

/// A dense copy in the memory where `view` lives.
Array clone(const Queue& queue, const ConstView& view);

}  // namespace ferry
