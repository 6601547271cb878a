#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/input_file.hpp"

struct inflate_state;

namespace ferry {

/// The lines of a text that may be gzipped, with any line ending. Blank ones are passed over.
class Lines {
 public:
  explicit Lines(std::string_view bytes);
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines();

  /// The start of what is still to be read.
  [[nodiscard]] std::string_view ahead() const { return text_; }
  /// Moves to the next line that is not blank and does not start with `comment`. False at the end.
  bool next(char comment);

  /// The next blank-separated word of this line; empty after the last.
  std::string_view word();
  [[nodiscard]] bool has_word();
  /// The next word as a number. `what` names it in an error.
  double real(std::string_view what);
  std::int64_t integer(std::string_view what);
  /// Throws if this line has another word.
  void end_line();

  /// Throws InputError, naming this line.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) const {
    ferry::fail("line {}: {}", number_, fmt::format(message, std::forward<Args>(args)...));
  }

 private:
  bool next_raw();
  /// Appends more inflated text to `text_`. False when there is none.
  bool inflate_more();

  std::string_view compressed_;
  std::unique_ptr<inflate_state> inflater_;
  std::string inflated_;
  std::string_view text_;
  std::string_view line_;
  std::int64_t number_ = 0;
};

}  // namespace ferry
