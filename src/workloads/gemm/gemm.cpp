#include "ferry/gemm.hpp"

#include <utility>

#include "runtime/fail.hpp"
#include "runtime/parts.hpp"
#include "runtime/trip.hpp"

namespace ferry {
namespace {

template <class Void>
backend::Matrices<Void> matrices_of(const BasicView<Void>& view) {
  // The stride along an axis of length one is arbitrary; 1 lets it count as contiguous.
  const auto stride = [&](int axis) { return view.shape[axis] == 1 ? 1 : view.strides[axis]; };
  const bool is_stack = view.rank() == 3 && view.shape[0] > 1;
  return {view.data, is_stack ? view.strides[0] : 0, stride(-2), stride(-1)};
}

/// A stack times one matrix is one tall product, if the stack's rows are evenly spaced.
void join_stack(backend::GemmCall& call) {
  if (call.batch <= 1 || call.b.batch_stride != 0) return;
  if (call.m == 1) {
    call.a.row_stride = call.a.batch_stride;
    call.c.row_stride = call.c.batch_stride;
  }
  if (call.a.batch_stride == call.m * call.a.row_stride &&
      call.c.batch_stride == call.m * call.c.row_stride) {
    call.m *= std::exchange(call.batch, 1);
    call.a.batch_stride = call.c.batch_stride = 0;
  }
}

void multiply(const Queue& queue, const ConstView& a, const ConstView& b, const View& c,
              const GemmOptions& options) {
  Trip trip(queue, "gemm");
  backend::GemmCall call{
      .dtype = c.dtype,
      .batch = c.rank() == 3 ? c.shape[0] : 1,
      .m = c.shape[-2],
      .n = c.shape[-1],
      .k = a.shape[-1],
      .a = matrices_of(trip.input(a, c.dtype, Layout::any)),
      .b = matrices_of(trip.input(b, c.dtype, Layout::any)),
      .c = matrices_of(trip.output(c, c.spec(), Layout::rows, options.beta != 0)),
      .alpha = options.alpha,
      .beta = options.beta,
      .variant = options.variant,
  };
  join_stack(call);
  trip.run([&](backend::Queue& stream) { stream.gemm(call); });
}

/// For stacks. B stays on the device while bands of A and C pass by; one too large for that is
/// halved first.
void multiply_in_parts(const Queue& queue, const ConstView& a, const ConstView& b, const View& c,
                       const GemmOptions& options) {
  if (c.size() == 0) return;
  const std::int64_t count = c.shape[0];
  const std::int64_t m = c.shape[1];
  const std::int64_t n = c.shape[2];
  const std::int64_t k = b.shape[1];
  const std::int64_t b_bytes = k * n * size_of(c.dtype);
  const std::int64_t row_bytes = (k + n) * size_of(c.dtype);
  const std::int64_t room = room_for_parts(queue.device());
  const bool b_fits = b_bytes <= room || on_device(b);

  if (b.shape[0] > 1 && b_bytes + m * row_bytes <= room) {
    for_each_part(
        queue, {count, 1, b_bytes + m * row_bytes}, [&](const Queue& lane, const Part& part) {
          multiply(lane, part.planes_of(a), part.planes_of(b), part.planes_of(c), options);
        });
  } else if (b.shape[0] > 1) {
    for (Part one{.planes = 1}; one.first_plane < count; ++one.first_plane) {
      multiply_in_parts(queue, one.planes_of(a), one.planes_of(b), one.planes_of(c), options);
    }
  } else if (!b_fits && n >= k) {
    const std::int64_t left = n / 2;
    multiply_in_parts(queue, a, b.slice(2, 0, left), c.slice(2, 0, left), options);
    multiply_in_parts(queue, a, b.slice(2, left, n - left), c.slice(2, left, n - left), options);
  } else if (!b_fits) {
    const std::int64_t first = k / 2;
    multiply_in_parts(queue, a.slice(2, 0, first), b.slice(1, 0, first), c, options);
    multiply_in_parts(queue, a.slice(2, first, k - first), b.slice(1, first, k - first), c,
                      {options.alpha, 1, options.variant});
  } else {
    Trip keeper(queue, "gemm");
    const ConstView shared = keeper.input(b, c.dtype, Layout::any);
    if (!is_long_trip(queue, a, c)) return multiply(queue, a, shared, c, options);
    for_each_part(queue, {count, m, row_bytes, product_grain(count * m, b_bytes)},
                  [&](const Queue& lane, const Part& part) {
                    multiply(lane, part.of(a), shared, part.of(c), options);
                  });
  }
}

}  // namespace

Spec gemm_result(const Spec& a, const Spec& b) {
  const auto refuse = [&](std::string_view expected) {
    fail("gemm: expected {}, got shapes {} and {}", expected, to_string(a.shape),
         to_string(b.shape));
  };
  for (const int rank : {a.shape.rank(), b.shape.rank()}) {
    if (rank != 2 && rank != 3) refuse("two matrices, or stacks of matrices");
  }
  if (a.shape[-1] != b.shape[-2]) refuse("as many columns in A as rows in B");
  Spec result{promote(a.dtype, b.dtype), {}};
  if (is_complex(result.dtype)) {
    fail<TypeError>("gemm: expected real numbers, got {}", name_of(result.dtype));
  }
  if (a.shape.rank() == 3 || b.shape.rank() == 3) {
    const std::int64_t in_a = a.shape.rank() == 3 ? a.shape[0] : 1;
    const std::int64_t in_b = b.shape.rank() == 3 ? b.shape[0] : 1;
    if (in_a != in_b && in_a != 1 && in_b != 1) refuse("stacks of equal length");
    result.shape.push_back(in_a == 1 ? in_b : in_a);
  }
  result.shape.push_back(a.shape[-2]);
  result.shape.push_back(b.shape[-1]);
  return result;
}

void gemm(const Queue& queue, const ConstView& a, const ConstView& b, const View& c,
          const GemmOptions& options) {
  require_variant(queue, "gemm", options.variant);
  const Spec result = gemm_result(a.spec(), b.spec());
  if (c.shape == result.shape && c.strides[-1] != 1 && c.strides[-2] == 1) {
    return gemm(queue, b.transposed(), a.transposed(), c.transposed(), options);
  }
  require_output("gemm", c, result);
  if (!is_long_trip(queue, a, b, c)) return multiply(queue, a, b, c, options);
  multiply_in_parts(queue, as_stack(Unshared(queue, a, c)), as_stack(Unshared(queue, b, c)),
                    as_stack(c), options);
}

Array gemm(const Queue& queue, const ConstView& a, const ConstView& b) {
  Array c = result_beside(queue, a, gemm_result(a.spec(), b.spec()));
  gemm(queue, a, b, c);
  return c;
}

}  // namespace ferry
