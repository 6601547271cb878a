#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/checksum.hpp"
#include "ferry/gemm.hpp"
#include "ferry/mlp.hpp"
#include "ferry/sobel.hpp"
#include "ferry/spmv.hpp"

namespace ferry {

/// How a result compares with the reference device's, by the bounds of docs/accuracy.md.
struct Verdict {
  /// Elements compared.
  std::int64_t checked = 0;
  /// Elements, and rules on the whole result, that broke their bound.
  std::int64_t failures = 0;
  /// Whether the job was so large that only a sample was compared.
  bool sampled = false;
  /// The first few failures, one line each.
  std::vector<std::string> differences;

  [[nodiscard]] bool passed() const { return failures == 0; }
  /// Counts one failure, and keeps its text if it is among the first.
  void fail(std::string difference);
  /// Adds the verdict on another part of the same job.
  void merge(const Verdict& other);
};

// All arrays are in host memory. `before` is the output as it stood before a call with beta.

Verdict verify_spmv(const Csr& matrix, const ConstView& x, const ConstView& y,
                    const SpmvOptions& options = {}, const std::optional<ConstView>& before = {});
Verdict verify_gemm(const ConstView& a, const ConstView& b, const ConstView& c,
                    const GemmOptions& options = {}, const std::optional<ConstView>& before = {});
Verdict verify_mlp(const Model& model, const ConstView& x, const ConstView& y);
Verdict verify_sobel(const ConstView& image, const ConstView& edges,
                     const SobelOptions& options = {});
Verdict verify_checksum(const ConstView& data, std::uint32_t result, Algorithm algorithm);

}  // namespace ferry
