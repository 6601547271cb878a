#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "call.hpp"

namespace ferry::python {

/// "auto" takes a plan to be used so often.
inline constexpr double kCallsOfAPlan = 100;

/// A sparse matrix or a network. With "auto" it keeps a plan for each device that a call has
/// chosen, and stands for the latest. It is used under the GIL.
template <class Plan>
class Movable : public Plan {
 public:
  /// A copy, since another thread may move this one once the GIL is released.
  [[nodiscard]] Plan latest() const { return static_cast<const Plan&>(*this); }

  Movable(Movable&&) noexcept = default;
  /// Freeing a GPU's memory waits for all its work, which may hold a callback that needs the GIL.
  ~Movable() {
    const nb::gil_scoped_release released;
    const Plan last = std::move(static_cast<Plan&>(*this));
    plans_.clear();
  }

 protected:
  explicit Movable(const Plan& first) : Plan(first), plans_{first} {}

  /// `make` is called without the GIL, if the device has no plan yet.
  template <class Make>
  Plan move_to(const Device& chosen, const Make& make) {
    const auto find = [&] { return std::ranges::find(plans_, chosen, &Plan::device); };
    if (find() == plans_.end()) {
      const auto held = hold_plans();
      if (find() == plans_.end()) plans_.push_back(unlocked(make));
    }
    static_cast<Plan&>(*this) = *find();
    return latest();
  }

  /// No plan is made meanwhile.
  template <class Change>
  void change_each(const Change& change) {
    const auto held = hold_plans();
    for (Plan& plan : plans_) change(plan);
  }

 private:
  std::unique_lock<std::mutex> hold_plans() {
    return unlocked([&] { return std::unique_lock(*planning_); });
  }

  std::vector<Plan> plans_;
  std::unique_ptr<std::mutex> planning_ = std::make_unique<std::mutex>();
};

}  // namespace ferry::python
