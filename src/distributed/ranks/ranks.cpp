// How ranks learn of one another's failures.

#include <bit>
#include <limits>

#include "distributed/ranks/collectives.hpp"
#include "runtime/fail.hpp"

namespace ferry::distributed {
namespace {

/// An exception as it travels. It has a fixed size, since its cause may be a lack of memory.
struct Failure {
  enum Kind : std::uint8_t { other, input, type, file, device, device_memory, host_memory };

  int kind = other;
  int error_number = 0;
  std::array<char, 16 << 10> message{};

  void describe(const std::exception_ptr& thrown) try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(message.data(), message.size() - 1);
    if (dynamic_cast<const InputError*>(&error) != nullptr) kind = input;
    if (dynamic_cast<const TypeError*>(&error) != nullptr) kind = type;
    if (dynamic_cast<const DeviceError*>(&error) != nullptr) kind = device;
    if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) kind = device_memory;
    if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) kind = host_memory;
    if (const auto* refused = dynamic_cast<const FileError*>(&error)) {
      kind = file;
      error_number = refused->error_number();
    }
  } catch (...) {
    std::string_view("an exception of unknown type").copy(message.data(), message.size());
  }

  [[noreturn]] void raise(const std::string& suffix) const {
    const std::string text = message.data() + suffix;
    switch (kind) {
      case input: throw InputError(text);
      case type: throw TypeError(text);
      case file: throw FileError(text, error_number);
      case device: throw DeviceError(text);
      case device_memory: throw OutOfMemory(text);
      case host_memory: throw std::bad_alloc();
      default: throw Error(text);
    }
  }
};

}  // namespace

struct Ranks::State {
  std::unique_ptr<Transport> transport;
  int depth = 0;
  /// What all ranks know of. They talk no more until each has left its outermost `together`.
  std::exception_ptr shared_failure;

  /// One reduction tells whether a rank has failed, the lowest that has, and whether the others
  /// gave the same signature.
  void vote(std::string_view what, std::uint64_t value, const std::exception_ptr& own) {
    if (shared_failure) std::rethrow_exception(shared_failure);
    const auto signature = static_cast<std::int64_t>(std::hash<std::string_view>{}(what) ^ value);
    std::array<std::int64_t, 4> votes{own ? transport->size - transport->rank : 0, own ? 0 : 1,
                                      signature, ~signature};
    transport->maximum(votes);
    const auto [failed, some_are_well, highest, lowest_inverted] = votes;
    try {
      if (failed > 0) spread(static_cast<int>(transport->size - failed), own, some_are_well != 0);
      if (highest != ~lowest_inverted) fail("the ranks disagree on {}", what);
    } catch (...) {
      shared_failure = std::current_exception();
      throw;
    }
  }

  [[noreturn]] void spread(int origin, const std::exception_ptr& own, bool names_rank) const {
    Failure failure;
    std::array<std::int64_t, sizeof failure / sizeof(std::int64_t)> words{};
    words.fill(std::numeric_limits<std::int64_t>::min());
    if (transport->rank == origin) {
      failure.describe(own);
      words = std::bit_cast<decltype(words)>(failure);
    }
    transport->maximum(words);
    if (transport->rank == origin) std::rethrow_exception(own);
    std::bit_cast<Failure>(words).raise(names_rank ? fmt::format(" (on rank {})", origin) : "");
  }
};

Ranks::Ranks(std::unique_ptr<Transport> transport) : state_(std::make_shared<State>()) {
  state_->transport = std::move(transport);
}

int Ranks::rank() const { return transport().rank; }

int Ranks::size() const { return transport().size; }

Transport& Ranks::transport() const { return *state_->transport; }

void Ranks::agree(std::string_view what, std::uint64_t value) const {
  if (state_->depth == 0) return run([&] { agree(what, value); });
  state_->vote(what, value, nullptr);
}

void Ranks::run(const std::function<void()>& work) const {
  State& state = *state_;
  if (state.depth == 0) state.shared_failure = nullptr;
  std::exception_ptr failure;
  ++state.depth;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  --state.depth;
  // On its way here, a shared failure may have been given a fuller message.
  if (failure && state.shared_failure) std::rethrow_exception(failure);
  if (failure || state.depth == 0) state.vote(kNextCall, ~std::uint64_t{0}, failure);
}

}  // namespace ferry::distributed
