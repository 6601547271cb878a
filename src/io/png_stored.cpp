#include "io/png_stored.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <oneapi/tbb/task_group.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <limits>
#include <utility>

#include "runtime/vector_state.hpp"

namespace ferry::formats {
namespace {

using Bytes = std::span<std::uint8_t>;

constexpr std::array<std::uint8_t, 4> kPixelChunk{'I', 'D', 'A', 'T'};
constexpr std::array<std::uint8_t, 2> kZlibHeader{0x78, 0x01};
constexpr std::size_t kCrcBytes = 4;

}  // namespace

/// The file as it is.
class StoredPng::Chunks {
 public:
  Chunks(InputFile file, std::string head) : file_(std::move(file)), head_(std::move(head)) {}

  [[noreturn]] void refuse(std::string_view reason) const { fail("byte {}: {}", offset_, reason); }

  void take(Bytes to) {
    const std::size_t end = offset_ + to.size();
    const std::size_t kept =
        head_.copy(reinterpret_cast<char*>(to.data()), to.size(), std::min(offset_, head_.size()));
    offset_ += kept + file_.read(to.data() + kept, static_cast<std::int64_t>(to.size() - kept));
    if (offset_ < end) refuse("the PNG is cut short");
  }

  /// Takes a chunk's header, and returns whether pixel data follows.
  bool begin() {
    take(header_);
    const auto type = std::span(header_).last<4>();
    left_ = png_get_uint_32(header_.data());
    crc_ = after_isal(crc32_gzip_refl(0, type.data(), type.size()));
    return std::ranges::equal(type, kPixelChunk);
  }

  [[nodiscard]] std::span<const std::uint8_t> header() const { return header_; }
  /// Of this chunk's data.
  [[nodiscard]] std::size_t left() const { return left_; }

  /// Returns the part of `room` that this chunk's data filled.
  Bytes take_data(Bytes room) {
    const Bytes data = room.first(std::min(left_, room.size()));
    take(data);
    left_ -= data.size();
    crc_ = after_isal(crc32_gzip_refl(crc_, data.data(), data.size()));
    return data;
  }

  void check_crc() {
    std::array<std::uint8_t, kCrcBytes> stated{};
    take(stated);
    if (png_get_uint_32(stated.data()) != crc_) refuse("IDAT: CRC error");
  }

 private:
  InputFile file_;
  std::string head_;
  std::size_t offset_ = 0;
  std::array<std::uint8_t, 8> header_{};
  std::size_t left_ = 0;
  std::uint32_t crc_ = 0;
};

/// Turns the file's pixel chunks into stored ones, one ahead of the one that is being read.
class StoredPng::Pixels {
 public:
  /// The first of them has begun.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): small images would notice clearing it
  explicit Pixels(Chunks& chunks) : chunks_(chunks) {
    isal_inflate_init(&inflater_);
    inflater_.crc_flag = ISAL_ZLIB;
    make_chunk();
  }
  Pixels(const Pixels&) = delete;
  Pixels& operator=(const Pixels&) = delete;
  ~Pixels() { wait(); }

  /// Valid until the next call. Empty after the last, when the file is at the end of a chunk.
  Bytes next_chunk() {
    wait();
    if (failure_) std::rethrow_exception(failure_);
    const Bytes chunk = std::exchange(made_, {});
    if (!has_ended()) ahead_.run([this] { make_chunk(); });
    return chunk;
  }

  /// Until the next chunk is asked for, no other thread reads the file.
  void wait() { ahead_.wait(); }

 private:
  static constexpr std::size_t kBlockHeaderBytes = 5;
  static constexpr std::size_t kLongestBlock = 0xffff;
  /// Enough to be worth another thread's waking.
  static constexpr int kBlocksPerChunk = 4;

  [[nodiscard]] bool has_ended() const { return inflater_.block_state == ISAL_BLOCK_FINISH; }

