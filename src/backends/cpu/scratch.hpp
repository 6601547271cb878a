#pragma once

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

}  // namespace ferry::cpu
