#include "runtime/lanes.hpp"

#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/parallel.hpp"

namespace ferry {
namespace {

thread_local int lanes_held = 0;

struct HoldLane {
  HoldLane() { ++lanes_held; }
  HoldLane(const HoldLane&) = delete;
  HoldLane& operator=(const HoldLane&) = delete;
  ~HoldLane() { --lanes_held; }
};

/// The device's one `T`. It is never destroyed, as the devices are not.
template <class T>
T& one_for(const Device& device) {
  static std::mutex mutex;
  static auto& all = *new std::map<const backend::Device*, T>;
  const std::scoped_lock lock(mutex);
  return all.try_emplace(&device.implementation()).first->second;
}

/// Lends out a device's spare `T`, or a new one from `make`.
template <class T, class Make>
std::shared_ptr<T> borrow(const Device& device, const Make& make) {
  struct Pool {
    std::mutex mutex;
    std::vector<T*> spare;
  };
  auto& pool = one_for<Pool>(device);
  const auto give_back = [&pool](T* lent) {
    const std::scoped_lock returning(pool.mutex);
    pool.spare.push_back(lent);
  };
  std::unique_lock lock(pool.mutex);
  // The last one back is the likeliest to be in this thread's cache.
  T* lent = pool.spare.empty() ? nullptr : pool.spare.back();
  if (lent != nullptr) pool.spare.pop_back();
  lock.unlock();
  return {lent != nullptr ? lent : make(), give_back};
}

}  // namespace

void on_lanes(const Queue& queue, std::int64_t count, std::int64_t lanes,
              const std::function<void(const Queue& lane, std::int64_t index)>& work) {
  const Device& device = queue.device();
  std::atomic<std::int64_t> next = 0;
  lanes = std::min({lanes, count, std::int64_t{threads()}, kMostLanes});
  const std::int64_t run = divide_up(count, lanes);
  const auto drive = [&](const Queue& lane) {
    try {
      for (std::int64_t turn = next++; turn < run * lanes; turn = next++) {
        backend::poll_interrupt();
        // Lanes work far apart, or they would wait for one another to fault in a fresh huge page.
        const std::int64_t index = turn % lanes * run + turn / lanes;
        if (index < count) work(lane, index);
      }
    } catch (...) {
      lane.finish();  // The caller is about to free what the queued work uses.
      throw;
    }
    lane.finish();
  };
  if (lanes == 1) return drive(queue);
  queue.finish();
  // Isolated, so that a thread that waits here takes up no other work while it holds a lane.
  tbb::this_task_arena::isolate([&] {
    parallel_pieces(lanes, 1, [&](std::int64_t, std::int64_t) {
      const HoldLane held;
      drive(*borrow_queue(device));
    });
  });
}

bool is_lane() { return lanes_held > 0; }

void in_turn(const Device& device, const std::function<void()>& work) {
  const std::scoped_lock turn(one_for<std::mutex>(device));
  // Or a thread that waits inside `work` might take up a task that waits for its turn.
  tbb::this_task_arena::isolate(work);
}

std::shared_ptr<Queue> borrow_queue(const Device& device) {
  return borrow<Queue>(device, [&] { return new Queue(Queue::create(device)); });
}

std::shared_ptr<void> borrow_pinned_block(const Device& device) {
  return borrow<void>(device,
                      [&] { return device.implementation().allocate_pinned(kPinnedBlockBytes); });
}

}  // namespace ferry
