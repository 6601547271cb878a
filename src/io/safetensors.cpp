#include <cstring>
#include <nlohmann/json.hpp>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

using Json = nlohmann::json;

constexpr std::int64_t kLengthBytes = 8;

std::uint64_t header_length(std::string_view bytes) {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  return length;
}

DType parse_type(const std::string& name) {
  static const std::map<std::string, DType> kTypes{
      {"BOOL", DType::boolean}, {"U8", DType::u8},   {"I8", DType::i8},     {"U16", DType::u16},
      {"I16", DType::i16},      {"F16", DType::f16}, {"BF16", DType::bf16}, {"U32", DType::u32},
      {"I32", DType::i32},      {"F32", DType::f32}, {"U64", DType::u64},   {"I64", DType::i64},
      {"F64", DType::f64}};
  const auto found = kTypes.find(name);
  if (found == kTypes.end()) fail("the type {} is not supported", shown(name));
  return found->second;
}

std::int64_t whole_number(const Json& number) {
  if (!number.is_number_integer()) fail("expected a whole number, found {}", shown(number.dump()));
  return number.get<std::int64_t>();
}

struct Entry {
  Spec spec;
  /// Bytes of the data, which follows the header.
  std::int64_t first = 0;
  std::int64_t last = 0;
};

using Entries = std::map<std::string, Entry>;

Entry parse_entry(const Json& object) {
  const Json& shape = object.at("shape");
  const Json& offsets = object.at("data_offsets");
  if (!shape.is_array() || offsets.size() != 2)
    fail("expected a list as its shape, and two offsets");
  Entry entry{{parse_type(object.at("dtype").get<std::string>()), {}},
              whole_number(offsets.at(0)),
              whole_number(offsets.at(1))};
  for (const Json& length : shape) entry.spec.shape.push_back(whole_number(length));
  return entry;
}

/// Each tensor's object is dropped once it is read, so that no header takes much time or memory.
Entries parse_header(std::string_view text) try {
  using Event = Json::parse_event_t;
  Entries entries;
  std::string name;
  std::int64_t events = 0;
  const auto take = [&](int depth, Event event, const Json& value) {
    if (depth > 3 || (depth > 1 && event == Event::object_start)) {
      fail("the safetensors header is nested too deeply");
    }
    if (std::ssize(entries) > kMostTensors || ++events > 32 * kMostTensors) {
      fail("the safetensors header has more than {} tensors would need", kMostTensors);
    }
    if (depth != 1 || event == Event::object_start || event == Event::array_start) return true;
    if (event == Event::key) {
      name = value;
      return true;
    }
    if (name == "__metadata__") return false;
    within("tensor " + shown(name), [&] {
      if (!entries.emplace(name, parse_entry(value)).second) fail("it is listed twice");
    });
    return false;
  };
  std::ignore = Json::parse(text, take);
  return entries;
} catch (const Json::exception& error) {
  fail("the safetensors header is damaged: {}", printable(error.what(), 200));
}

/// The format leaves no gap and allows no overlap, so a file holds just what it says.
void require_covered(const Entries& entries, std::int64_t bytes) {
  std::vector<std::pair<std::int64_t, std::int64_t>> ranges{{bytes, bytes}};
  for (const auto& [name, entry] : entries) {
    if (entry.first < 0 || entry.last < entry.first || entry.last > bytes) {
      fail(
          "tensor {}: its bytes {} to {} lie outside the {} bytes of data; the file may be cut "
          "short",
          shown(name), entry.first, entry.last, bytes);
    }
    ranges.emplace_back(entry.first, entry.last);
  }
  std::ranges::sort(ranges);
  for (std::int64_t reached = 0; const auto& [first, last] : ranges) {
    if (first != reached) {
      fail("byte {} of the data belongs to {}", std::min(first, reached),
           first < reached ? "two tensors" : "no tensor");
    }
    reached = last;
  }
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  constexpr std::uint64_t kLongestHeader = 100'000'000;  // The format's own limit.
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == '{' &&
         header_length(bytes) <= kLongestHeader;
}

Tensors read_safetensors(const Array& bytes) {
  const std::string_view text = text_of(bytes);
  const std::int64_t data_start = kLengthBytes + static_cast<std::int64_t>(header_length(text));
  if (data_start > bytes.size()) fail("byte {}: the file ends inside its header", bytes.size());
  constexpr std::int64_t kLongestUseful = 16 << 20;
  if (data_start > kLongestUseful) fail("the safetensors header is over 16 MiB");
  const Entries entries = parse_header(text.substr(kLengthBytes, header_length(text)));
  require_covered(entries, bytes.size() - data_start);
  Tensors tensors;
  for (const auto& [name, entry] : entries) {
    tensors[name] = within("tensor " + shown(name), [&, &entry = entry] {
      return array_in(bytes, data_start + entry.first, entry.last - entry.first, entry.spec);
    });
  }
  return tensors;
}

}  // namespace ferry::formats
