#pragma once

#include <fmt/core.h>

#include "ferry/error.hpp"

namespace ferry {

template <class Failure = InputError, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Failure(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace ferry
