#include "runtime/placement.hpp"

#include <cstdlib>

#include "runtime/fail.hpp"

namespace ferry {

Extent extent_of(const ConstView& view) {
  const auto start = reinterpret_cast<std::intptr_t>(view.data);
  Extent extent{start, start + size_of(view.dtype), on_device(view)};
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 0) return {};
    const std::int64_t reach = (view.shape[axis] - 1) * view.strides[axis] * size_of(view.dtype);
    (reach < 0 ? extent.first : extent.last) += reach;
  }
  return extent;
}

void require_reachable(const Queue& queue, const ConstView& view) {
  if (on_device(view) && view.device != queue.device()) {
    fail("expected an array on the host or on {}, got one on {}", queue.device().name(),
         view.device->name());
  }
}

bool overlaps_itself(const ConstView& view) {
  if (view.is_dense()) return false;
  // Each axis must step over everything that the axes with smaller strides span.
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    const std::int64_t stride = std::abs(view.strides[axis]);
    std::int64_t spanned = 0;
    for (int other = 0; other < view.rank(); ++other) {
      const std::int64_t inner = std::abs(view.strides[other]);
      if (other != axis && inner <= stride) spanned += (view.shape[other] - 1) * inner;
    }
    if (stride <= spanned) return true;
  }
  return false;
}

}  // namespace ferry
