#pragma once

#include <mpi.h>

#include <algorithm>
#include <map>
#include <vector>

#include "ferry/distributed_files.hpp"
#include "ferry/error.hpp"

// All that ferry knows of MPI. It is compiled into the caller's program, so any MPI will do.
namespace ferry::distributed {

class MpiTransport final : public Transport {
 public:
  /// Works on a duplicate, so that its messages never meet the caller's.
  explicit MpiTransport(MPI_Comm communicator) {
    require_usable(communicator);
    if (MPI_Comm_dup(communicator, &communicator_) != MPI_SUCCESS) {
      throw DeviceError("MPI cannot duplicate the communicator");
    }
    // After a fault in MPI itself, the ranks have no way left to tell one another.
    MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(communicator_, &rank);
    MPI_Comm_size(communicator_, &size);
    MPI_Comm local = MPI_COMM_NULL;
    MPI_Comm_split_type(communicator_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    MPI_Allreduce(&rank, &machine, 1, MPI_INT, MPI_MIN, local);
    MPI_Comm_free(&local);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;
  ~MpiTransport() override {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (has_ended == 0) MPI_Comm_free(&communicator_);
  }

  void maximum(std::span<std::int64_t> values) noexcept override { reduce(values, MPI_MAX); }
  void sum(std::span<std::int64_t> values) noexcept override { reduce(values, MPI_SUM); }

  void all_gather(const void* own, void* all, int bytes_each) noexcept override {
    MPI_Allgather(own, bytes_each, MPI_BYTE, all, bytes_each, MPI_BYTE, communicator_);
  }

  void all_to_all(const std::int64_t* to_each, std::int64_t* from_each) noexcept override {
    MPI_Alltoall(to_each, 1, MPI_INT64_T, from_each, 1, MPI_INT64_T, communicator_);
  }

  void start(std::int64_t batch, std::span<const Message> sends,
             std::span<const Message> receives) noexcept override {
    Requests& requests = batches_[batch];
    post(receives, MPI_Irecv, requests);
    post(sends, MPI_Isend, requests);
    // Many MPIs begin a large transfer only inside a call.
    int are_done = 0;
    MPI_Testall(count_of(requests), requests.data(), &are_done, MPI_STATUSES_IGNORE);
  }

  void finish(std::int64_t batch) noexcept override {
    MPI_Waitall(count_of(batches_[batch]), batches_[batch].data(), MPI_STATUSES_IGNORE);
    batches_.erase(batch);
  }

 private:
  using Requests = std::vector<MPI_Request>;

  static void require_usable(MPI_Comm communicator) {
    int has_started = 0;
    int has_ended = 0;
    MPI_Initialized(&has_started);
    MPI_Finalized(&has_ended);
    if (has_started == 0 || has_ended != 0) throw InputError("MPI is not running; call MPI_Init");
    int joins_two_groups = 0;
    if (communicator != MPI_COMM_NULL) MPI_Comm_test_inter(communicator, &joins_two_groups);
    if (communicator == MPI_COMM_NULL || joins_two_groups != 0) {
      throw InputError("expected an intracommunicator that this process belongs to");
    }
  }

  static int count_of(const auto& list) { return static_cast<int>(list.size()); }

  void reduce(std::span<std::int64_t> values, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), count_of(values), MPI_INT64_T, operation,
                  communicator_);
  }

  void post(std::span<const Message> messages, const auto& call, Requests& requests) {
    // MPI counts in 32 bits.
    constexpr std::int64_t kLongest = 1 << 30;
    for (const auto& [peer, data, bytes] : messages) {
      for (std::int64_t at = 0; at < bytes; at += kLongest) {
        call(static_cast<char*>(data) + at, static_cast<int>(std::min(kLongest, bytes - at)),
             MPI_BYTE, peer, 0, communicator_, &requests.emplace_back());
      }
    }
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  std::map<std::int64_t, Requests> batches_;
};

/// The ranks of the caller's communicator. ferry has threads of its own, but calls MPI only on the
/// thread that called it: MPI_THREAD_FUNNELED is enough for the main one.
inline Ranks ranks_of(MPI_Comm communicator) {
  return Ranks(std::make_unique<MpiTransport>(communicator));
}

}  // namespace ferry::distributed
