#include "io/lines.hpp"

#include <fast_float/fast_float.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace ferry {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

std::string_view without_plus(std::string_view word) {
  return word.size() > 1 && word[0] == '+' && word[1] != '-' ? word.substr(1) : word;
}

std::optional<double> parse_real(std::string_view word) {
  double value = 0;
  const char* end = word.data() + word.size();
  const auto [stop, error] = fast_float::from_chars(word.data(), end, value);
  if (error == std::errc::invalid_argument) return {};
  if (stop == end) return value;
  if (*stop != 'D' && *stop != 'd') return {};
  // Fortran writes the exponent of a double with a D.
  std::string respelled(word);
  respelled[stop - word.data()] = 'e';
  return parse_real(respelled);
}

}  // namespace

Lines::Lines(std::string_view bytes) {
  if (bytes.starts_with(kGzipMagic)) {
    compressed_ = bytes;
    inflater_ = std::make_unique<inflate_state>();
    inflater_->block_state = ISAL_BLOCK_FINISH;
    inflate_more();
  } else {
    text_ = bytes;
  }
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

Lines::~Lines() = default;

bool Lines::inflate_more() {
  constexpr std::size_t kBlock = 1 << 18;
  constexpr std::size_t kLongestLine = 64 << 20;
  if (!inflater_) return false;
  inflate_state& state = *inflater_;
  if (state.block_state == ISAL_BLOCK_FINISH) {
    // A gzip file may be several members, and may be padded with zeros.
    if (compressed_.find_first_not_of('\0') == std::string_view::npos) return false;
    isal_inflate_init(&state);
    state.crc_flag = ISAL_GZIP;
  }
  const std::size_t kept = text_.size();
  if (kept > kLongestLine) ferry::fail("line {}: a compressed line is over 64 MiB", number_ + 1);
  inflated_.erase(0, inflated_.size() - kept);
  inflated_.resize(kept + std::max(kBlock, kept));

  const auto offered =
      static_cast<std::uint32_t>(std::min<std::size_t>(compressed_.size(), 1 << 30));
  state.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(compressed_.data()));
  state.avail_in = offered;
  state.next_out = reinterpret_cast<std::uint8_t*>(inflated_.data() + kept);
  state.avail_out = static_cast<std::uint32_t>(inflated_.size() - kept);
  const int status = isal_inflate(&state);
  compressed_.remove_prefix(offered - state.avail_in);
  if (status != ISAL_DECOMP_OK) ferry::fail("the gzip data is damaged after line {}", number_);
  if (compressed_.empty() && state.avail_out > 0 && state.block_state != ISAL_BLOCK_FINISH) {
    ferry::fail("the gzip data is cut short after line {}", number_);
  }
  inflated_.resize(inflated_.size() - state.avail_out);
  text_ = inflated_;
  return true;
}

bool Lines::next_raw() {
  std::size_t length = 0;
  // One letter past the end must be in sight, to tell CR LF from a lone CR.
  do {
    length = std::find_if(text_.begin() + length, text_.end(), ends_line) - text_.begin();
  } while (length + 1 >= text_.size() && inflate_more());
  if (text_.empty()) return false;
  line_ = text_.substr(0, length);
  text_.remove_prefix(length);
  text_.remove_prefix(text_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text_.size()));
  ++number_;
  return true;
}

bool Lines::next(char comment) {
  while (next_raw()) {
    if (has_word() && line_.front() != comment) return true;
  }
  return false;
}

bool Lines::has_word() {
  line_.remove_prefix(std::ranges::find_if_not(line_, is_blank) - line_.begin());
  return !line_.empty();
}

std::string_view Lines::word() {
  if (!has_word()) return {};
  const std::string_view found =
      line_.substr(0, std::ranges::find_if(line_, is_blank) - line_.begin());
  line_.remove_prefix(found.size());
  return found;
}

double Lines::real(std::string_view what) {
  const std::string_view text = word();
  if (text.empty()) fail("expected {}, found the end of the line", what);
  const std::optional<double> value = parse_real(without_plus(text));
  if (!value) {
    fail("expected {}, found {}{}", what, shown(text),
         text.find_first_of(",;") == std::string_view::npos
             ? ""
             : " (write decimals with a point, and separate numbers with blanks)");
  }
  if (std::isinf(*value) && text.find_first_of("iI") == std::string_view::npos) {
    fail("the value {} does not fit float64", shown(text));
  }
  return *value;
}

std::int64_t Lines::integer(std::string_view what) {
  const std::string_view text = without_plus(word());
  if (text.empty()) fail("expected {}, found the end of the line", what);
  std::int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || stop != text.data() + text.size()) {
    fail("expected {}, found {}", what, shown(text));
  }
  return value;
}

void Lines::end_line() {
  if (has_word()) fail("expected the end of the line, found {}", shown(word()));
}

}  // namespace ferry
