#include "support.hpp"

namespace ferry::test {
namespace {

FERRY_ON_ALL_DEVICES(Checksum);

TEST_P(Checksum, GivesKnownAnswers) {
  const std::string digits = "123456789";
  EXPECT_EQ(checksum(queue(), digits), 477U);
  EXPECT_EQ(checksum(queue(), digits, Algorithm::crc32), 0xcbf43926U);
  EXPECT_EQ(checksum(queue(), filled<std::uint8_t>({17'000'000}, 255)),
            static_cast<std::uint32_t>(17'000'000LL * 255));
}

TEST_P(Checksum, TakesAnyLengthAndAlignment) {
  for (const Algorithm algorithm : {Algorithm::sum32, Algorithm::crc32}) {
    for (const std::int64_t size : {0, 1, 15, 16, 17, 255, 8192, 8200, 65537, 1 << 20, 3'000'001,
                                    is_fast() ? 40'000'003 : 2}) {
      const Array data = generate::random({DType::u8, {size}}, size);
      for (const std::int64_t offset : {0, 5, 15}) {
        const Guarded result(queue(), Spec{DType::u32, {1}});
        checksum(queue(), Guarded(queue(), data, {.offset = offset}), result, algorithm);
        EXPECT_TRUE(passes(verify_checksum(data, *result.checked().as<std::uint32_t>(), algorithm)))
            << size << " bytes from " << offset;
      }
    }
  }
}

TEST_P(Checksum, ReadsStridedDataInRowOrder) {
  const Array data = generate::random({DType::f32, {31, 17}}, 1);
  const std::uint32_t crc =
      checksum(queue(), Guarded(queue(), data, {1, 2, true}), Algorithm::crc32);
  EXPECT_TRUE(passes(verify_checksum(data, crc, Algorithm::crc32)));
}

}  // namespace
}  // namespace ferry::test
