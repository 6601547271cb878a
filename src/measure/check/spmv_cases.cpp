#include <fmt/core.h>

#include <numeric>

#include "ferry/generate.hpp"
#include "measure/check/cases.hpp"

namespace ferry {
namespace {

using enum CheckSize;
using Lengths = std::vector<std::int64_t>;

/// Random columns, unsorted and with repeats.
Csr with_row_lengths(const Lengths& lengths, std::int64_t cols, DType dtype, Random& random) {
  Lengths starts{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(starts));
  Lengths columns(starts.back());
  for (std::int64_t& column : columns) column = random.below(cols);
  return Csr::from_rows({std::ssize(lengths), cols}, starts, columns,
                        generate::random({dtype, {starts.back()}}, random.bits()));
}

Problem times_random(const Csr& matrix, Random& random) {
  return {spmv_job(matrix, generate::random({matrix.dtype(), {matrix.cols()}}, random.bits())),
          {{Placement{1}}, Placement{1}}};
}

/// With `sides` columns in x.
Problem with_options(const Csr& matrix, const SpmvOptions& options, std::int64_t sides,
                     Random& random) {
  const Csr applied = options.transpose ? matrix.transposed() : matrix;
  const Array x = generate::random({matrix.dtype(), {applied.cols(), sides}}, random.bits());
  Problem problem{spmv_job(applied, x), random_placements(random)};
  if (options.beta != 0) problem.before = generate::random(problem.job.result, random.bits());
  problem.job.plan = [=](const Queue& queue, const std::string& variant) -> Job::Kernel {
    const SparseMatrix planned(queue, matrix, variant);
    return [=](const Queue& on, std::span<const Array> inputs, const View& y) {
      planned.multiply(on, inputs[0], y, options);
    };
  };
  problem.job.verify = [=, before = problem.before](const ConstView& y) {
    return verify_spmv(matrix, x, y, options, before);
  };
  return problem;
}

Problem with_random_options(std::int64_t most_rows, DType dtype, Random& random) {
  Lengths lengths(random.below(most_rows));
  for (std::int64_t& length : lengths) length = random.below(3 * most_rows);
  const Csr matrix = with_row_lengths(lengths, 1 + random.below(200), dtype, random);
  const SpmvOptions options{pick(random, {1.0, -0.75}), pick(random, {0.0, 1.0, 2.5}),
                            random.below(2) == 0};
  return with_options(matrix, options, random.below(4), random);
}

/// Padding that multiplies an element of x by zero would spread these to other rows.
Problem with_infinities(Random& random) {
  Lengths lengths(70);
  for (std::int64_t& length : lengths) length = random.below(5);
  const Csr matrix = with_row_lengths(lengths, 40, DType::f32, random);
  const Array x = generate::random({DType::f32, {matrix.cols()}}, random.bits());
  x.values<float>().front() = std::numeric_limits<float>::infinity();
  x.values<float>().back() = std::numeric_limits<float>::quiet_NaN();
  return {spmv_job(matrix, x)};
}

void add_row_shapes(CaseList& list, DType dtype) {
  const auto add = [&](CheckSize size, const char* name, const Lengths& lengths,
                       std::int64_t cols = 977) {
    list.add(size, name, dtype, [=](Random& random) {
      return times_random(with_row_lengths(lengths, cols, dtype, random), random);
    });
  };
  const auto rising = [](std::int64_t rows) {
    Lengths lengths(rows);
    std::iota(lengths.begin(), lengths.end(), 0);
    return lengths;
  };
  Lengths mostly_empty(20000);
  mostly_empty[7777] = 1900;
  mostly_empty.back() = 1;
  add(small, "no-rows", {});
  add(small, "no-columns", {0, 0}, 0);
  add(small, "no-entries", {0, 0, 0});
  add(small, "one-entry", {1});
  add(small, "rising-70", rising(70));
  add(small, "one-long-row", {2, 9000, 0, 1});
  add(medium, "rising-700", rising(700));
  add(medium, "mostly-empty", mostly_empty);
  add(medium, "single-entries", Lengths(9000, 1));
  add(medium, "long-rows", {2047, 2048, 2049, 0, 4096, 4097, 3, 16384, 16385, 0, 200000, 32769, 1});
}

/// Three diagonals, of which the outer ones leave the matrix.
Csr banded(DType dtype, Random& random) {
  constexpr std::int64_t kRows = 140;
  Lengths starts{0};
  Lengths columns;
  for (std::int64_t row = 0; row < kRows; ++row) {
    for (const std::int64_t column : {row - 9, row, row + 1}) {
      if (column >= 0 && column < kRows) columns.push_back(column);
    }
    starts.push_back(std::ssize(columns));
  }
  return Csr::from_rows({kRows, kRows}, starts, columns,
                        generate::random({dtype, {starts.back()}}, random.bits()));
}

/// Each entry grown into a dense block.
Csr with_blocks(const Csr& nodes, int side, Random& random) {
  Lengths starts{0};
  Lengths columns;
  for (std::int64_t row = 0; row < nodes.rows() * side; ++row) {
    for (auto i = nodes.row_starts()[row / side]; i < nodes.row_starts()[row / side + 1]; ++i) {
      for (int j = 0; j < side; ++j) columns.push_back(nodes.columns()[i] * side + j);
    }
    starts.push_back(std::ssize(columns));
  }
  return Csr::from_rows({nodes.rows() * side, nodes.cols() * side}, starts, columns,
                        generate::random({nodes.dtype(), {starts.back()}}, random.bits()));
}

/// Values that float32 holds, of which at most `kinds` differ.
Csr with_few_values(const Csr& matrix, std::int64_t kinds, Random& random) {
  const Array values({DType::f32, {matrix.entries()}});
  for (float& value : values.values<float>()) value = 0.1F * (1 + random.below(kinds));
  return matrix.with_values(convert(values, matrix.dtype()));
}

/// A matrix for each way of packing indices and values.
void add_packings(CaseList& list, DType dtype) {
  const auto add = [&](CheckSize size, const std::string& name, DType type, const auto& make) {
    list.add(size, name, type, [=](Random& random) { return times_random(make(random), random); });
  };
  const auto ragged = [](DType type, Random& random) {
    Lengths lengths(40, 3);
    lengths.insert(lengths.end(), {0, 300, 9, 1});
    return with_row_lengths(lengths, 90'001, type, random).canonical();
  };
  for (const std::int64_t kinds : {1, 5, 9999}) {
    add(small, fmt::format("diagonals-of-{}-values", kinds), dtype,
        [=](Random& random) { return with_few_values(banded(dtype, random), kinds, random); });
  }
  for (const int side : {2, 3}) {
    add(small, fmt::format("blocks-of-{}", side), dtype,
        [=](Random& random) { return with_blocks(ragged(dtype, random), side, random); });
  }
  const DType complex = promote(dtype, DType::c64);
  add(small, "ragged", complex, [=](Random& random) { return ragged(complex, random); });
  add(medium, "scattered", dtype, [=](Random& random) {
    Lengths lengths(9000, 15);
    lengths[77] = 900;
    return with_row_lengths(lengths, 300'007, dtype, random);
  });
  add(medium, "wide", dtype, [=](Random& random) {
    return with_row_lengths(Lengths(1500, 100), 60'013, dtype, random).canonical();
  });
}

/// Each way of packing indices with each way of storing values, and with all of the options.
void add_mixed_packings(CaseList& list, DType dtype) {
  const auto add = [&](const std::string& name, DType type, const auto& make) {
    for (const std::int64_t kinds : {1, 5, 9999}) {
      list.add(medium, fmt::format("{}-of-{}-values", name, kinds), type, [=](Random& random) {
        return with_options(with_few_values(make(type, random), kinds, random), {-0.75, 2.5}, 2,
                            random);
      });
    }
  };
  const auto rows = [](std::int64_t count, std::int64_t length, std::int64_t cols) {
    return [=](DType type, Random& random) {
      Lengths lengths(count, length);
      lengths[count / 2] = 9000;
      return with_row_lengths(lengths, cols, type, random).canonical();
    };
  };
  const auto near = rows(70, 7, 15'001);
  add("near", dtype, near);
  add("near", promote(dtype, DType::c64), near);
  for (const int side : {2, 3}) {
    add(fmt::format("blocks-of-{}", side), dtype,
        [=](DType type, Random& random) { return with_blocks(near(type, random), side, random); });
  }
  add("scattered", dtype, rows(9000, 15, 300'007));
  add("wide", dtype, rows(500, 300, 60'013));
}

}  // namespace

void add_spmv_cases(CaseList& list) {
  for (const DType dtype : {DType::f32, DType::f64}) {
    add_row_shapes(list, dtype);
    add_packings(list, dtype);
    add_mixed_packings(list, dtype);
    const auto add = [&](CheckSize size, const char* name, auto generate, std::int64_t scale) {
      list.add(size, fmt::format("{}-{}", name, scale), dtype, [=](Random& random) {
        return times_random(generate(scale, dtype, random.bits()), random);
      });
    };
    add(small, "stencil", generate::stencil, 6);
    add(small, "power-law", generate::power_law, 301);
    add(medium, "stencil", generate::stencil, 17);
    add(medium, "power-law", generate::power_law, 20011);
    add(large, "stencil", generate::stencil, 65);
    add(large, "power-law", generate::power_law, 300'007);
    for (int index = 0; index < 16; ++index) {
      const bool is_small = index < 3;
      list.add(
          is_small ? small : medium, fmt::format("random-{}", index), dtype,
          [=](Random& random) { return with_random_options(is_small ? 12 : 100, dtype, random); });
    }
  }
  list.add(small, "infinities", DType::f32, with_infinities);
}

}  // namespace ferry
