#pragma once

#include <string>
#include <string_view>

#include "ferry/array.hpp"

namespace ferry {

/// Where the output pixel lies in its 3x3 window: in the middle, or at the top left.
enum class Anchor : std::uint8_t { center, corner };

Anchor parse_anchor(std::string_view text);

struct SobelOptions {
  double scale = 1;
  Anchor anchor = Anchor::center;
  std::string variant = "auto";
};

/// `floor(min(255, sqrt(Gx^2 + Gy^2) * scale))` with the border replicated, for uint8 images of
/// shape [height, width] or [count, height, width].
void sobel(const Queue& queue, const ConstView& image, const View& edges,
           const SobelOptions& options = {});

/// The same, in the memory where `image` lives.
Array sobel(const Queue& queue, const ConstView& image, const SobelOptions& options = {});

/// The type and shape that `edges` must have. Throws InputError if `image` is no gray image.
Spec sobel_result(const Spec& image);

}  // namespace ferry
