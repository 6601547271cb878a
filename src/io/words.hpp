#pragma once

#include <string>
#include <string_view>

// Short pieces of text from files and command lines.
namespace ferry {

/// Of ASCII letters alone, whatever the locale.
std::string lower_case(std::string_view text);

/// Made short and printable for a one-line message.
std::string printable(std::string_view text, std::size_t longest);
/// The same in quotes.
std::string shown(std::string_view text);

}  // namespace ferry
