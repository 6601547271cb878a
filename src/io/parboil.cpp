// Parboil's vectors: bare little-endian float32 values in, and the same after a uint32 count out.

#include <utility>

#include "io/formats.hpp"

namespace ferry::formats {

Array read_parboil(const Array& bytes, bool has_count) {
  const std::int64_t size = bytes.size();
  if (!has_count) {
    if (size % 4 != 0) fail("expected whole float32 values, found {} bytes", size);
    return array_in(bytes, 0, size, {DType::f32, {size / 4}});
  }
  if (size < 4) fail("expected a 4-byte count, found {} bytes", size);
  return array_in(bytes, 4, size - 4, {DType::f32, {*bytes.as<std::uint32_t>()}});
}

void write_parboil(OutputFile& file, const ConstView& vector, bool has_count) {
  const std::int64_t count = vector.size();
  const bool is_vector = count == 0 || std::ranges::count(vector.shape, 1) >= vector.rank() - 1;
  if (!is_vector || !is_float(vector.dtype) || !std::in_range<std::uint32_t>(count)) {
    fail("Parboil's formats hold one vector of floats, not {} of shape {}; use .npy",
         name_of(vector.dtype), to_string(vector.shape));
  }
  const auto stored_count = static_cast<std::uint32_t>(count);
  if (has_count) file.write(&stored_count, sizeof stored_count);
  const Array values = convert(vector, DType::f32);
  file.write(values.data, values.bytes());
}

}  // namespace ferry::formats
