#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct inflate_state;

namespace ferry {

/// A text that may be gzipped, in blocks of whole lines, so that it is never in memory at once.
class TextSource {
 public:
  /// Fills its buffer, and falls short only at the end.
  using Read = std::function<std::int64_t(void* to, std::int64_t bytes)>;

  /// Only a file's first bytes can be gzip's signature or a byte-order mark.
  enum Start : std::uint8_t { of_file, of_later_line };

  explicit TextSource(Read read, Start start = of_file);
  /// Reads from memory that outlives it. Only then may lines have any length.
  explicit TextSource(std::string_view bytes);
  TextSource(const TextSource&) = delete;
  TextSource& operator=(const TextSource&) = delete;
  ~TextSource();

  /// Empty at the end. A byte-order mark is left out.
  std::string next_block();
  [[nodiscard]] bool is_finished() const { return is_drained_ && rest_.empty(); }

 private:
  /// Appends about a block of text to `rest_`.
  void read_more();
  void inflate_more();
  /// Reads more compressed bytes once all are used. False if none are left.
  bool refill();

  Read read_;
  std::unique_ptr<inflate_state> inflater_;
  std::string compressed_;
  std::size_t used_ = 0;
  std::int64_t deflated_bytes_ = 0;
  std::int64_t inflated_bytes_ = 0;
  bool takes_long_lines_ = false;
  std::string rest_;
  bool is_drained_ = false;
};

}  // namespace ferry
