#pragma once

#include <cstdint>
#include <optional>

// How threads share out one row times a matrix, or a stack of such products.
namespace ferry::cuda {

struct RowJob {
  /// Of all the matrices of a stack.
  std::int64_t rows;
  std::int64_t n;
  std::int64_t k;
  int element_bytes;
  /// Whether neighbours in the matrix's memory lie along k, or else across the columns.
  bool along_depth;
  /// The columns that a thread sums, and the range of k that it loads in a step.
  int own_cols;
  int step_depth;
  /// The steps whose loads are on their way together.
  int round_steps;
};

/// A team is `across` threads wide, and `sharers` threads share out k for each of those. Both are
/// powers of two, given by their exponents. A block has one team or several.
struct Teams {
  static constexpr int kLeastThreads = 256;
  static constexpr int kMostThreads = 512;
  static constexpr int kResidentThreads = 1024;

  int log_across;
  int log_sharers;
  unsigned per_row;
  unsigned count;
  /// The range of k that a team sums. If that is not all of it, a block has one team.
  int depth;
};

/// The teams that would finish first. Nothing if the job is too large for their 32-bit counts.
std::optional<Teams> quickest_teams(const RowJob& job, int multiprocessors);

}  // namespace ferry::cuda
