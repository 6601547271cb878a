#include "runtime/trip.hpp"

#include <fmt/format.h>

#include "runtime/fail.hpp"
#include "runtime/placement.hpp"

namespace ferry {

bool Trip::usable(const ConstView& view, Layout layout) const {
  if (view.strides.rank() != view.rank()) {
    fail("{}: expected a stride for each axis of shape {}, got {}", workload_,
         to_string(view.shape), to_string(view.strides));
  }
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

Array Trip::scratch(const ConstView& like, DType dtype, Layout layout) const {
  // A column-major array stays so where the kernel allows, which makes its transfer a plain copy.
  const bool by_columns =
      layout == Layout::columns || (layout == Layout::any && !like.is_dense() && has_no_gaps(like));
  if (!by_columns) return {queue_, {dtype, like.shape}};
  Array array(queue_, {dtype, like.transposed().shape});
  return {array, array.transposed()};
}

ConstView Trip::input(const ConstView& view, DType dtype, Layout layout) {
  const int slot = input_count_++;
  if (usable(view, layout) && view.dtype == dtype) return direct_inputs_.at(slot).emplace(view);
  const Array& staged = staged_inputs_.at(slot).emplace(scratch(view, dtype, layout));
  copy(queue_, view, staged);
  return staged;
}

View Trip::output(const View& view, const Spec& expected, Layout layout, bool is_read) {
  if (view.dtype != expected.dtype) {
    fail<TypeError>("{}: expected an output of {}, got {}", workload_, name_of(expected.dtype),
                    name_of(view.dtype));
  }
  if (view.shape != expected.shape) {
    fail("{}: expected an output of shape {}, got {}", workload_, to_string(expected.shape),
         to_string(view.shape));
  }
  bool direct = usable(view, layout);
  if (overlaps_itself(view)) {
    fail("{}: the output's strides {} make its elements overlap", workload_,
         to_string(view.strides));
  }
  output_ = &view;
  for (const auto& input : direct_inputs_) direct = direct && !(input && overlap(*input, view));
  if (direct) return view;
  const Array& staged = staged_output_.emplace(scratch(view, view.dtype, layout));
  if (is_read) copy(queue_, view, staged);
  return View(staged);
}

Array result_beside(const Queue& queue, const ConstView& input, const Spec& spec) {
  return on_device(input) ? Array(queue, spec) : Array(spec);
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
