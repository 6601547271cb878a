#include "runtime/trip.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/task_arena.h>

#include "runtime/fail.hpp"
#include "runtime/lanes.hpp"

namespace ferry {
namespace {

void require_strides(std::string_view workload, const ConstView& view) {
  if (view.strides.rank() != view.rank()) {
    fail("{}: expected a stride for each axis of shape {}, got {}", workload, to_string(view.shape),
         to_string(view.strides));
  }
}

}  // namespace

void while_planning(const Queue& queue, const std::function<void()>& work) {
  timed(queue, Phase::plan, [&] { tbb::this_task_arena::isolate(work); });
}

void Trip::launch_timed(const std::function<void()>& kernel) const {
  const auto record = [&] {
    const OpenSpan span(workload_, &queue_);
    queue_.implementation().record(*queue_.timeline(), kernel);
  };
  if (queue_.device().uses_host_memory()) return record();
  // Kernels that shared the device would each count the others' time as their own.
  in_turn(queue_.device(), record);
}

bool Trip::usable(const ConstView& view, Layout layout) const {
  require_reachable(queue_, view);
  if (!on_device(view) && !queue_.device().uses_host_memory()) return false;
  if (reinterpret_cast<std::intptr_t>(view.data) % size_of(view.dtype) != 0) return false;
  const auto unit_stride = [&](int axis) {
    return view.shape[axis] <= 1 || view.strides[axis] == 1;
  };
  switch (layout) {
    case Layout::any: return true;
    case Layout::rows: return unit_stride(-1);
    case Layout::columns: return unit_stride(0);
    case Layout::dense: break;
  }
  return view.is_dense();
}

std::unique_ptr<Array> Trip::scratch(const ConstView& like, DType dtype, Layout layout) const {
  // A column-major array stays so where the kernel allows, which makes its transfer a plain copy.
  const bool is_column_major = like.rank() >= 2 && !like.is_dense() && like.strides[-2] == 1;
  const bool by_columns = layout == Layout::columns || (layout == Layout::any && is_column_major);
  if (!by_columns) return std::make_unique<Array>(queue_, Spec{dtype, like.shape});
  const Array array(queue_, {dtype, like.transposed().shape});
  return std::make_unique<Array>(array, array.transposed());
}

ConstView Trip::input(const ConstView& view, DType dtype, Layout layout) {
  require_strides(workload_, view);
  const int slot = input_count_++;
  if (usable(view, layout) && view.dtype == dtype) {
    direct_inputs_.at(slot) = extent_of(view);
    return view;
  }
  const auto& staged = staged_inputs_.at(slot) = scratch(view, dtype, layout);
  copy(queue_, view, *staged);
  return *staged;
}

View Trip::output(const View& view, const Spec& expected, Layout layout, bool is_read) {
  const ConstView seen = view;
  require_output(workload_, seen, expected);
  output_ = &view;
  const Extent extent = extent_of(seen);
  const auto overlaps = [&](const Extent& input) { return input.overlaps(extent); };
  if (usable(seen, layout) && std::ranges::none_of(direct_inputs_, overlaps)) return view;
  staged_output_ = scratch(seen, view.dtype, layout);
  if (is_read) copy(queue_, seen, *staged_output_);
  return View(*staged_output_);
}

Array result_beside(const Queue& queue, const ConstView& input, const Spec& spec) {
  return on_device(input) ? Array(queue, spec) : Array(spec);
}

void require_output(std::string_view workload, const ConstView& view, const Spec& expected) {
  if (view.dtype != expected.dtype) {
    fail<TypeError>("{}: expected an output of {}, got {}", workload, name_of(expected.dtype),
                    name_of(view.dtype));
  }
  if (view.shape != expected.shape) {
    fail("{}: expected an output of shape {}, got {}", workload, to_string(expected.shape),
         to_string(view.shape));
  }
  require_strides(workload, view);
  if (overlaps_itself(view)) {
    fail("{}: the output's strides {} make its elements overlap", workload,
         to_string(view.strides));
  }
}

void require_variant(const Queue& queue, std::string_view workload, const std::string& variant) {
  if (variant == "auto") return;
  const std::vector<std::string> names = queue.device().variants(workload);
  if (std::ranges::count(names, variant) == 0) {
    fail("{}: {} has no variant '{}'; expected {}", workload, queue.device().name(), variant,
         fmt::join(names, ", "));
  }
}

void require_device(const Queue& queue, std::string_view workload, const Device& planned) {
  if (queue.device() != planned) {
    fail("{}: expected a queue of {}, where the plan lives, got one of {}", workload,
         planned.name(), queue.device().name());
  }
}

}  // namespace ferry
