// Arrays that a file holds just as they lie in memory.

#include <utility>

#include "io/formats.hpp"

namespace ferry::formats {

void require_length(std::int64_t offset, std::int64_t length, const Spec& spec) {
  const auto needed = static_cast<std::uint64_t>(element_count(spec.shape)) * size_of(spec.dtype);
  if (std::cmp_not_equal(length, needed)) {
    fail("byte {}: {} of shape {} takes {} bytes, found {}", offset, name_of(spec.dtype),
         to_string(spec.shape), needed, length);
  }
}

Array array_in(const Array& bytes, std::int64_t offset, std::int64_t length, const Spec& spec) {
  require_length(offset, length, spec);
  const View view(bytes.slice(0, offset, length).data, spec.dtype, spec.shape,
                  dense_strides(spec.shape));
  return offset % size_of(spec.dtype) == 0 ? Array(bytes, view) : convert(view, spec.dtype);
}

}  // namespace ferry::formats
