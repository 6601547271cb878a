#include "runtime/backend.hpp"
#include "runtime/fail.hpp"
#include "runtime/host_convert.hpp"
#include "runtime/placement.hpp"
#include "runtime/trip.hpp"

namespace ferry {
namespace {

bool same_bytes_in_same_order(const ConstView& a, const ConstView& b) {
  return a.dtype == b.dtype && ((a.is_dense() && b.is_dense()) ||
                                (a.transposed().is_dense() && b.transposed().is_dense()));
}

// Only plain bytes cross the bus. Each side rearranges and converts in its own memory.

void copy_to_device(const Queue& queue, const ConstView& from, const View& to) {
  if (same_bytes_in_same_order(from, to)) {
    queue.implementation().upload(to.data, from.data, to.bytes());
  } else if (!from.is_dense() || from.dtype != to.dtype) {
    copy_to_device(queue, convert(from, to.dtype), to);
  } else {
    const Array staged(queue, to.spec());
    copy_to_device(queue, from, staged);
    queue.implementation().convert(staged, to);
  }
}

void copy_to_host(const Queue& queue, const ConstView& from, const View& to) {
  if (same_bytes_in_same_order(from, to)) {
    queue.implementation().download(to.data, from.data, to.bytes());
  } else if (!from.is_dense()) {
    const Array staged(queue, from.spec());
    queue.implementation().convert(from, staged);
    copy_to_host(queue, staged, to);
  } else {
    const Array staged(from.spec());
    copy_to_host(queue, from, staged);
    convert_on_host(staged, to);
  }
}

}  // namespace

void copy(const Queue& queue, const ConstView& from, const View& to) {
  if (from.shape != to.shape) {
    fail("copy: expected a target of shape {}, got {}", to_string(from.shape), to_string(to.shape));
  }
  require_reachable(queue, from);
  require_reachable(queue, to);
  if (from.size() == 0) return;
  if (overlap(from, to)) {
    return copy(queue, on_device(from) ? upload(queue, from) : download(queue, from), to);
  }
  const bool leaves_device = on_device(from) && !on_device(to);
  timed(queue, leaves_device ? Phase::download : Phase::upload, [&] {
    if (leaves_device) return copy_to_host(queue, from, to);
    if (!on_device(to)) return convert_on_host(from, to);
    if (!on_device(from)) return copy_to_device(queue, from, to);
    queue.implementation().convert(from, to);
  });
}

Array upload(const Queue& queue, const ConstView& view) {
  Array array(queue, view.spec());
  copy(queue, view, array);
  return array;
}

Array download(const Queue& queue, const ConstView& view) {
  Array array(view.spec());
  copy(queue, view, array);
  return array;
}

Array convert(const ConstView& view, DType dtype) {
  if (on_device(view)) fail("expected an array on the host, got one on {}", view.device->name());
  Array array({dtype, view.shape});
  convert_on_host(view, array);
  return array;
}

}  // namespace ferry
