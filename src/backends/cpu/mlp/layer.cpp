#include "backends/cpu/mlp/layer.hpp"

#include "backends/cpu/gemm/choice.hpp"
#include "backends/cpu/gemm/dots.hpp"
#include "backends/cpu/mlp/activate.hpp"
#include "runtime/parallel.hpp"
#include "workloads/mlp/activation.hpp"
#include "workloads/mlp/packing.hpp"

namespace ferry::cpu {
namespace {

template <class T, class Stored>
class PanelLayer : public PackedLayer<T> {
 public:
  explicit PanelLayer(const backend::DenseLayer& layer)
      : PackedLayer<T>(layer, layer.weights.size(),
                       block_kernel<T, Stored>().row_work(layer.inputs(), layer.outputs())),
        kernel_(block_kernel<T, Stored>()),
        depth_(layer.inputs()),
        panels_(kernel_.packed_size(depth_, layer.outputs()) * std::int64_t{sizeof(Stored)}) {
    const Matrices<const T> by_input{layer.weights.as<T>(), 0, 1, depth_};
    const std::int64_t grain = kernel_.panel_width * grain_for(1 << 10, depth_);
    parallel_pieces(layer.outputs(), grain, [&](std::int64_t first, std::int64_t last) {
      pack(kernel_, by_input.from(0, first), depth_, last - first,
           static_cast<Stored*>(panels_.data()) + first * depth_);
    });
  }

  void run(const typename PackedLayer<T>::Part& part) const override {
    const auto panels = kernel_.panels(static_cast<const Stored*>(panels_.data()), depth_);
    // Few samples reuse no weight, so they finish one panel at a time, in the order of memory.
    const std::int64_t step_cols = part.rows <= 6 ? kernel_.panel_width : kernel_.block_cols();
    const std::int64_t step_depth = even_depth(depth_);
    for (std::int64_t left = part.first_col; left < part.last_col; left += step_cols) {
      const std::int64_t cols = std::min(step_cols, part.last_col - left);
      const Matrices<T> y = part.y.from(0, left);
      const Matrices<const T> bias{this->bias.template as<T>() + left};
      for (std::int64_t done = 0; done < depth_; done += step_depth) {
        const std::int64_t depth = std::min(step_depth, depth_ - done);
        kernel_.multiply({part.rows, cols, depth, part.x.from(0, done),
                          panels.from(done, 0, left / kernel_.panel_width), y, 1, 1,
                          done == 0 ? bias : y.template as<const T>(),
                          done + depth == depth_ && this->activation.kind == Activation::relu});
      }
      if constexpr (std::floating_point<T>) activate_block(this->activation, y, part.rows, cols);
    }
  }

 private:
  BlockKernel<T, Stored> kernel_;
  std::int64_t depth_;
  Buffer panels_;
};

/// For so few outputs that they would leave most lanes of a tile idle.
template <class T>
class DotLayer : public PackedLayer<T> {
 public:
  explicit DotLayer(const backend::DenseLayer& layer)
      : PackedLayer<T>(layer, layer.weights.size(), static_cast<std::int64_t>(row_work_of(layer))),
        weights_(convert(layer.weights, layer.weights.dtype)) {}

  static bool suits(const backend::DenseLayer& layer) {
    const BlockKernel<T>& kernel = block_kernel<T>();
    return layer.outputs() <= kernel.lanes / 2 &&
           row_work_of(layer) < kernel.row_work(layer.inputs(), layer.outputs());
  }

  void run(const typename PackedLayer<T>::Part& part) const override {
    const std::int64_t depth = weights_.shape[1];
    multiply_by_dots(Product<T>{this->outputs,
                                part.rows,
                                depth,
                                {weights_.as<T>(), 0, depth},
                                part.x.transposed(),
                                part.y.transposed(),
                                1,
                                0});
    const bool relu = this->activation.kind == Activation::relu;
    for (std::int64_t col = 0; col < this->outputs; ++col) {
      const T bias = this->bias.template as<T>()[col];
      for (std::int64_t row = 0; row < part.rows; ++row) {
        const T sum = part.y(row, col) + bias;
        part.y(row, col) = relu && sum < 0 ? 0 : sum;
      }
    }
    activate_block(this->activation, part.y, part.rows, this->outputs);
  }

 private:
  static double row_work_of(const backend::DenseLayer& layer) {
    // Adding the bias is a pass of its own, and so is counted.
    const double steps = steps_of_dots<T>(layer.outputs(), kDotColumns, layer.inputs());
    return 16 * (steps / kDotColumns + 4 * layer.outputs() + 6) / kStepsOfNarrowTerm;
  }

  Array weights_;
};

class SparseLayer : public PackedLayer<std::uint32_t> {
 public:
  SparseLayer(const backend::DenseLayer& layer, SparseWeights weights)
      : PackedLayer(layer, 4 * (std::ssize(weights.entries) + layer.outputs()),
                    16 * (std::ssize(weights.entries) + layer.outputs())),
        weights_(std::move(weights)) {}

  void run(const Part& part) const override {
    for (std::int64_t row = 0; row < part.rows; ++row) {
      const std::uint32_t* x = &part.x(row, 0);
      for (std::int64_t col = part.first_col; col < part.last_col; ++col) {
        std::uint32_t sum = bias.as<std::uint32_t>()[col];
        for (std::int64_t i = weights_.row_starts[col]; i < weights_.row_starts[col + 1]; ++i) {
          sum += weights_.entries[i].value * x[weights_.entries[i].column];
        }
        part.y(row, col) = activate(sum, activation.kind, 0U);
      }
    }
  }

 private:
  SparseWeights weights_;
};

}  // namespace

template <class T>
std::unique_ptr<PackedLayer<T>> PackedLayer<T>::of(const backend::DenseLayer& layer) {
  if constexpr (std::integral<T>) {
    if (auto sparse = sparse_weights(layer.weights)) {
      return std::make_unique<SparseLayer>(layer, std::move(*sparse));
    }
  } else if (DotLayer<T>::suits(layer)) {
    return std::make_unique<DotLayer<T>>(layer);
  }
  return with_stored_type<T>(narrowest_type(layer.weights),
                             [&]<class Stored>() -> std::unique_ptr<PackedLayer> {
                               return std::make_unique<PanelLayer<T, Stored>>(layer);
                             });
}

template class PackedLayer<float>;
template class PackedLayer<double>;
template class PackedLayer<std::uint32_t>;

}  // namespace ferry::cpu
