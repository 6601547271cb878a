#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "ferry/array.hpp"
#include "runtime/backend.hpp"
#include "runtime/placement.hpp"
#include "runtime/spans.hpp"

namespace ferry {

/// Calls `work`. On a timed queue, also waits for what it queued and records the wall time.
template <class Work>
void timed(const Queue& queue, Phase phase, const Work& work) {
  if (queue.timeline() == nullptr) return work();
  queue.timeline()->measure(phase, [&] {
    work();
    queue.finish();
  });
}

/// Calls `work` as the plan's phase. It may hold a lock: while it waits for other threads, its own
/// takes up none of the caller's tasks, which might want the same.
void while_planning(const Queue& queue, const std::function<void()>& work);

/// How a kernel needs an array laid out.
enum class Layout : std::uint8_t {
  /// Any strides.
  any,
  /// The elements of a row follow one another.
  rows,
  /// The elements of a column do.
  columns,
  /// Row-major with no gaps.
  dense
};

/// One call's way to the device and back, the same for every workload: arrays that the kernel can
/// use are passed through; the others are copied into scratch memory of the right kind.
class Trip {
 public:
  Trip(const Queue& queue, std::string_view workload) : queue_(queue), workload_(workload) {}

  /// At most two, before the output.
  ConstView input(const ConstView& view, DType dtype, Layout layout);
  /// Checked by `require_output`. `is_read` keeps its values for the kernel.
  View output(const View& view, const Spec& expected, Layout layout, bool is_read = false);

  /// Calls `kernel(backend::Queue&)` unless the output is empty, and brings the output home.
  template <class Kernel>
  void run(const Kernel& kernel) {
    if (output_->size() == 0) return;
    launch(kernel);
    if (staged_output_) copy(queue_, *staged_output_, *output_);
  }

 private:
  template <class Kernel>
  void launch(const Kernel& kernel) const {
    backend::Queue& stream = queue_.implementation();
    if (queue_.timeline() != nullptr) return launch_timed([&] { kernel(stream); });
    const OpenSpan span(workload_, &queue_);
    kernel(stream);
    if (is_recording()) stream.finish();
  }

  void launch_timed(const std::function<void()>& kernel) const;
  [[nodiscard]] bool usable(const ConstView& view, Layout layout) const;
  [[nodiscard]] std::unique_ptr<Array> scratch(const ConstView& like, DType dtype,
                                               Layout layout) const;

  const Queue& queue_;
  std::string_view workload_;
  int input_count_ = 0;
  /// The caller's own memory, where the kernel reads it directly.
  std::array<Extent, 2> direct_inputs_;
  // Held by pointer, since clearing room for three arrays would be much of a tiny call.
  std::array<std::unique_ptr<Array>, 2> staged_inputs_;
  const View* output_ = nullptr;
  std::unique_ptr<Array> staged_output_;
};

/// An uninitialised array in the memory where `input` lives.
Array result_beside(const Queue& queue, const ConstView& input, const Spec& spec);

/// Throws InputError unless `view` matches `expected`, and its elements lie apart.
void require_output(std::string_view workload, const ConstView& view, const Spec& expected);

/// Throws InputError unless the queue's device has this kernel.
void require_variant(const Queue& queue, std::string_view workload, const std::string& variant);

/// Throws InputError unless `queue` belongs to the device that a plan was made for.
void require_device(const Queue& queue, std::string_view workload, const Device& planned);

}  // namespace ferry
