// Keeps a network on the GPU, and chooses how to run it for each batch size.

#include <map>

#include "backends/cuda/gemm/product.cuh"
#include "backends/cuda/mlp/chain.cuh"
#include "backends/cuda/mlp/fused.cuh"

namespace ferry::cuda {
namespace {

template <class Stored, class T>
std::vector<Stored> padded_rows(const backend::DenseLayer& layer, std::int64_t stride) {
  std::vector<Stored> rows(layer.outputs() * stride);
  for (std::int64_t row = 0; row < layer.outputs(); ++row) {
    std::copy_n(layer.weights.as<T>() + row * layer.inputs(), layer.inputs(), &rows[row * stride]);
  }
  return rows;
}

template <class T>
class Plan : public backend::MlpPlan {
 public:
  Plan(const Queue& queue, const std::vector<backend::DenseLayer>& layers, std::string_view variant)
      : always_by_layers_(variant == "layers"), always_fused_(variant == "fused") {
    for (const backend::DenseLayer& layer : layers) {
      layers_.push_back(upload_layer(queue, layer));
      if (&layer != &layers.back()) {
        hidden_stride_ = std::max(hidden_stride_, round_up(layer.outputs(), 4));
      }
    }
    if constexpr (std::same_as<T, float>) {
      if (!static_cast<Stream&>(queue.implementation()).gpu().is_hopper || always_by_layers_) {
        return;
      }
      for (std::size_t first = 0; first < layers.size();) {
        const std::size_t count = FusedLayers::longest_run(layers, first);
        if (count > 0) {
          fused_.try_emplace(first, queue, std::span(layers).subspan(first, count),
                             std::span(layers_).subspan(first, count));
        }
        first += std::max<std::size_t>(count, 1);
      }
    }
  }

  void run(backend::Queue& queue, const backend::MlpCall& call) const override {
    auto& stream = static_cast<Stream&>(queue);
    const Matrices<const T> x{static_cast<const T*>(call.x), 0, layers_.front().inputs};
    const Matrices<T> y{static_cast<T*>(call.y), 0, layers_.back().outputs};
    const bool may_chain = !always_by_layers_ && !always_fused_ && layers_.size() <= kChainLayers;
    if (may_chain && try_in_one_launch(stream, {layers_, x, y, call.batch})) return;
    const FusedLayers* first = fused_from(0, stream.gpu(), call.batch);
    const bool stays_on_chip = first != nullptr && first->count() == layers_.size();
    const std::int64_t row_bytes = stays_on_chip ? 0 : hidden_bytes(1);
    // Parts of a large batch take turns, which bounds the memory for activations.
    constexpr std::int64_t kMostHiddenBytes = 256 << 20;
    const std::int64_t rows =
        std::min(call.batch, round_up(1 + kMostHiddenBytes / (row_bytes + 1), 256));
    const auto memory = stream.scratch(rows * row_bytes);
    const Matrices<T> hidden = hidden_in(memory.get(), rows);
    for (std::int64_t top = 0; top < call.batch; top += rows) {
      run_by_layers(stream, x.from(top, 0), y.from(top, 0), std::min(rows, call.batch - top),
                    hidden, call.batch);
    }
  }

 private:
  template <class Data>
  const void* keep(const Queue& queue, const Data& data) {
    return memory_.emplace_back(keep_on_device(queue, data)).get();
  }

  RowLayer<T> upload_layer(const Queue& queue, const backend::DenseLayer& layer) {
    RowLayer<T> kept{.stored = layer.weights.dtype,
                     .bias = static_cast<const T*>(keep(queue, layer.bias)),
                     .inputs = layer.inputs(),
                     .outputs = layer.outputs(),
                     .activation = layer.activation.kind,
                     .slope = slope_of<T>(layer.activation)};
    if (const auto sparse = sparse_weights(layer.weights)) {
      kept.row_starts = static_cast<const std::int64_t*>(keep(queue, sparse->row_starts));
      kept.entries = static_cast<const SparseWeights::Entry*>(keep(queue, sparse->entries));
      full_weights_.push_back(nullptr);
      return kept;
    }
    kept.stride = round_up(layer.inputs(), 4);
    kept.weights = kept.stride == layer.inputs()
                       ? keep(queue, layer.weights)
                       : keep(queue, padded_rows<T, T>(layer, kept.stride));
    full_weights_.push_back(static_cast<const T*>(kept.weights));
    if constexpr (std::integral<T>) {
      kept.stored = narrowest_type(layer.weights);
      if (kept.stored == DType::i8) {
        kept.weights = keep(queue, padded_rows<std::int8_t, T>(layer, kept.stride));
      }
      if (kept.stored == DType::i16) {
        kept.weights = keep(queue, padded_rows<std::int16_t, T>(layer, kept.stride));
      }
    }
    return kept;
  }

