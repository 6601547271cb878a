#pragma once

#include <string>
#include <string_view>

// A target gives one input to a parser, or to each of a few small ones, and tells whether any took
// it. A refusal of the wrong type escapes as an exception, and so ends the program.
namespace ferry::fuzz {

bool matrix(std::string_view bytes);
bool array(std::string_view bytes);
bool model(std::string_view bytes);
bool members(std::string_view bytes);
bool image(std::string_view bytes);
bool results(std::string_view bytes);
bool ranks(std::string_view bytes);
bool words(std::string_view bytes);
bool dpu(std::string_view bytes);

/// The path of a file that holds these bytes until the next call.
std::string as_file(std::string_view bytes);

/// False if `parse` throws one of the `Refusals`.
template <class Refusal, class... Refusals>
bool takes(const auto& parse) try {
  if constexpr (sizeof...(Refusals) > 0) return takes<Refusals...>(parse);
  parse();
  return true;
} catch (const Refusal&) {
  return false;
}

}  // namespace ferry::fuzz
