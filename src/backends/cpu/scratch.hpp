#pragma once

#include <array>

#include "ferry/array.hpp"

namespace ferry::cpu {

/// Memory that a thread keeps from call to call. Declare it `thread_local`, and use it only in
/// code that starts no parallel work: a waiting thread takes up other tasks.
class Scratch {
 public:
  template <class T>
  T* take(std::int64_t count) {
    const auto bytes = static_cast<std::int64_t>(count * sizeof(T));
    if (bytes > bytes_) {
      buffer_ = Buffer(bytes);
      bytes_ = bytes;
    }
    return static_cast<T*>(buffer_.data());
  }

 private:
  Buffer buffer_;
  std::int64_t bytes_ = -1;
};

/// Memory for one call. A little is taken from the stack, since the heap costs as much as a tiny
/// job.
template <class T>
class Temporary {
 public:
  T* take(std::int64_t count) {
    return count <= std::ssize(near_) ? near_.data() : far_.take<T>(count);
  }

 private:
  alignas(64) std::array<T, 16384 / sizeof(T)> near_;
  Scratch far_;
};

}  // namespace ferry::cpu
