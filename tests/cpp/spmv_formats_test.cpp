// Each way of packing a matrix, on matrices that call for it.

#include <numeric>

#include "properties.hpp"
#include "spmv_support.hpp"
#include "workloads/spmv/packed/values.hpp"

namespace ferry::test {
namespace {

using testing::HasSubstr;

FERRY_ON_ALL_DEVICES(SpmvFormats);

bool packs(const Queue& queue) {
  return std::ranges::count(queue.device().variants("spmv"), "packed") > 0;
}

/// Verifies a product with one vector and one with three, and returns the storage.
std::string storage_after_products(const Queue& queue, const SparseMatrix& matrix, const Csr& csr) {
  const Array one = generate::random({csr.dtype(), {csr.cols()}}, 6);
  EXPECT_TRUE(passes(multiply_and_verify(queue, matrix, csr, one)));
  const Array three = generate::random({csr.dtype(), {csr.cols(), 3}}, 7);
  EXPECT_TRUE(passes(multiply_and_verify(queue, matrix, csr, three, {-0.5, 2}, {1, 1, true})));
  return matrix.storage();
}

std::string storage_after_products(const Queue& queue, const Csr& csr) {
  return storage_after_products(queue, SparseMatrix(queue, csr, "packed"), csr);
}

/// `value(entry)` in place of each value.
template <class Value>
Csr revalued(const Csr& csr, Value value) {
  const Array values({DType::f64, {csr.entries()}});
  for (std::int64_t i = 0; double& each : values.values<double>()) each = value(i++);
  return csr.with_values(convert(values, real_type(csr.dtype())));
}

/// Each entry grown into a dense block.
Csr with_blocks(const Csr& nodes, int side) {
  std::vector<std::int64_t> starts{0};
  std::vector<int> columns;
  for (std::int64_t row = 0; row < nodes.rows() * side; ++row) {
    for (auto i = nodes.row_starts()[row / side]; i < nodes.row_starts()[row / side + 1]; ++i) {
      for (int j = 0; j < side; ++j) columns.push_back(nodes.columns()[i] * side + j);
    }
    starts.push_back(std::ssize(columns));
  }
  return Csr::from_rows({nodes.rows() * side, nodes.cols() * side}, starts, columns,
                        generate::random({nodes.dtype(), {starts.back()}}, 8));
}

/// Diagonals with holes.
Csr banded(std::int64_t rows, DType dtype, const std::vector<int>& offsets = {-70, -1, 0, 1, 70}) {
  std::vector<std::int64_t> starts{0};
  std::vector<std::int64_t> columns;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const int offset : offsets) {
      const bool is_hole = offset != 0 && (row + offset) % 13 == 0;
      if (row + offset >= 0 && row + offset < rows && !is_hole) columns.push_back(row + offset);
    }
    starts.push_back(std::ssize(columns));
  }
  return Csr::from_rows({rows, rows}, starts, columns,
                        generate::random({dtype, {starts.back()}}, 9));
}

