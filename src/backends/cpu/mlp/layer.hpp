#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace ferry::cpu {

/// A layer's weights, packed for the CPU, with its bias and activation.
template <class T>
class PackedLayer {
 public:
  /// Some outputs of some samples. `x` and `y` start at the first sample and at column zero.
  struct Part {
    backend::Matrices<const T> x;
    backend::Matrices<T> y;
    std::int64_t rows;
    /// A multiple of `kColumnStep`.
    std::int64_t first_col;
    std::int64_t last_col;
  };

  /// A whole number of panels on every instruction set.
  static constexpr std::int64_t kColumnStep = 64;

  static std::unique_ptr<PackedLayer> of(const backend::DenseLayer& layer);

  PackedLayer(const backend::DenseLayer& layer, std::int64_t weights_read, std::int64_t row_work)
      : bias(layer.bias),
        activation(layer.activation),
        outputs(layer.outputs()),
        weights_read(weights_read),
        row_work(row_work) {}
  virtual ~PackedLayer() = default;

  /// All but softmax, which needs whole rows.
  virtual void run(const Part& part) const = 0;

  const Array bias;
  const Activation activation;
  const std::int64_t outputs;
  const std::int64_t weights_read;
  /// The time that a sample takes, in the unit of `kTaskWork`.
  const std::int64_t row_work;
};

}  // namespace ferry::cpu
