#include "ferry/queue.hpp"

#include "runtime/backend.hpp"

namespace ferry {

Queue::Queue(const Device& device) : Queue(device, device.implementation().default_queue()) {}

Queue Queue::create(const Device& device) {
  return {device, device.implementation().create_queue()};
}

Queue Queue::wrap(const Device& device, std::uintptr_t native_handle) {
  return {device, device.implementation().wrap_queue(native_handle)};
}

Queue Queue::timed(Timeline& timeline) const {
  Queue queue = *this;
  queue.timeline_ = &timeline;
  return queue;
}

void Queue::finish() const { implementation_->finish(); }

std::uintptr_t Queue::native_handle() const { return implementation_->native_handle(); }

}  // namespace ferry
