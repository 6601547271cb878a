// The reader that cuts a Matrix Market file among ranks must give what one process does: the same
// matrix, or the same message. Threads stand in for the ranks.

#include <fmt/core.h>

#include <barrier>
#include <cstring>
#include <thread>

#include "ferry/distributed_files.hpp"
#include "targets.hpp"

namespace ferry::fuzz {
namespace {

constexpr int kRanks = 3;

struct Meeting {
  std::barrier<> barrier{kRanks};
  std::array<const void*, kRanks> offers{};
};

/// Every rank must call `start` at once, as the reader does.
class ThreadTransport final : public distributed::Transport {
 public:
  ThreadTransport(Meeting& meeting, int own_rank) : meeting_(meeting) {
    rank = own_rank;
    size = kRanks;
  }

  void maximum(std::span<std::int64_t> values) noexcept override {
    reduce(values, std::ranges::max);
  }
  void sum(std::span<std::int64_t> values) noexcept override { reduce(values, std::plus()); }

  void all_gather(const void* own, void* all, int bytes_each) noexcept override {
    meet(own, [&](std::ptrdiff_t peer, const void* theirs) {
      std::memcpy(static_cast<char*>(all) + peer * bytes_each, theirs, bytes_each);
    });
  }

  void all_to_all(const std::int64_t* to_each, std::int64_t* from_each) noexcept override {
    meet(to_each, [&](int peer, const std::int64_t* theirs) { from_each[peer] = theirs[rank]; });
  }

  void start(std::int64_t /*batch*/, std::span<const Message> sends,
             std::span<const Message> receives) noexcept override {
    meet(&sends, [&](int peer, const std::span<const Message>* theirs) {
      const auto sent = std::ranges::find(*theirs, rank, &Message::peer);
      const auto awaited = std::ranges::find(receives, peer, &Message::peer);
      if (sent == theirs->end() && awaited == receives.end()) return;
      if (sent == theirs->end() || awaited == receives.end() || sent->bytes != awaited->bytes) {
        std::abort();
      }
      std::memcpy(awaited->data, sent->data, sent->bytes);
    });
  }

  void finish(std::int64_t /*batch*/) noexcept override {}

 private:
  template <class Offer>
  void meet(const Offer* own, const auto& take) {
    meeting_.offers[rank] = own;
    meeting_.barrier.arrive_and_wait();
    for (int peer = 0; peer < size; ++peer) {
      take(peer, static_cast<const Offer*>(meeting_.offers[peer]));
    }
    meeting_.barrier.arrive_and_wait();
  }

  void reduce(std::span<std::int64_t> values, const auto& operation) {
    const std::vector<std::int64_t> own(values.begin(), values.end());
    meet(own.data(), [&](int peer, const std::int64_t* theirs) {
      if (peer == rank) return;
      std::transform(values.begin(), values.end(), theirs, values.begin(), operation);
    });
  }

  Meeting& meeting_;
};

/// What reading came to. Those of the ranks, joined, are that of the whole.
struct Outcome {
  std::string rows;
  std::string refusal;
  bool lacks_memory = false;
};

Outcome outcome_of(const std::function<Csr()>& read) try {
  const Csr matrix = read().canonical().with_dtype(DType::c128);
  const auto starts = matrix.row_starts();
  std::string rows;
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t i = starts[row]; i < starts[row + 1]; ++i) {
      const auto* parts = matrix.values().as<double>() + 2 * i;
      rows += fmt::format("{} {} {} ", matrix.columns()[i], parts[0], parts[1]);
    }
    rows += '\n';
  }
  // The sign of a sum of NaNs is the compiler's choice.
  for (std::size_t at = 0; (at = rows.find("-nan", at)) != rows.npos;) rows.erase(at, 1);
  return {rows, {}};
} catch (const InputError& error) {
  const std::string message = error.what();
  return {{}, message.substr(0, message.find(" (on rank"))};
} catch (const std::bad_alloc&) {
  return {{}, {}, true};
}

}  // namespace

bool ranks(std::string_view bytes) {
  const std::string path = as_file(bytes);
  const bool transpose = bytes.size() % 2 == 1;
  const Outcome whole = outcome_of([&] {
    const Csr matrix = read_sparse(path);
    // Millions of empty rows would take the time.
    if (std::max(matrix.rows(), matrix.cols()) > 1 << 20) throw std::bad_alloc();
    return transpose ? matrix.transposed() : matrix;
  });
  if (whole.lacks_memory) return false;

  Meeting meeting;
  std::array<Outcome, kRanks> parts;
  std::array<std::thread, kRanks> threads;
  for (int rank = 0; rank < kRanks; ++rank) {
    threads[rank] = std::thread([&, rank] {
      const distributed::Ranks all(std::make_unique<ThreadTransport>(meeting, rank));
      parts[rank] = outcome_of([&] { return read_sparse(all, path, transpose); });
    });
  }
  for (std::thread& thread : threads) thread.join();

  std::string rows;
  for (const Outcome& part : parts) {
    if (part.refusal != whole.refusal || part.lacks_memory) {
      throw std::logic_error(fmt::format("'{}' became '{}'", whole.refusal, part.refusal));
    }
    rows += part.rows;
  }
  if (rows != whole.rows) throw std::logic_error("the ranks read another matrix");
  return whole.refusal.empty();
}

}  // namespace ferry::fuzz
