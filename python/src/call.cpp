#include "call.hpp"

#include <nanobind/stl/string_view.h>

#include <chrono>

namespace ferry::python {
namespace {

thread_local std::optional<Choice> latest_choice;

void poll_signals() {
  // Taking the GIL can wait for another thread, so it is done rarely.
  constexpr auto kInterval = std::chrono::milliseconds(100);
  thread_local auto due = std::chrono::steady_clock::now();
  if (std::chrono::steady_clock::now() < due) return;
  const nb::gil_scoped_acquire locked;
  due = std::chrono::steady_clock::now() + kInterval;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

Unlocked::Unlocked() { set_interrupt_poll(poll_signals); }

Unlocked::~Unlocked() { set_interrupt_poll(nullptr); }

const Device& cpu() {
  static const Device only;
  return only;
}

Device choose_device(nb::handle name, const std::optional<Device>& of_data) {
  if (name.is_none()) return of_data.value_or(cpu());
  // Through str, so that a torch.device names a device too.
  const nb::str text(name);
  const auto wanted = nb::cast<std::string_view>(text);
  if (of_data && (wanted == "auto" || wanted == "cuda")) return *of_data;
  return Device(wanted);
}

bool is_automatic(nb::handle name) {
  return nb::isinstance<nb::str>(name) && nb::cast<std::string_view>(name) == "auto";
}

const Device& remember(const Choice& choice) {
  latest_choice = choice;
  return choice.device;
}

std::optional<std::string> last_choice() {
  if (!latest_choice) return {};
  return latest_choice->device.name() + ", because " + to_string(*latest_choice);
}

Call::Call(const Borrowed& first, const Borrowed* second, nb::handle out)
    : first_(first), second_(second), result_(nb::borrow(out)) {
  if (out.is_none()) return;
  const Framework& framework = out_.emplace(out, Borrowed::kWrite).framework();
  if (!framework.mark_written.is_none()) framework.mark_written(out);
}

std::array<const Borrowed*, 3> Call::arrays() const {
  return {&first_, second_, out_ ? &*out_ : nullptr};
}

std::optional<Device> Call::data_device() const {
  for (const Borrowed* array : arrays()) {
    if (array != nullptr && array->view().device) return array->view().device;
  }
  return {};
}

std::int64_t Call::bytes_with(const Spec& result) const {
  return first_.view().bytes() + (second_ != nullptr ? second_->view().bytes() : 0) +
         element_count(result.shape) * size_of(result.dtype);
}

bool Call::is_brief(const Spec& result, double operations) const {
  // Some ten microseconds at most.
  return operations <= 1 << 18 && bytes_with(result) <= 32 << 10;
}

Demand Call::demand(const Spec& result, double operations) const {
  return {.dtype = result.dtype,
          .operations = operations,
          .moved_bytes = static_cast<double>(bytes_with(result)),
          .home = data_device(),
          .can_be_repeated = !out_};
}

Queue Call::queue_on(const Device& device) {
  const Framework* leader = nullptr;
  std::uintptr_t chosen = 0;
  for (const Borrowed* array : arrays()) {
    if (array == nullptr || array->view().device != device || &array->framework() == leader) {
      continue;
    }
    const std::optional<std::uintptr_t> stream = array->stream();
    if (stream && leader == nullptr) {
      leader = &array->framework();
      chosen = *stream;
    } else if (stream != chosen) {
      must_wait_ = true;
      if (stream) unlocked([&] { Queue::wrap(device, *stream).finish(); });
    }
  }
  return leader != nullptr ? Queue::wrap(device, chosen) : Queue(device);
}

View Call::prepare_result(const Queue& queue, const Spec& spec) {
  if (out_) return out_->view();
  const Framework& framework = first_.framework();
  if (!framework.adopt.is_none()) {
    return owned_.emplace(first_.view().device ? Array(queue, spec) : Array(spec));
  }
  result_ = framework.empty(first_.object(), tuple_of(spec.shape), python_name(spec.dtype));
  if (framework.address.is_none()) return out_.emplace(result_, Borrowed::kWrite).view();
  return {PyLong_AsVoidPtr(framework.address(result_).ptr()), spec.dtype, spec.shape,
          dense_strides(spec.shape), first_.view().device};
}

}  // namespace ferry::python
