#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <ranges>
#include <string>

#include "ferry/device.hpp"
#include "ferry/dtype.hpp"

namespace ferry {

/// A shape, or strides counted in elements.
class Dims {
 public:
  static constexpr int kMaxRank = 8;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }

  void push_back(std::int64_t value) {
    if (rank_ == kMaxRank) refuse_rank();
    values_[rank_++] = value;
  }
  [[nodiscard]] int rank() const { return rank_; }
  /// A negative axis counts from the end.
  std::int64_t operator[](int axis) const { return values_[axis < 0 ? axis + rank_ : axis]; }
  std::int64_t& operator[](int axis) { return values_[axis < 0 ? axis + rank_ : axis]; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + rank_; }
  bool operator==(const Dims& other) const {
    // std::equal would call memcmp, which costs more than so few lengths do.
    return rank_ == other.rank_ && std::mismatch(begin(), end(), other.begin()).first == end();
  }

 private:
  [[noreturn]] static void refuse_rank();

  std::array<std::int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

/// As Python prints a shape: "(3, 4)".
std::string to_string(const Dims& dims);

/// Elements in an array of this shape. Throws InputError if it is negative or past 2^60.
std::int64_t element_count(const Dims& shape);

/// The strides of a row-major array with no gaps.
Dims dense_strides(const Dims& shape);

/// The element type and shape of an array.
struct Spec {
  DType dtype = DType::f32;
  Dims shape;
};

/// A strided array in memory that somebody else owns. `Void` is `void` or `const void`.
template <class Void>
struct BasicView {
  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Void>, const T*, T*>;

  Void* data = nullptr;
  DType dtype = DType::f32;
  Dims shape;
  Dims strides;
  /// Whose memory holds the data. Empty means the host's.
  std::optional<Device> device;

  BasicView() = default;
  BasicView(Void* data, DType dtype, const Dims& shape, const Dims& strides,
            std::optional<Device> device = {})
      : data(data), dtype(dtype), shape(shape), strides(strides), device(device) {}
  /// Row-major data with no gaps.
  template <Element T>
  BasicView(T* data, const Dims& shape, std::optional<Device> device = {})
      : BasicView(data, dtype_of<T>(), shape, dense_strides(shape), device) {}
  /// A std::vector, std::span or std::array, as a one-dimensional host array.
  template <std::ranges::contiguous_range Range>
    requires std::convertible_to<decltype(std::ranges::data(std::declval<Range&>())), Void*>
  BasicView(Range&& values) : BasicView(std::ranges::data(values), {std::ranges::ssize(values)}) {}
  template <std::same_as<void> Mutable>
    requires std::is_const_v<Void>
  BasicView(const BasicView<Mutable>& view)
      : BasicView(view.data, view.dtype, view.shape, view.strides, view.device) {}

  [[nodiscard]] int rank() const { return shape.rank(); }
  [[nodiscard]] std::int64_t size() const { return element_count(shape); }
  [[nodiscard]] std::int64_t bytes() const { return size() * size_of(dtype); }
  [[nodiscard]] Spec spec() const { return {dtype, shape}; }
  template <class T>
  [[nodiscard]] Pointer<T> as() const {
    return static_cast<Pointer<T>>(data);
  }

  /// Whether the data is row-major with no gaps.
  [[nodiscard]] bool is_dense() const;
  /// The last two axes, swapped.
  [[nodiscard]] BasicView transposed() const;
  /// Elements `[first, first + count)` along one axis.
  [[nodiscard]] BasicView slice(int axis, std::int64_t first, std::int64_t count) const;
  /// One position along an axis, with that axis left out.
  [[nodiscard]] BasicView at(int axis, std::int64_t index) const;
  /// With a new axis of length one before `axis`, which may equal the rank.
  [[nodiscard]] BasicView with_axis(int axis) const;
  /// The same dense data under another shape.
  [[nodiscard]] BasicView reshaped(const Dims& new_shape) const;
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

extern template struct BasicView<void>;
extern template struct BasicView<const void>;

}  // namespace ferry
