#include <algorithm>

#include "backends/reference/reference.hpp"
#include "runtime/parallel.hpp"

namespace ferry::reference {

void sobel(const backend::SobelCall& call) {
  const auto compute_rows = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t line = first; line < last; ++line) {
      const auto image = call.image.from(0, 0, line / call.height);
      const auto edges = call.edges.from(0, 0, line / call.height);
      const std::int64_t y = line % call.height;
      for (std::int64_t x = 0; x < call.width; ++x) {
        const auto p = [&](int row, int column) -> int {
          return image(std::clamp<std::int64_t>(y + row - call.reach, 0, call.height - 1),
                       std::clamp<std::int64_t>(x + column - call.reach, 0, call.width - 1));
        };
        const int gx = (p(0, 2) + 2 * p(1, 2) + p(2, 2)) - (p(0, 0) + 2 * p(1, 0) + p(2, 0));
        const int gy = (p(2, 0) + 2 * p(2, 1) + p(2, 2)) - (p(0, 0) + 2 * p(0, 1) + p(0, 2));
        edges(y, x) =
            static_cast<std::uint8_t>(std::min(255.0, std::sqrt(gx * gx + gy * gy) * call.scale));
      }
    }
  };
  parallel_pieces(call.count * call.height, grain_for(1 << 16, call.width), compute_rows);
}

}  // namespace ferry::reference
