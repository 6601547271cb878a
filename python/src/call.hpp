#pragma once

#include "arrays.hpp"
#include "ferry/choice.hpp"

namespace ferry::python {

/// While this lives, other Python threads run, and Ctrl-C stops long work on the CPU.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  nb::gil_scoped_release released_;
};

template <class Work>
auto unlocked(const Work& work) {
  const Unlocked released;
  return work();
}

const Device& cpu();

/// The device that `device=` names, or for None the one where the data lives.
Device choose_device(nb::handle name, const std::optional<Device>& of_data = {});

/// Whether `device=` is "auto".
bool is_automatic(nb::handle name);

/// Keeps a choice of "auto" for `last_choice`, and returns its device.
const Device& remember(const Choice& choice);

/// Returns `work(device)` for the device that "auto" picks.
template <class Work>
nb::object where_quickest(const Demand& demand, const Work& work) {
  nb::object result;
  call_where_quickest(demand, [&](const Choice& choice) { result = work(remember(choice)); });
  return result;
}

/// Why "auto" picked what it last did on this thread.
std::optional<std::string> last_choice();

/// One call of a workload: its device, the caller's stream, and a result of the first input's kind.
class Call {
 public:
  /// `second` may be null, and `out` None.
  Call(const Borrowed& first, const Borrowed* second, nb::handle out);

  /// The device that holds any of the arrays.
  [[nodiscard]] std::optional<Device> data_device() const;
  /// Returns `work(device)` for the device that `device=` names, or that suits so much work on
  /// these arrays.
  template <class Work>
  nb::object on_named(nb::handle name, const Spec& result, double operations, const Work& work) {
    is_brief_ = is_brief(result, operations);
    if (is_automatic(name)) return where_quickest(demand(result, operations), work);
    return work(choose_device(name, data_device()));
  }
  [[nodiscard]] Demand demand(const Spec& result, double operations) const;
  /// The caller's current stream on `device`, after all the arrays' other streams.
  [[nodiscard]] Queue queue_on(const Device& device);

  /// Calls `work` without the GIL, unless `on_named` found it too brief for that.
  template <class Work>
  auto perform(const Device& device, const Work& work) const {
    return is_brief_ && device == cpu() ? work() : unlocked(work);
  }

  /// Performs `work(queue, result)`, and returns the result.
  template <class Work>
  nb::object run(const Device& device, const Spec& result, const Work& work) {
    const Queue queue = queue_on(device);
    const View view = prepare_result(queue, result);
    perform(device, [&] {
      work(queue, view);
      if (must_wait_) queue.finish();
    });
    return owned_ ? first_.framework().adopt(export_array(*owned_), python_name(result.dtype))
                  : result_;
  }

 private:
  [[nodiscard]] std::int64_t bytes_with(const Spec& result) const;
  [[nodiscard]] bool is_brief(const Spec& result, double operations) const;
  View prepare_result(const Queue& queue, const Spec& spec);
  [[nodiscard]] std::array<const Borrowed*, 3> arrays() const;

  const Borrowed& first_;
  const Borrowed* second_;
  nb::object result_;
  std::optional<Borrowed> out_;
  /// The result, for a framework whose own arrays cannot be written.
  std::optional<Array> owned_;
  /// Whether some array's framework may reuse its memory without regard to the chosen stream.
  bool must_wait_ = false;
  /// Taking the GIL back from a busy thread takes milliseconds. A plan's call is never brief: it
  /// may wait for a thread that is planning, and that needs the GIL to look for Ctrl-C.
  bool is_brief_ = false;
};

}  // namespace ferry::python
