#include "backends/cpu/gemm/shallow.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/gemm/shallow.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/gemm/across_lanes-inl.hpp"
#include "backends/cpu/gemm/first_lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace ferry::cpu::HWY_NAMESPACE {
namespace {

template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr std::int64_t kLanes = hn::MaxLanes(Tag<T>{});

/// Loads a strip of a `b` that lies by rows.
template <int kDepth, class T>
class ByRows {
 public:
  explicit ByRows(Matrices<const T> b) : stride_(b.row_stride) {}

  HWY_INLINE void load(const T* from, std::int64_t cols, Vector<T>* rows) const {
    const FirstLanes<T> lanes(cols);
#pragma GCC unroll 16
    for (int term = 0; term < kDepth; ++term, from += stride_) {
      fetch_ahead(from);
      rows[term] = lanes.load(from);
    }
  }

  /// For a single row of `a`, and the first `cols` of its result.
  HWY_INLINE void multiply_row(const Product<T>& row, std::int64_t cols) const {
    const Tag<T> tag;
    Vector<T> factors[kDepth];
#pragma GCC unroll 16
    for (int term = 0; term < kDepth; ++term) factors[term] = hn::Set(tag, row.a(0, term));
    for (std::int64_t left = 0; left < cols; left += kLanes<T>) {
      auto sums = hn::Zero(tag);
#pragma GCC unroll 16
      for (int term = 0; term < kDepth; ++term) {
        sums = hn::MulAdd(factors[term], hn::LoadU(tag, &row.b(term, 0) + left), sums);
      }
      FirstLanes<T>(kLanes<T>).update(sums, row.alpha, row.beta, row.c.data + left);
    }
  }

 private:
  std::int64_t stride_;
};

/// The same for one that lies by columns. Several short columns arrive in one vector, and long
/// ones in several pieces.
template <int kDepth, class T>
class ByColumns {
 public:
  HWY_INLINE explicit ByColumns(Matrices<const T> b) : stride_(b.col_stride) {
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      order_[lane] = kEach == 1 ? lane : lane / kSlots * stride_ + lane % kSlots;
    }
  }

  HWY_INLINE void load(const T* from, std::int64_t cols, Vector<T>* rows) const {
#pragma GCC unroll 16
    for (int done = 0; done < kDepth; done += kSlots) {
      const int terms = std::min(kSlots, kDepth - done);
      Vector<T> columns[kSlots];
      const T* next = from + done;
#pragma GCC unroll 16
      for (int i = 0; i < kSlots; ++i, next += kEach * stride_) {
        const std::int64_t own = std::min<std::int64_t>(kEach, cols - i * kEach);
        if (done == 0 && own > 0) fetch_ahead(next);
        columns[i] = own > 0 ? in_slots(FirstLanes<T>((own - 1) * stride_ + terms).load(next))
                             : hn::Zero(Tag<T>{});
      }
      deal_lanes<kSlots, kSlots>(columns);
#pragma GCC unroll 16
      for (int term = 0; term < kSlots; ++term) {
        if (term < terms) rows[done + term] = columns[term];
      }
    }
  }

  /// Multiplying first leaves less to transpose. It reads up to a vector past those columns.
  HWY_INLINE void multiply_row(const Product<T>& row, std::int64_t cols) const {
    const Tag<T> tag;
    constexpr int kPieces = divide_up(kDepth, kSlots);
    HWY_ALIGN T factors[kPieces][kLanes<T>];
    HWY_ALIGN T slots[kLanes<T>];
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      slots[lane] = lane % kSlots;
      for (int piece = 0; piece < kPieces; ++piece) {
        const int term = piece * kSlots + lane % kSlots;
        factors[piece][lane] = term < kDepth ? row.a(0, term) : 0;
      }
    }
    const auto is_term = hn::Lt(hn::Load(tag, slots), hn::Set(tag, (kDepth - 1) % kSlots + 1));
    const T* next = row.b.data;
    for (std::int64_t left = 0; left < cols; left += kLanes<T>) {
      Vector<T> sums[kSlots];
#pragma GCC unroll 16
      for (int i = 0; i < kSlots; ++i, next += kEach * stride_) {
        fetch_ahead(next);
#pragma GCC unroll 16
        for (int piece = kPieces - 1; piece >= 0; --piece) {
          const auto values = in_slots(hn::LoadU(tag, next + piece * kSlots));
          const auto weights = hn::Load(tag, factors[piece]);
          sums[i] = piece == kPieces - 1
                        ? hn::MulAdd(hn::IfThenElseZero(is_term, values), weights, hn::Zero(tag))
                        : hn::MulAdd(values, weights, sums[i]);
        }
      }
      sum_lanes<kSlots, kSlots>(sums);
      FirstLanes<T>(kLanes<T>).update(sums[0], row.alpha, row.beta, row.c.data + left);
    }
  }

 private:
  static constexpr int kSlots = slots_of_column(kDepth, kLanes<T>);
  static constexpr int kEach = kLanes<T> / kSlots;

  [[nodiscard]] HWY_INLINE Vector<T> in_slots(Vector<T> columns) const {
    return kEach == 1 ? columns
                      : hn::TableLookupLanes(columns, hn::SetTableIndices(Tag<T>{}, order_));
  }

  std::int64_t stride_;
  hwy::MakeSigned<T> order_[kLanes<T>];
};

