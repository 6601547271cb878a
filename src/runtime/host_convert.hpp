#pragma once

#include "ferry/view.hpp"

namespace ferry {

/// `ferry::copy` between two host arrays of one shape that do not overlap.
void convert_on_host(const ConstView& from, const View& to);

}  // namespace ferry
