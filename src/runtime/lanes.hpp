#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "ferry/queue.hpp"

// What a transfer borrows from its device: spare queues and pinned blocks. Both take long to make,
// so each device keeps those that it has made.
namespace ferry {

/// Threads that work on one transfer at most. So many fill the bus.
inline constexpr std::int64_t kMostLanes = 16;

/// Waits for `queue`, then calls `work(lane, index)` for each index under `count`, and waits for
/// that too. A lane is a thread with a queue of its own, so one lane's copies on the host overlap
/// the transfers and kernels of the others. A single lane uses `queue` itself.
void on_lanes(const Queue& queue, std::int64_t count, std::int64_t lanes,
              const std::function<void(const Queue& lane, std::int64_t index)>& work);

/// Whether this thread is one of several lanes.
bool is_lane();

/// Calls `work` once no other thread is inside this function for the same device.
void in_turn(const Device& device, const std::function<void()>& work);

/// The driver takes some 30 us over each transfer, one at a time, so smaller blocks fall behind.
inline constexpr std::int64_t kPinnedBlockBytes = 4 << 20;

/// These go back to the device's pool with their last copy.
std::shared_ptr<Queue> borrow_queue(const Device& device);
std::shared_ptr<void> borrow_pinned_block(const Device& device);

}  // namespace ferry
