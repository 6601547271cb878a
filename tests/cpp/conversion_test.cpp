#include "support.hpp"

namespace ferry::test {
namespace {

FERRY_ON_ALL_DEVICES(Conversion);

/// The bits of `source`, taken as another type of the same size.
Array taken_as(DType dtype, Array source) {
  source.dtype = dtype;
  return source;
}

/// 0, 1 and 100, or for a truth value 0, 1 and 1.
Array known_values(DType dtype) {
  if (dtype == DType::f16)
    return taken_as(dtype, array_of<std::uint16_t>({3}, {0, 0x3c00, 0x5640}));
  if (dtype == DType::bf16)
    return taken_as(dtype, array_of<std::uint16_t>({3}, {0, 0x3f80, 0x42c8}));
  if (is_float(dtype)) return convert(array_of<double>({3}, {0, 1, 100}), dtype);
  switch (size_of(dtype)) {
    case 1: return taken_as(dtype, array_of<std::uint8_t>({3}, {0, 1, 100}));
    case 2: return taken_as(dtype, array_of<std::uint16_t>({3}, {0, 1, 100}));
    case 4: return taken_as(dtype, array_of<std::int32_t>({3}, {0, 1, 100}));
    default: return taken_as(dtype, array_of<std::int64_t>({3}, {0, 1, 100}));
  }
}

TEST_P(Conversion, TakesEveryRealTypeToEveryTarget) {
  for (int type = 0; type <= static_cast<int>(DType::f64); ++type) {
    const auto from = static_cast<DType>(type);
    const Array source = upload(queue(), known_values(from));
    for (const DType to : {DType::u8, DType::i32, DType::i64, DType::f32, DType::f64}) {
      const Guarded target(queue(), Spec{to, {3}});
      copy(queue(), source, target);
      EXPECT_THAT(values_of<double>(target.checked()),
                  testing::ElementsAre(0, 1, from == DType::boolean ? 1 : 100))
          << name_of(from) << " to " << name_of(to);
    }
  }
}

TEST_P(Conversion, ReadsTheTopBitByTheTypesSign) {
  for (const auto& [from, value] : {std::pair{DType::u8, 0x1p8 - 1},
                                    {DType::u16, 0x1p16 - 1},
                                    {DType::u32, 0x1p32 - 1},
                                    {DType::u64, 0x1p64},
                                    {DType::i8, -1.0},
                                    {DType::i16, -1.0},
                                    {DType::i32, -1.0},
                                    {DType::i64, -1.0}}) {
    const Array ones({from, {1}});
    std::fill_n(ones.as<std::uint8_t>(), ones.bytes(), 0xff);
    const Guarded target(queue(), Spec{DType::f64, {1}});
    copy(queue(), upload(queue(), ones), target);
    EXPECT_THAT(values_of<double>(target.checked()), testing::ElementsAre(value)) << name_of(from);
  }
}

}  // namespace
}  // namespace ferry::test
