#pragma once

#include "workloads/spmv/packed/slice_walk.hpp"
#include "workloads/spmv/packed/value_tests.hpp"

namespace ferry::packed {

/// Goes through the values of slices or sweeps, which it calls groups. A line has one part of the
/// cells of a step.
template <class T>
class LineReader {
 public:
  LineReader(const Csr& matrix, const Pattern& pattern)
      : matrix_(matrix), pattern_(pattern), values_(matrix.values().as<T>()) {}

  [[nodiscard]] std::int64_t groups() const {
    return std::ssize(pattern_.slices) + std::ssize(pattern_.sweeps);
  }
  [[nodiscard]] std::int32_t steps_of(std::int64_t group) const {
    return pattern_.sweeps.empty() ? pattern_.slices[group].steps : pattern_.sweeps[group].steps;
  }
  [[nodiscard]] std::int64_t first_step_of(std::int64_t group) const {
    return pattern_.sweeps.empty() ? pattern_.slices[group].first_step
                                   : pattern_.sweeps[group].first_step;
  }

  template <class Work>
  void for_each_group(const Work& work) const {
    parallel_pieces(groups(), grain_for(groups() << 17, matrix_.entries() + groups()),
                    [&](std::int64_t first, std::int64_t last) {
                      for (std::int64_t group = first; group < last; ++group) work(group);
                    });
  }

  /// Calls `take(lanes, read)` for each line in turn, until one returns false. `read(lane)` gives
  /// the value in one of those lanes.
  template <class Take>
  bool all_lines(std::int64_t group, const Take& take) const {
    if (!pattern_.sweeps.empty()) return of_sweep(pattern_.sweeps[group], take);
    bool passes = false;
    with_cell(pattern_.cell,
              [&]<Cell kCell>() { passes = of_slice<kCell>(pattern_.slices[group], take); });
    return passes;
  }

  /// A glance that rules out most slices whose lanes do not share their values.
  [[nodiscard]] bool starts_unevenly(std::int64_t group) const {
    if (!pattern_.sweeps.empty()) return false;
    const Slice& slice = pattern_.slices[group];
    if (slice.steps == 0 || slice.spread > 0 || (steps()[slice.first_step].lanes & 3) != 3) {
      return false;
    }
    const auto first_value = [&](int lane) {
      const std::int64_t row = row_of(pattern_, slice, listed_rows(slice), lane);
      return bits_of(values_[matrix_.row_starts()[row] * numbers_of(pattern_.cell)]);
    };
    return first_value(0) != first_value(1);
  }

 private:
  [[nodiscard]] const Step* steps() const { return pattern_.step_bits.as<Step>(); }
  [[nodiscard]] const std::uint32_t* listed_rows(const Slice& slice) const {
    return pattern_.words.as<std::uint32_t>() + slice.first_word;
  }

  template <class Take>
  bool of_sweep(const Sweep& sweep, const Take& take) const {
    const T* values = values_ + matrix_.row_starts()[sweep.first_row];
    const auto* sources =
        pattern_.sources.as<std::uint32_t>() + std::int64_t{sweep.first_step} * kLanes;
    for (const Step step : std::span(steps() + sweep.first_step, sweep.steps)) {
      if (!take(step.lanes, [=](int lane) { return values[sources[lane]]; })) return false;
      sources += kLanes;
    }
    return true;
  }

  template <Cell kCell, class Take>
  bool of_slice(const Slice& slice, const Take& take) const {
    SliceWalk walk(matrix_, pattern_, slice, listed_rows(slice));
    for (const Step step : std::span(steps() + slice.first_step, slice.steps)) {
      for (int down = 0; down < side_of(kCell); ++down) {
        for (int across = 0; across < width_of(kCell); ++across) {
          const auto read = [&, values = values_ + across](int lane) {
            return values[walk.entry(lane) * numbers_of(kCell) + down * walk.row_length(lane)];
          };
          if (!take(step.lanes, read)) return false;
        }
      }
      walk.advance(step.lanes);
    }
    return true;
  }

  const Csr& matrix_;
  const Pattern& pattern_;
  const T* values_;
};

}  // namespace ferry::packed
