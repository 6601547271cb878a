#include "io/text_source.hpp"

#include <isa-l/igzip_lib.h>

#include <utility>

#include "io/recognise.hpp"
#include "runtime/fail.hpp"
#include "runtime/vector_state.hpp"

namespace ferry {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::int64_t kBlock = 1 << 18;
constexpr std::int64_t kLongestLine = 16 << 20;

/// False if the source has ended.
bool append_block(const TextSource::Read& read, std::string& text) {
  const std::size_t kept = text.size();
  text.resize(kept + kBlock);
  text.resize(kept + read(text.data() + kept, kBlock));
  return text.size() == kept + kBlock;
}

}  // namespace

TextSource::TextSource(Read read, Start start) : read_(std::move(read)) {
  read_more();
  if (start == of_later_line) return;
  if (rest_.starts_with(formats::kGzipMagic)) {
    compressed_.swap(rest_);
    inflater_ = std::make_unique<inflate_state>();
    inflater_->block_state = ISAL_BLOCK_FINISH;
    is_drained_ = false;
    inflate_more();
  }
  if (rest_.starts_with(kByteOrderMark)) rest_.erase(0, kByteOrderMark.size());
}

TextSource::TextSource(std::string_view bytes)
    : TextSource([bytes](void* to, std::int64_t wanted) mutable {
        const std::size_t count = bytes.copy(static_cast<char*>(to), wanted);
        bytes.remove_prefix(count);
        return static_cast<std::int64_t>(count);
      }) {
  takes_long_lines_ = true;
}

TextSource::~TextSource() = default;

void TextSource::read_more() {
  if (inflater_) return inflate_more();
  is_drained_ = !append_block(read_, rest_);
}

bool TextSource::refill() {
  if (used_ < compressed_.size()) return true;
  compressed_.clear();
  used_ = 0;
  append_block(read_, compressed_);
  return !compressed_.empty();
}

void TextSource::inflate_more() {
  inflate_state& state = *inflater_;
  const std::size_t kept = rest_.size();
  rest_.resize(kept + kBlock);
  std::size_t filled = kept;
  while (filled < rest_.size()) {
    if (state.block_state == ISAL_BLOCK_FINISH) {
      // A gzip file may be several members, and may be padded with zeros.
      while (refill() && compressed_[used_] == '\0') ++used_;
      is_drained_ = compressed_.empty();
      if (is_drained_) break;
      isal_inflate_init(&state);
      state.crc_flag = ISAL_GZIP;
    }
    const bool has_input = refill();
    state.next_in = reinterpret_cast<std::uint8_t*>(compressed_.data() + used_);
    state.avail_in = static_cast<std::uint32_t>(compressed_.size() - used_);
    state.next_out = reinterpret_cast<std::uint8_t*>(rest_.data() + filled);
    state.avail_out = static_cast<std::uint32_t>(rest_.size() - filled);
    if (after_isal(isal_inflate(&state)) != ISAL_DECOMP_OK) fail("the gzip data is damaged");
    if (!has_input && state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH) {
      fail("the gzip data is cut short");
    }
    deflated_bytes_ += static_cast<std::int64_t>(compressed_.size() - state.avail_in - used_);
    used_ = compressed_.size() - state.avail_in;
    filled = rest_.size() - state.avail_out;
  }
  rest_.resize(filled);
  // Numbers that say anything compress by a tenth as much.
  constexpr std::int64_t kMostRatio = 200;
  inflated_bytes_ += static_cast<std::int64_t>(filled - kept);
  if (inflated_bytes_ > std::max(kLongestLine, kMostRatio * deflated_bytes_)) {
    fail("the gzip data grows over {} times in size; if that is meant, decompress it first",
         kMostRatio);
  }
}

std::string TextSource::next_block() {
  for (std::size_t searched = 0; !is_drained_; read_more()) {
    if (rest_.size() < kBlock / 2) continue;
    // A CR at the very end may be the start of a CR LF.
    const std::size_t limit = rest_.size() - (rest_.back() == '\r' ? 1 : 0);
    const std::size_t last =
        std::string_view(rest_).substr(searched, limit - searched).find_last_of("\r\n");
    if (last != std::string_view::npos) {
      std::string block = std::exchange(rest_, rest_.substr(searched + last + 1));
      block.resize(searched + last + 1);
      return block;
    }
    searched = limit;
    if (!takes_long_lines_ && std::cmp_greater(searched, kLongestLine))
      fail("a line is over 16 MiB");
  }
  return std::exchange(rest_, {});
}

}  // namespace ferry
