#include "workloads/comparison.hpp"

namespace ferry {

Verdict verify_sobel(const ConstView& image, const ConstView& edges, const SobelOptions& options) {
  require_result(edges, sobel_result(image.spec()));
  const Array exact = sobel(Device("reference"), image, {options.scale, options.anchor});
  return check_integers(edges, exact, options.scale == 1 ? 0 : 1);
}

}  // namespace ferry
