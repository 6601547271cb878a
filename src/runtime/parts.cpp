#include "runtime/parts.hpp"

#include "runtime/arithmetic.hpp"
#include "runtime/backend.hpp"
#include "runtime/lanes.hpp"
#include "runtime/overlap.hpp"

namespace ferry {
namespace {

/// Half of it, and the rows around an image's band, fit a pinned block.
constexpr std::int64_t kPartBytes = kPinnedBlockBytes * 7 / 4;

/// One part each on its way up, in the kernel, and on its way down.
constexpr std::int64_t kStages = 3;

std::int64_t rows_per_part(const Queue& queue, const Rows& whole) {
  const std::int64_t fitting = room_for_parts(queue.device()) / whole.row_bytes;
  const std::int64_t grains = std::max<std::int64_t>(1, kPartBytes / whole.row_bytes / whole.grain);
  return std::max<std::int64_t>(1, std::min(grains * whole.grain, fitting / kStages));
}

}  // namespace

bool is_long_trip(const Device& device, std::int64_t host_bytes) {
  const std::int64_t room = room_for_parts(device);
  // With fewer parts, most threads would have nothing to do.
  return room > 0 && host_bytes > std::min(room, 6 * kPartBytes);
}

std::int64_t room_for_parts(const Device& device) {
  // More would gain nothing, and other programs may share the device.
  constexpr std::int64_t kEnough = std::int64_t{4} << 30;
  return std::min(kEnough, device.implementation().memory_bytes() / 4);
}

std::int64_t product_grain(std::int64_t rows, std::int64_t shared_bytes) {
  // Every part reads the shared matrices anew; so many rows repay that.
  constexpr std::int64_t kLeastRows = 512;
  // With large ones the kernel takes as long as the transfers, and needs more rows to fill a GPU.
  constexpr std::int64_t kFillingRows = 4096;
  constexpr std::int64_t kLeastParts = 8;
  if (shared_bytes < kPinnedBlockBytes) return kLeastRows;
  return std::clamp(rows / kLeastParts / kLeastRows * kLeastRows, kLeastRows, kFillingRows);
}

void for_each_part(const Queue& queue, const Rows& whole,
                   const std::function<void(const Queue& lane, const Part&)>& work) {
  if (whole.planes == 0 || whole.rows == 0) return;
  const std::int64_t wanted = rows_per_part(queue, whole);
  const std::int64_t rows = std::min(wanted, whole.rows);
  const std::int64_t planes = wanted / rows;
  const std::int64_t bands = divide_up(whole.rows, rows);
  const std::int64_t part_bytes = planes * rows * whole.row_bytes;
  // A large part's own transfers take several lanes. More such parts would only move in step.
  const std::int64_t useful = std::max(kStages + 1, kMostLanes * kPartBytes / part_bytes);
  const std::int64_t lanes =
      std::clamp<std::int64_t>(room_for_parts(queue.device()) / part_bytes, 1, useful);
  std::optional<Overlap> timed;
  if (queue.timeline() != nullptr) timed.emplace(queue.device(), *queue.timeline());
  on_lanes(queue, divide_up(whole.planes, planes) * bands, lanes,
           [&](const Queue& lane, std::int64_t index) {
             const std::int64_t first_plane = index / bands * planes;
             const std::int64_t first_row = index % bands * rows;
             const Part part{first_plane, std::min(planes, whole.planes - first_plane), first_row,
                             std::min(rows, whole.rows - first_row)};
             if (!timed) return work(lane, part);
             Timeline own;
             work(lane.timed(own), part);
             timed->add(own);
           });
}

Unshared::Unshared(const Queue& queue, const ConstView& input, const ConstView& output)
    : ConstView(input) {
  if (overlap(input, output)) static_cast<ConstView&>(*this) = copy_.emplace(clone(queue, input));
}

}  // namespace ferry