  /// Layers write to two buffers in turn.
  [[nodiscard]] std::int64_t hidden_bytes(std::int64_t rows) const {
    return 2 * rows * hidden_stride_ * sizeof(T);
  }

  Matrices<T> hidden_in(void* memory, std::int64_t rows) const {
    return {static_cast<T*>(memory), rows * hidden_stride_, hidden_stride_};
  }

  bool try_in_one_launch(Stream& stream, const Chain<T>& chain) const {
    if constexpr (std::same_as<T, float>) {
      if (stream.gpu().is_hopper && try_in_clusters(stream, chain)) return true;
    }
    if constexpr (std::floating_point<T>) {
      if (try_as_narrow(stream, chain)) return true;
    }
    if (chain.batch > 4) return false;
    const std::int64_t bytes = hidden_bytes(chain.batch);
    const auto memory = stream.scratch(bytes > Workspace::kScratchBytes ? bytes : 0);
    run_chain(stream, chain,
              hidden_in(memory ? memory.get() : stream.workspace().scratch, chain.batch));
    return true;
  }

  /// Null unless layers are fused from this one on, for such a batch.
  const FusedLayers* fused_from(std::size_t index, const Gpu& gpu, std::int64_t batch) const {
    const auto found = fused_.find(index);
    const bool is_used = found != fused_.end() && (always_fused_ || found->second.pays(gpu, batch));
    return is_used ? &found->second : nullptr;
  }

  /// For `rows` samples out of the whole `batch`.
  void run_by_layers(Stream& stream, Matrices<const T> x, Matrices<T> y, std::int64_t rows,
                     Matrices<T> hidden, std::int64_t batch) const {
    for (std::size_t index = 0, launches = 0; index < layers_.size(); ++index, ++launches) {
      const FusedLayers* fused = fused_from(index, stream.gpu(), batch);
      if (fused != nullptr) index += fused->count() - 1;
      const RowLayer<T>& layer = layers_[index];
      const Matrices<T> out = index + 1 == layers_.size() ? y : hidden.from(0, 0, launches % 2);
      bool is_activated = is_piecewise_linear(layer.activation);
      if (fused != nullptr) {
        if constexpr (std::same_as<T, float>) fused->run(stream, x, out, rows);
        is_activated = FusedLayers::applies(layer.activation);
      } else if (layer.row_starts != nullptr) {
        run_chain<T>(stream, {{&layer, 1}, x, out, rows});
      } else {
        multiply<T>(stream, {1,
                             rows,
                             layer.outputs,
                             layer.inputs,
                             x,
                             {full_weights_[index], 0, 1, layer.stride},
                             out,
                             1,
                             1,
                             {layer.bias},
                             layer.activation,
                             layer.slope});
      }
      if constexpr (std::floating_point<T>) {
        if (!is_activated) run_activation(stream, out, rows, layer.outputs, layer.activation);
      }
      x = out.template as<const T>();
    }
  }

  bool always_by_layers_;
  bool always_fused_;
  /// By the index of their first layer.
  std::map<std::size_t, FusedLayers> fused_;
  std::vector<RowLayer<T>> layers_;
  /// Each dense layer's rows as `T`, which the GEMM kernels take.
  std::vector<const T*> full_weights_;
  std::vector<SharedMemory> memory_;
  std::int64_t hidden_stride_ = 0;
};

}  // namespace

std::unique_ptr<backend::MlpPlan> plan_mlp(const Queue& queue,
                                           const std::vector<backend::DenseLayer>& layers,
                                           std::string_view variant) {
  const DType dtype = layers.front().weights.dtype;
  if (dtype == DType::i32) return std::make_unique<Plan<std::uint32_t>>(queue, layers, variant);
  if (dtype == DType::f32) return std::make_unique<Plan<float>>(queue, layers, variant);
  return std::make_unique<Plan<double>>(queue, layers, variant);
}

}  // namespace ferry::cuda
