#include "ferry/array.hpp"

#include "runtime/backend.hpp"
#include "runtime/fail.hpp"
#include "runtime/host_memory.hpp"

namespace ferry {
namespace {

/// The largest shapes of complex128 have more bytes than 63 bits can count.
std::int64_t bytes_for(const Spec& spec) {
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(element_count(spec.shape), size_of(spec.dtype), &bytes)) {
    fail("{} of shape {} takes 2^63 bytes or more", name_of(spec.dtype), to_string(spec.shape));
  }
  return bytes;
}

}  // namespace

Buffer::Buffer(std::int64_t bytes) : memory_(allocate_host(bytes), release_host) {}

Buffer::Buffer(const Queue& queue, std::int64_t bytes)
    : memory_(queue.implementation().allocate(bytes),
              [queue](void* memory) { queue.implementation().release(memory); }) {}

Array::Array(const Spec& spec)
    : View(nullptr, spec.dtype, spec.shape, dense_strides(spec.shape)), buffer_(bytes_for(spec)) {
  data = buffer_.data();
}

Array::Array(const Queue& queue, const Spec& spec)
    : View(nullptr, spec.dtype, spec.shape, dense_strides(spec.shape)),
      buffer_(queue, bytes_for(spec)) {
  data = buffer_.data();
  if (!queue.device().uses_host_memory()) device = queue.device();
}

void Array::require_dense_host(DType expected) const {
  if (dtype != expected) {
    fail<TypeError>("expected an array of {}, got {}", name_of(expected), name_of(dtype));
  }
  if (device || !is_dense()) fail("expected a dense array in host memory");
}

}  // namespace ferry
