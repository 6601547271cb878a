#pragma once

#include <functional>
#include <optional>

#include "ferry/array.hpp"
#include "runtime/placement.hpp"

// A call on large host arrays is cut into parts, each a trip of its own. Several are under way at
// once, so uploads, kernels and downloads overlap, and the whole never has to fit the device. The
// cuts depend only on shapes, layouts and the size of the device's memory, so results repeat.
namespace ferry {

/// Whether so many bytes of host arrays are worth cutting into parts for this device.
bool is_long_trip(const Device& device, std::int64_t host_bytes);

template <class... Views>
bool is_long_trip(const Queue& queue, const Views&... arrays) {
  return !queue.device().uses_host_memory() &&
         is_long_trip(queue.device(), ((arrays.device ? 0 : arrays.bytes()) + ...));
}

/// The device memory that all the parts under way may take. An operand that they share may take as
/// much again.
std::int64_t room_for_parts(const Device& device);

/// A call's work, as a stack of planes whose rows can be computed apart.
struct Rows {
  std::int64_t planes = 1;
  std::int64_t rows = 0;
  /// The device memory that a row of input and its output take.
  std::int64_t row_bytes = 0;
  /// The kernel runs best on a multiple of so many rows.
  std::int64_t grain = 1;
};

/// The grain of a product of so many rows with matrices that all parts share.
std::int64_t product_grain(std::int64_t rows, std::int64_t shared_bytes);

/// Some whole planes, or some rows of one.
struct Part {
  std::int64_t first_plane = 0;
  std::int64_t planes = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;

  /// These rows of an array whose first axis counts them.
  template <class Void>
  [[nodiscard]] BasicView<Void> rows_of(const BasicView<Void>& view) const {
    return view.slice(0, first_row, rows);
  }
  /// These planes of a stack. A stack of one is shared by all planes.
  template <class Void>
  [[nodiscard]] BasicView<Void> planes_of(const BasicView<Void>& stack) const {
    return stack.shape[0] == 1 ? stack : stack.slice(0, first_plane, planes);
  }
  /// These rows of these planes.
  template <class Void>
  [[nodiscard]] BasicView<Void> of(const BasicView<Void>& stack) const {
    return planes_of(stack).slice(1, first_row, rows);
  }
};

/// Calls `work` for each part, from several threads, and waits for all that it queued. On a timed
/// queue the phases share the time that passes; see runtime/overlap.hpp.
void for_each_part(const Queue& queue, const Rows& whole,
                   const std::function<void(const Queue& lane, const Part&)>& work);

/// A matrix as a stack of one. A stack stays as it is.
template <class Void>
BasicView<Void> as_stack(const BasicView<Void>& view) {
  return view.rank() == 2 ? view.with_axis(0) : view;
}

/// An input that no part's output overwrites: the array itself, or a copy if the two overlap.
class Unshared : public ConstView {
 public:
  Unshared(const Queue& queue, const ConstView& input, const ConstView& output);

 private:
  std::optional<Array> copy_;
};

}  // namespace ferry
