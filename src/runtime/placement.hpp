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

/// Whether the two arrays may share memory.
bool overlap(const ConstView& a, const ConstView& b);

/// Whether several positions of the array may be one element in memory.
bool overlaps_itself(const ConstView& view);

/// A dense copy in the memory where `view` lives.
Array clone(const Queue& queue, const ConstView& view);

}  // namespace ferry
