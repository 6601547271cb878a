#pragma once

#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>

#include <memory>

#include "ferry/job.hpp"
#include "runtime/overlap.hpp"

namespace ferry {

/// Whether the host's own threads do the work, so that calls on what the cache holds are quickest.
inline bool suits_small_calls(const Device& device) {
  const bool is_split = device.name().find(',') != std::string::npos;
  return device.uses_host_memory() && !device.is_modelled() && !is_split;
}

/// Passes items through three stages: `begin` one at a time, until it returns false; `work` on all
/// threads; `end` one at a time and in order. An item has a `report`, which is added to `whole`.
///
/// A thread takes an item through the first two stages before it begins another, so only what an
/// item still holds after `work` can pile up, and no more than a few dozen such for each thread.
template <class Item, class Begin, class Work, class End>
void run_pipeline(const Device& device, Report& whole, const Begin& begin, const Work& work,
                  const End& end) {
  using Held = std::unique_ptr<Item>;
  // Room for the other threads to get on while one item takes long.
  constexpr std::size_t kItemsPerThread = 32;
  Overlap overlap(device, whole.timeline);
  const auto first = [&](tbb::flow_control& control) {
    Held item = std::make_unique<Item>();
    if (!begin(*item)) control.stop();
    return item;
  };
  const auto second = [&](Held item) {
    // Isolated, or a thread that waits inside `work` would begin other items meanwhile.
    tbb::this_task_arena::isolate([&] { work(*item); });
    return item;
  };
  const auto third = [&](Held item) {
    end(*item);
    const Report& part = item->report;
    overlap.add(part.timeline);
    whole.add(part.work, part.verdict);
    whole.files.insert(whole.files.end(), part.files.begin(), part.files.end());
    if (!part.description.empty()) whole.description = part.description;
  };
  tbb::parallel_pipeline(
      kItemsPerThread * threads(),
      tbb::make_filter<void, Held>(tbb::filter_mode::serial_in_order, first) &
          tbb::make_filter<Held, Held>(tbb::filter_mode::parallel, second) &
          tbb::make_filter<Held, void>(tbb::filter_mode::serial_in_order, third));
}

}  // namespace ferry
