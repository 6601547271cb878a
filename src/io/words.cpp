#include "io/words.hpp"

#include <fmt/core.h>

namespace ferry {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string printable(std::string_view text, std::size_t longest) {
  std::string letters;
  for (const char letter : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(letter);
    letters += byte >= ' ' && byte < 127 ? std::string(1, letter) : fmt::format("\\x{:02x}", byte);
  }
  return letters + (text.size() > longest ? "..." : "");
}

std::string shown(std::string_view text) { return fmt::format("'{}'", printable(text, 60)); }

}  // namespace ferry
