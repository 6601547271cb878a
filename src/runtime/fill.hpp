#pragma once

#include <functional>
#include <span>

#include "ferry/array.hpp"

namespace ferry {

/// Fills a dense array, on the host or the queue's device, with pieces that are made in parallel.
/// `make(piece, memory)` writes the bytes from `bounds[piece]` to `bounds[piece + 1]`. Bound for a
/// device, they are made in pinned memory while others cross the bus.
void fill_in_pieces(const Queue& queue, const View& to, std::span<const std::int64_t> bounds,
                    const std::function<void(std::int64_t piece, void* memory)>& make);

}  // namespace ferry