  void make_chunk() noexcept try {
    std::uint8_t* const start = stored_.at(made_count_ % 2).data();
    std::uint8_t* const type = start + 4;
    std::uint8_t* const data = std::ranges::copy(kPixelChunk, type).out;
    std::uint8_t* end = made_count_++ == 0 ? std::ranges::copy(kZlibHeader, data).out : data;
    for (int i = 0; i < kBlocksPerChunk && !has_ended(); ++i) end = make_block(end);
    if (has_ended()) {
      png_save_uint_32(end, inflater_.crc);
      end += sizeof inflater_.crc;
      // libpng too passes over what follows the compressed data.
      while (chunks_.left() > 0) chunks_.take_data(deflated_);
      chunks_.check_crc();
    }
    png_save_uint_32(start, end - data);
    png_save_uint_32(end, after_isal(crc32_gzip_refl(0, type, end - type)));
    made_ = {start, end + kCrcBytes};
  } catch (...) {
    failure_ = std::current_exception();
  }

  /// Returns its end.
  std::uint8_t* make_block(std::uint8_t* block) {
    const std::size_t bytes = inflate({block + kBlockHeaderBytes, kLongestBlock});
    block[0] = has_ended() ? 1 : 0;
    // The length and its complement, low byte first.
    block[1] = bytes;
    block[2] = bytes >> 8;
    block[3] = ~block[1];
    block[4] = ~block[2];
    return block + kBlockHeaderBytes + bytes;
  }

  /// Fills `to`, unless the pixel data ends first. Returns the bytes that it filled.
  std::size_t inflate(Bytes to) {
    inflater_.next_out = to.data();
    inflater_.avail_out = to.size();
    for (;;) {
      const int status = after_isal(isal_inflate(&inflater_));
      if (status == ISAL_INCORRECT_CHECKSUM) chunks_.refuse("IDAT: incorrect data check");
      if (status != ISAL_DECOMP_OK) chunks_.refuse("IDAT: the compressed data is damaged");
      if (inflater_.avail_out == 0 || has_ended()) return to.size() - inflater_.avail_out;
      if (inflater_.avail_in == 0) refill();
    }
  }

  void refill() {
    while (chunks_.left() == 0) {
      chunks_.check_crc();
      if (!chunks_.begin()) chunks_.refuse("IDAT: the compressed data is cut short");
    }
    const Bytes data = chunks_.take_data(deflated_);
    inflater_.next_in = data.data();
    inflater_.avail_in = data.size();
  }

  Chunks& chunks_;
  inflate_state inflater_;
  std::array<std::uint8_t, 1 << 16> deflated_;
  /// With room for what zlib and PNG put around the blocks.
  std::array<std::array<std::uint8_t, (kBlockHeaderBytes + kLongestBlock) * kBlocksPerChunk + 18>,
             2>
      stored_;
  std::size_t made_count_ = 0;
  Bytes made_;
  std::exception_ptr failure_;
  /// Isolated, or cancelling the caller's tasks could drop a chunk.
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  tbb::task_group ahead_{context_};
};

StoredPng::StoredPng(InputFile file, std::string head)
    : chunks_(std::make_unique<Chunks>(std::move(file), std::move(head))) {}

StoredPng::~StoredPng() = default;

void StoredPng::read(Bytes to) {
  while (!to.empty()) {
    const std::size_t count = std::min(to.size(), ready_.empty() ? unchanged_ : ready_.size());
    if (!ready_.empty()) {
      std::memcpy(to.data(), ready_.data(), count);
      ready_ = ready_.subspan(count);
    } else if (unchanged_ > 0) {
      chunks_->take(to.first(count));
      unchanged_ -= count;
    } else if (pixels_) {
      ready_ = pixels_->next_chunk();
      if (ready_.empty()) unchanged_ = std::numeric_limits<std::size_t>::max();
    } else if (chunks_->begin()) {
      pixels_ = std::make_unique<Pixels>(*chunks_);
    } else {
      ready_ = chunks_->header();
      unchanged_ = chunks_->left() + kCrcBytes;
    }
    to = to.subspan(count);
  }
}

void StoredPng::refuse(std::string_view reason) {
  if (pixels_) pixels_->wait();
  chunks_->refuse(reason);
}

}  // namespace ferry::formats
