#include "distributed/layer_rows.hpp"
#include "distributed/ranks/collectives.hpp"
#include "ferry/distributed.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/fail.hpp"
#include "runtime/host_memory.hpp"
#include "runtime/trip.hpp"

namespace ferry::distributed {
namespace {

bool fits_everywhere(const Ranks& ranks, const Device& device, const Model& model) {
  std::int64_t memory = device.implementation().memory_bytes();
  if (memory == 0) memory = host_memory_bytes();
  memory /= sharers_of(ranks, device.name()).count;
  std::int64_t too_small = weights_fit(model, memory) ? 0 : 1;
  sum(ranks, {&too_small, 1});
  return too_small == 0;
}

}  // namespace

class MLP::State {
 public:
  State(const Ranks& ranks, const Queue& queue, const Model& model, const std::string& variant)
      : ranks(ranks), model_(model), dtype_(model.check()) {
    ranks.agree("the network or its variant",
                std::hash<std::string>{}(to_string(model) + variant) + static_cast<int>(dtype_));
    if (variant != "rows" && (variant != "auto" || fits_everywhere(ranks, queue.device(), model))) {
      whole_.emplace(queue, model, variant == "batch" ? "auto" : variant);
      return;
    }
    for (const Layer& layer : model.layers) {
      layers_.emplace_back(queue, layer, dtype_, even_share(layer.outputs(), ranks));
    }
  }

  void run(const Queue& queue, const ConstView& x, const View& y) const {
    const std::int64_t width = model_.layers.front().inputs();
    if (x.rank() != 2 || x.shape[1] != width || x.dtype != dtype_) {
      fail("mlp: expected x of {} and shape (batch, {}), got {} and {}", name_of(dtype_), width,
           name_of(x.dtype), to_string(x.shape));
    }
    require_output("mlp", y, {dtype_, {x.shape[0], model_.layers.back().outputs()}});
    if (whole_) return whole_->run(queue, x, y);

    std::vector<std::int64_t> batches;
    timed(queue, Phase::exchange, [&] { batches = all_gather(ranks, x.shape[0]); });
    const std::int64_t rounds =
        divide_up(std::reduce(batches.begin(), batches.end()), samples_at_once(model_));
    for (std::int64_t round = 0; round < rounds; ++round) {
      const auto in_round = [&](std::int64_t batch) {
        return common({0, batch}, {round * divide_up(batch, rounds), divide_up(batch, rounds)});
      };
      std::vector<std::int64_t> counts = batches;
      for (std::int64_t& count : counts) count = in_round(count).count;
      const Range own = in_round(x.shape[0]);
      repack(queue, pass(queue, own.of(x), Partition::of_sizes(counts)), own.of(y));
    }
  }

  Ranks ranks;

 private:
  /// Takes the samples of all ranks through the layers, and gives the outputs of this one's.
  [[nodiscard]] Array pass(const Queue& queue, const ConstView& x, const Partition& samples) const {
    const Range all{0, samples.first(ranks.size())};
    const Array own({dtype_, x.shape});
    repack(queue, x, own);
    Array values({dtype_, {all.count, x.shape[1]}});
    Exchange exchange;
    for (int peer = 0; peer < ranks.size(); ++peer) exchange.send(peer, own);
    exchange.receive(samples, values);
    exchange.run(ranks, &queue);

    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = model_.layers[i];
      const Array outputs({dtype_, {all.count, even_share(layer.outputs(), ranks).count}});
      layers_[i].run(queue, values, outputs);
      const bool is_last = i + 1 == layers_.size();
      values = gather(queue, outputs, layer.outputs(),
                      [&](int rank) { return is_last ? range_of(samples, rank) : all; });
      finish_layer(layer, values);
    }
    return values;
  }

  /// Puts the columns of all ranks side by side, for the rows that each wants.
  [[nodiscard]] Array gather(const Queue& queue, const Array& own, std::int64_t width,
                             const std::function<Range(int rank)>& wanted_by) const {
    const Partition columns = Partition::even(width, ranks.size());
    const Array whole({dtype_, {wanted_by(ranks.rank()).count, width}});
    std::vector<Array> pieces;
    Exchange exchange;
    for (int peer = 0; peer < ranks.size(); ++peer) {
      exchange.send(peer, wanted_by(peer).of(own));
      exchange.receive(peer,
                       pieces.emplace_back(Spec{dtype_, {whole.shape[0], columns.rows(peer)}}));
    }
    exchange.run(ranks, &queue);
    for (int peer = 0; peer < ranks.size(); ++peer) {
      repack(queue, pieces[peer], range_of(columns, peer).of(whole, 1));
    }
    return whole;
  }

  Model model_;
  DType dtype_;
  /// One of these two is in use.
  std::optional<ferry::MLP> whole_;
  std::vector<LayerRows> layers_;
};

MLP::MLP(const Ranks& ranks, const Queue& queue, const Model& model, const std::string& variant)
    : state_(ranks.together(
          [&] { return std::make_shared<const State>(ranks, queue, model, variant); })) {}

void MLP::run(const Queue& queue, const ConstView& x, const View& y) const {
  state_->ranks.together([&] { state_->run(queue, x, y); });
}

}  // namespace ferry::distributed