template <int kRows, int kDepth, class T>
HWY_INLINE void multiply_rows(const Product<T>& product, const T* a, const Vector<T>* b,
                              const FirstLanes<T>& lanes, T* c) {
  const Tag<T> tag;
  Vector<T> sums[kRows];
#pragma GCC unroll 16
  for (int term = 0; term < kDepth; ++term, a += product.a.col_stride) {
    // Keeps the compiler from holding every element's offset, for which it has no registers.
    asm("" : "+r"(a));
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      const auto factor = hn::Set(tag, a[row * product.a.row_stride]);
      sums[row] = hn::MulAdd(factor, b[term], term == 0 ? hn::Zero(tag) : sums[row]);
    }
  }
#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row, c += product.c.row_stride) {
    fetch_ahead(c);
    lanes.update(sums[row], product.alpha, product.beta, c);
  }
}

/// `product` is a copy, which the stores cannot be taken to change.
template <int kDepth, template <int, class> class Loader, class T>
HWY_NOINLINE void multiply_strips(const Product<T> product) {
  constexpr int kRows = 4;
  const Loader<kDepth, T> loader(product.b);
  // A single row has so little work that masks and further loops would be much of it.
  const std::int64_t inner =
      product.m == 1 && product.n >= 4 * kLanes<T> ? (product.n / kLanes<T> - 1) * kLanes<T> : 0;
  for (std::int64_t matrix = 0; matrix < product.count; ++matrix) {
    if (inner > 0) loader.multiply_row(product.of_stack(matrix), inner);
    for (std::int64_t left = inner; left < product.n; left += kLanes<T>) {
      const std::int64_t cols = std::min(kLanes<T>, product.n - left);
      const FirstLanes<T> lanes(cols);
      Vector<T> b[kDepth];
      loader.load(product.b.from(0, left, matrix).data, cols, b);
      Matrices<const T> a = product.a.from(0, 0, matrix);
      T* c = product.c.from(0, 0, matrix).data + left;
      std::int64_t rows = product.m;
      for (; rows >= kRows;
           rows -= kRows, a = a.from(kRows, 0), c += kRows * product.c.row_stride) {
        multiply_rows<kRows, kDepth>(product, a.data, b, lanes, c);
      }
#pragma GCC unroll 1
      for (; rows > 0; --rows, a = a.from(1, 0), c += product.c.row_stride) {
        multiply_rows<1, kDepth>(product, a.data, b, lanes, c);
      }
    }
  }
}

template <class T>
void compute_shallow(const Product<T>& product) {
  with_constant<kMostShallowTerms>(product.k, [&]<int kDepth>() {
    if (product.b.col_stride == 1) return multiply_strips<kDepth, ByRows>(product);
    multiply_strips<kDepth, ByColumns>(product);
  });
}

void shallow_floats(const Product<float>& product) { compute_shallow(product); }
void shallow_doubles(const Product<double>& product) { compute_shallow(product); }

}  // namespace
}  // namespace ferry::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ferry::cpu {

HWY_EXPORT(shallow_floats);
HWY_EXPORT(shallow_doubles);

void multiply_shallow(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(shallow_floats)(product);
}
void multiply_shallow(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(shallow_doubles)(product);
}

}  // namespace ferry::cpu
#endif