Csr wide(std::size_t rows) {
  return with_row_lengths(std::vector<std::int64_t>(rows, 500), 700'001, DType::f32).canonical();
}

TEST_P(SpmvFormats, IndicesTakeTheFewestBits) {
  if (!packs(queue())) GTEST_SKIP() << "this device does not pack";
  const std::vector<std::int64_t> lengths(300, 7);
  for (const DType dtype : {DType::f32, DType::f64}) {
    EXPECT_THAT(storage_after_products(queue(), banded(5003, dtype)), HasSubstr("diagonals"));
    for (const auto& [cols, bits] :
         {std::pair{256, "8-bit"}, {65536, "16-bit"}, {999999, "32-bit"}}) {
      EXPECT_THAT(storage_after_products(queue(), with_row_lengths(lengths, cols, dtype)),
                  testing::StartsWith(bits));
    }
  }
}

TEST_P(SpmvFormats, BlocksAndComplexValuesShareAnIndex) {
  if (!packs(queue())) GTEST_SKIP() << "this device does not pack";
  std::vector<std::int64_t> lengths(150, 5);
  lengths.insert(lengths.end(), {0, 1, 300, 9, 9000, 33, 2});
  for (const DType dtype : {DType::f32, DType::f64}) {
    const Csr nodes = with_row_lengths(lengths, 701, dtype);
    EXPECT_THAT(storage_after_products(queue(), with_blocks(nodes, 2)), HasSubstr("2 x 2 blocks"));
    const Csr blocks = with_blocks(nodes, 3);
    EXPECT_THAT(storage_after_products(queue(), blocks), HasSubstr("3 x 3 blocks"));
    storage_after_products(queue(), revalued(blocks, [](std::int64_t i) { return i % 7 - 3.5; }));
    const Csr complex = with_row_lengths(lengths, 701, promote(dtype, DType::c64));
    EXPECT_THAT(storage_after_products(queue(), complex), HasSubstr("full values"));
    storage_after_products(queue(), revalued(complex, [](std::int64_t) { return 0.1; }));
  }
}

TEST_P(SpmvFormats, ValueStorageIsChosenAnew) {
  if (!packs(queue())) GTEST_SKIP() << "this device does not pack";
  const Csr distinct = banded(5003, DType::f64);
  SparseMatrix matrix(queue(), distinct);
  const auto after_setting = [&](const Csr& csr) {
    matrix.set_values(queue(), csr.values());
    return storage_after_products(queue(), matrix, csr);
  };
  EXPECT_THAT(after_setting(revalued(distinct, [](std::int64_t) { return 0.1; })),
              HasSubstr("shared values"));
  EXPECT_LT(matrix.bytes(), 2 * distinct.entries());
  EXPECT_THAT(after_setting(distinct.with_dtype(DType::f32).with_dtype(DType::f64)),
              HasSubstr("values as float32"));
  EXPECT_THAT(after_setting(revalued(distinct, [](std::int64_t i) { return 0.1 * (i % 256); })),
              testing::AnyOf(HasSubstr("a table of 256 values"), HasSubstr("full values")));
  // One value that float32 would round, or that breaks a run of equal ones, is kept.
  const auto last_is = [&](double odd, int kinds) {
    return revalued(distinct, [=, last = distinct.entries() - 1](std::int64_t i) {
      return i == last ? odd : static_cast<double>(i % kinds);
    });
  };
  EXPECT_THAT(after_setting(last_is(0.1, 1000)), HasSubstr("full values"));
  EXPECT_THAT(after_setting(last_is(7, 1)), HasSubstr("shared values"));
}

TEST_P(SpmvFormats, ScatteredMatricesAreSwept) {
  if (!packs(queue()) || !is_fast()) GTEST_SKIP() << "this device does not pack, or is too slow";
  static const Csr graph = generate::power_law(500'009, DType::f32, 1);
  for (const Csr& csr : {graph, graph.with_dtype(DType::f64)}) {
    SparseMatrix matrix(queue(), csr, "packed");
    const std::string storage = storage_after_products(queue(), matrix, csr);
    EXPECT_THAT(storage, HasSubstr("sweeps"));
    for (const int kinds : {1, 5}) {
      const Csr few = revalued(csr, [&](std::int64_t i) { return 0.1 * (1 + i % kinds); });
      matrix.set_values(queue(), few.values());
      const Array x = generate::random({csr.dtype(), {csr.cols()}}, 6);
      EXPECT_TRUE(passes(multiply_and_verify(queue(), matrix, few, x)));
      EXPECT_TRUE(same_bits(matrix.multiply(queue(), x), matrix.multiply(queue(), x)));
    }
  }
}

const std::vector kStencilOffsets{-9000, -701, -70, -2, -1, 0, 1, 70, 701, 9000};

/// `value(row, offset)` on each diagonal.
template <class Value>
Csr by_diagonal(const Csr& csr, const Value& value) {
  return revalued(csr, [&, row = std::int64_t{0}](std::int64_t i) mutable {
    while (csr.row_starts()[row + 1] <= i) ++row;
    return value(row, csr.columns()[i] - row);
  });
}

/// Its weights change from layer to layer, within slices and between them. One layer is infinite.
Csr layered_stencil(std::int64_t rows, const std::vector<int>& offsets) {
  return by_diagonal(banded(rows, DType::f64, offsets), [](std::int64_t row, std::int64_t offset) {
    const std::int64_t layer = row / 6'000;
    return row / 64 == 99 ? kInfinity : 0.1 * static_cast<double>(layer + offset % 7);
  });
}

TEST_P(SpmvFormats, LargeStencilsKeepEveryValue) {
  if (!packs(queue()) || !is_fast()) GTEST_SKIP() << "this device does not pack, or is too slow";
  static const Csr layered = layered_stencil(150'003, kStencilOffsets);
  const Csr distinct = banded(layered.rows(), DType::f64, kStencilOffsets);
  for (const DType dtype : {DType::f32, DType::f64}) {
    SparseMatrix matrix(queue(), layered.with_dtype(dtype));
    for (const auto& [values, storage] :
         {std::pair{layered, GetParam().device == "cuda" ? "in tiles" : "shared"},
          {distinct, "diagonals, full"}}) {
      const Csr csr = values.with_dtype(dtype);
      matrix.set_values(queue(), csr.values());
      EXPECT_THAT(storage_after_products(queue(), matrix, csr), HasSubstr(storage));
    }
  }
  const Array x = filled({layered.cols()}, 1.0);
  for (std::int64_t i = 0; i < layered.cols(); i += 13) x.as<double>()[i] = kNan;
  EXPECT_TRUE(passes(multiply_and_verify(queue(), SparseMatrix(queue(), layered), layered, x)));
}

TEST_P(SpmvFormats, LongResultsMayStartAnywhere) {
  if (!packs(queue()) || !is_fast()) GTEST_SKIP() << "this device does not pack, or is too slow";
  static const Csr csr = banded(1'100'003, DType::f64, {-1, 0});
  const SparseMatrix matrix(queue(), csr);
  const Array x = generate::random({csr.dtype(), {csr.cols()}}, 6);
  const Array aligned = matrix.multiply(queue(), x);
  EXPECT_TRUE(passes(verify_spmv(csr, x, aligned)));
  const Guarded shifted(queue(), aligned.spec(), {.offset = 1});
  matrix.multiply(queue(), x, shifted);
  EXPECT_TRUE(same_bits(shifted.checked(), aligned));
}

TEST_P(SpmvFormats, WideMatricesAreSweptInPieces) {
  if (!packs(queue()) || !is_fast()) GTEST_SKIP() << "this device does not pack, or is too slow";
  static const Csr csr = wide(4001);
  EXPECT_THAT(storage_after_products(queue(), csr),
              HasSubstr(GetParam().device == "cuda" ? "pieces" : "sweeps"));
}

TEST_P(SpmvFormats, PaddingAddsNothingEvenToInfinities) {
  const Csr blocks = with_blocks(with_row_lengths({3, 0, 40, 1, 2, 700}, 900, DType::f32), 3);
  for (const Csr& distinct : {banded(1000, DType::f32), blocks}) {
    for (const Csr& csr : {distinct, revalued(distinct, [](std::int64_t) { return kInfinity; })}) {
      const Array x = filled({csr.cols()}, 1.0F);
      for (std::int64_t i = 0; i < csr.cols(); i += 39) x.as<float>()[i] = kNan;
      EXPECT_TRUE(passes(all_variants(queue(), csr, x)));
    }
  }
}

TEST_P(SpmvFormats, PlansAreNeverMuchLargerThanCsr) {
  const auto property = [&] {
    const std::int64_t longest = *rc::gen::element(2, 10, 40, 2000);
    const auto lengths =
        *rc::gen::container<std::vector<std::int64_t>>(rc::gen::inRange<std::int64_t>(0, longest));
    const Csr csr = with_row_lengths(lengths, *rc::gen::element(50, 1'000'000), DType::f32);
    RC_ASSERT(5 * SparseMatrix(queue(), csr).bytes() <=
              6 * (8 * csr.entries() + 4 * csr.rows() + 4));
  };
  EXPECT_TRUE(holds(property));
}

// What only a GPU's kernel relies on, checked where there is none.
TEST(SpmvTiles, HoldEveryEntryOfTheirRowsOnce) {
  std::vector<int> many(32);
  std::iota(many.begin(), many.end(), -40);
  for (const std::vector<int>& offsets : {kStencilOffsets, many, {-5, 0, 0, 5}}) {
    const Csr csr = layered_stencil(40'003, offsets);
    const packed::Limits limits{.reads_stencils = true};
    const packed::Pattern pattern = packed::analyse(csr, limits);
    const packed::Stencil stencil =
        packed::pack_values(Queue(Device("cpu")), csr, pattern, limits, [](const Spec& spec) {
          return Array(spec);
        }).stencil;
    ASSERT_GT(stencil.tiles.size(), 0);
    std::int64_t rows = 0;
    std::int64_t faults = 0;
    for (const std::uint32_t index : stencil.others.values<std::uint32_t>()) {
      rows += pattern.slices[index].rows;
    }
    for (std::int64_t index = 0; index < stencil.tiles.shape[0]; ++index) {
      const auto* tile = stencil.tiles.at(0, index).as<packed::Tile>();
      const auto* columns = reinterpret_cast<const std::int32_t*>(tile + 1);
      const auto* values = reinterpret_cast<const double*>(columns + stencil.diagonals);
      const auto* masks = reinterpret_cast<const std::uint32_t*>(values + stencil.diagonals);
      for (int own = 0; own < tile->slices * packed::kLanes; ++own, ++rows) {
        std::int64_t entry = csr.row_starts()[tile->first_row + own];
        for (int i = 0; i < stencil.diagonals; ++i) {
          if ((masks[i / 4 * 32 + own % 32] >> (i % 4 * 8 + own / 32) & 1) == 0) continue;
          faults += csr.columns()[entry] != columns[i] + own || !std::isfinite(values[i]) ||
                    csr.values().as<double>()[entry] != values[i];
          ++entry;
        }
        faults += entry != csr.row_starts()[tile->first_row + own + 1];
      }
    }
    EXPECT_EQ(faults, 0);
    EXPECT_EQ(rows, csr.rows());
  }
}

TEST(SpmvShortSweeps, HaveRoomForTheRoundsOfALongRow) {
  std::vector<std::int64_t> lengths(9'000, 30);
  lengths.resize(29'000, 0);
  lengths.push_back(50);
  const packed::Limits limits{.sweeps_at_once = 4, .sum_bytes = 40'000, .round_steps = 8};
  EXPECT_TRUE(packed::cut_into_sweeps(with_row_lengths(lengths, 90'001, DType::f32), limits));
}

using SpmvSweeps = testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(InPieces, SpmvSweeps, testing::Values(1, 4));

TEST_P(SpmvSweeps, HoldEveryEntryOnceAndNoSumTwiceInARound) {
  const std::int64_t most_pieces = GetParam();
  constexpr std::int64_t kRoundSteps = 8;
  const Csr csr = most_pieces == 1 ? generate::power_law(100'003, DType::f32, 2) : wide(4001);
  const packed::Pattern pattern = packed::cut_into_sweeps(csr, {.sweeps_at_once = 12,
                                                                .sum_bytes = 160'000,
                                                                .round_steps = kRoundSteps,
                                                                .most_sweep_pieces = most_pieces})
                                      .value_or(packed::Pattern{});
  ASSERT_EQ(pattern.sweeps.size(), 12);
  std::vector<int> uses(csr.entries());
  std::int64_t faults = 0;
  for (const packed::Sweep& sweep : pattern.sweeps) {
    EXPECT_LE(sweep.sums, 40'000);
    EXPECT_EQ(sweep.pieces > 1, most_pieces > 1);
    std::vector<std::int64_t> row_of_sum(sweep.sums);
    std::iota(row_of_sum.begin(), row_of_sum.end(), sweep.first_row);
    for (const auto& split : std::span(pattern.splits).subspan(sweep.first_split, sweep.splits)) {
      std::fill_n(&row_of_sum[split.first_further_sum], split.further_sums, row_of_sum[split.row]);
    }
    std::vector<std::int64_t> last_round(sweep.sums, -1);
    const auto sources = pattern.sources.values<std::uint32_t>().subspan(
        std::size_t{sweep.first_step} * packed::kLanes);
    for (std::int64_t slot = 0; slot < std::int64_t{sweep.steps} * packed::kLanes; ++slot) {
      const std::int64_t step = sweep.first_step + slot / packed::kLanes;
      const auto word =
          pattern.words.as<std::uint32_t>()[step * packed::kLanes + slot % packed::kLanes];
      if (word == packed::Sweep::kPadding) continue;
      const std::int64_t entry = csr.row_starts()[sweep.first_row] + sources[slot];
      const std::int64_t row = row_of_sum.at(word >> 16);
      const std::int64_t round = slot / packed::kLanes / kRoundSteps;
      ++uses.at(entry);
      faults +=
          std::exchange(last_round[word >> 16], round) == round || entry < csr.row_starts()[row] ||
          entry >= csr.row_starts()[row + 1] ||
          csr.columns()[entry] != pattern.steps()[step].column + static_cast<int>(word & 0xffff);
    }
  }
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(std::ranges::count(uses, 1), csr.entries());
}

}  // namespace
}  // namespace ferry::test
