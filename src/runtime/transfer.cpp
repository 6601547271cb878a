#include <cstdlib>
#include <cstring>

#include "runtime/arithmetic.hpp"
#include "runtime/backend.hpp"
#include "runtime/complex.hpp"
#include "runtime/fail.hpp"
#include "runtime/host_convert.hpp"
#include "runtime/lanes.hpp"
#include "runtime/placement.hpp"
#include "runtime/trip.hpp"

// Only plain bytes cross the bus. The host gathers and converts its side while it stages them, and
// the device transposes.
namespace ferry {
namespace {

bool same_bytes_in_same_order(const ConstView& a, const ConstView& b) {
  return a.dtype == b.dtype && a.is_dense() && b.is_dense();
}

/// One thread copies far slower than the bus, so many fill and empty pinned blocks at once. Calls
/// `move_block(lane, host's part, pinned copy, device's part)`. `there` is dense.
template <class Host, class There, class MoveBlock>
void through_pinned_blocks(const Queue& queue, const Host& host, const There& there,
                           const MoveBlock& move_block) {
  const std::int64_t bytes = there.bytes();
  if (host.rank() != 1 && host.is_dense()) {
    const Dims flat{host.size()};
    return through_pinned_blocks(queue, host.reshaped(flat), there.reshaped(flat), move_block);
  }
  const std::int64_t rows = host.shape[0];
  const std::int64_t row_bytes = bytes / rows;
  if (row_bytes > kPinnedBlockBytes || (rows == 1 && host.rank() > 1)) {
    for (std::int64_t row = 0; row < rows; ++row) {
      through_pinned_blocks(queue, host.at(0, row), there.at(0, row), move_block);
    }
    return;
  }
  // A transfer on its own is quickest in a few blocks, even if it would fit one.
  const std::int64_t helpful = is_lane() ? 1 : std::min<std::int64_t>(bytes / (640 << 10), 6);
  const std::int64_t wanted = std::max(helpful, divide_up(bytes, kPinnedBlockBytes));
  const std::int64_t block_rows = std::min(
      round_up(divide_up(rows, wanted), divide_up(4096, row_bytes)), kPinnedBlockBytes / row_bytes);
  const auto move = [&](const Queue& lane, std::int64_t index) {
    const std::int64_t first = index * block_rows;
    const std::int64_t count = std::min(block_rows, rows - first);
    const There part = there.slice(0, first, count);
    const std::shared_ptr<void> pinned = borrow_pinned_block(queue.device());
    move_block(lane, host.slice(0, first, count),
               View(pinned.get(), part.dtype, part.shape, dense_strides(part.shape)), part);
  };
  if (block_rows >= rows) return move(queue, 0);
  on_lanes(queue, divide_up(rows, block_rows), kMostLanes, move);
}

bool needs_staging(const Queue& queue, const ConstView& host, const ConstView& there) {
  // The driver's own staging is as good for a few pages.
  constexpr std::int64_t kLeastBytes = 128 << 10;
  return there.bytes() >= kLeastBytes && (!same_bytes_in_same_order(host, there) ||
                                          queue.device().implementation().needs_staging(host.data));
}

void send(const Queue& queue, const ConstView& from, const View& to) {
  const OpenSpan span("upload", &queue, to.bytes());
  queue.implementation().upload(to.data, from.data, to.bytes());
}

void fetch(const Queue& queue, const ConstView& from, const View& to) {
  const OpenSpan span("download", &queue, to.bytes());
  queue.implementation().download(to.data, from.data, to.bytes());
}

void stage(const ConstView& from, const View& to) {
  const OpenSpan span("stage", nullptr, to.bytes());
  if (!same_bytes_in_same_order(from, to)) return convert_on_host(from, to);
  std::memcpy(to.data, from.data, to.bytes());
}

bool runs_down_columns(const ConstView& view) {
  return view.rank() >= 2 && view.shape[-2] > 1 && view.shape[-1] > 1 && view.strides[-2] != 0 &&
         std::abs(view.strides[-2]) < std::abs(view.strides[-1]);
}

void copy_to_device(const Queue& queue, const ConstView& from, const View& to) {
  if (runs_down_columns(from)) {
    copy_to_device(queue, from.transposed(), to.transposed());
  } else if (!to.is_dense()) {
    const Array staged(queue, to.spec());
    copy_to_device(queue, from, staged);
    queue.implementation().convert(staged, to);
  } else if (needs_staging(queue, from, to)) {
    through_pinned_blocks(
        queue, from, to,
        [](const Queue& lane, const ConstView& host, const View& pinned, const View& there) {
          stage(host, pinned);
          send(lane, pinned, there);
        });
  } else if (same_bytes_in_same_order(from, to)) {
    send(queue, from, to);
  } else {
    send(queue, convert(from, to.dtype), to);
  }
}

void copy_to_host(const Queue& queue, const ConstView& from, const View& to) {
  if (runs_down_columns(to)) {
    copy_to_host(queue, from.transposed(), to.transposed());
  } else if (!from.is_dense()) {
    const Array staged(queue, from.spec());
    queue.implementation().convert(from, staged);
    copy_to_host(queue, staged, to);
  } else if (needs_staging(queue, to, from)) {
    through_pinned_blocks(
        queue, to, from,
        [](const Queue& lane, const View& host, const View& pinned, const ConstView& there) {
          fetch(lane, there, pinned);
          stage(pinned, host);
        });
  } else if (same_bytes_in_same_order(from, to)) {
    fetch(queue, from, to);
  } else {
    const Array staged(from.spec());
    fetch(queue, from, staged);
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
  if (overlap(from, to)) return copy(queue, clone(queue, from), to);
  if (is_complex(from.dtype) || is_complex(to.dtype)) {
    return copy_by_parts(from, to, [&](const ConstView& a, const View& b) { copy(queue, a, b); });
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

Array clone(const Queue& queue, const ConstView& view) {
  return on_device(view) ? upload(queue, view) : download(queue, view);
}

Array convert(const ConstView& view, DType dtype) {
  if (on_device(view)) fail("expected an array on the host, got one on {}", view.device->name());
  Array array({dtype, view.shape});
  convert_on_host(view, array);
  return array;
}

}  // namespace ferry
