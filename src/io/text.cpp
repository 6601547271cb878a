#include <fmt/format.h>

#include <vector>

#include "io/formats.hpp"
#include "runtime/elements.hpp"

namespace ferry::formats {

Array read_text(Lines& lines) {
  std::vector<double> values;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  while (lines.next('#')) {
    while (lines.has_word()) values.push_back(lines.real("a number"));
    const std::int64_t found = std::ssize(values) - rows * cols;
    if (rows++ == 0) cols = found;
    if (found != cols) lines.fail("expected {} numbers as on the first row, found {}", cols, found);
  }
  if (rows == 0) fail("the file holds no numbers");
  return convert(ConstView(values.data(), {rows, cols}), DType::f64);
}

void write_text(OutputFile& file, const ConstView& array) {
  constexpr std::size_t kFlushAt = 1 << 16;
  const std::int64_t per_line = array.rank() < 2 ? 1 : array.shape[-1];
  const std::int64_t count = array.size();
  fmt::memory_buffer text;
  with_element_type(array.dtype, [&]<class T>() {
    for (std::int64_t i = 0; i < count; ++i) {
      // The shortest digits that read back as the same value.
      fmt::format_to(fmt::appender(text), "{}", +number(array.as<T>()[i]));
      text.push_back((i + 1) % per_line == 0 ? '\n' : ' ');
      if (text.size() < kFlushAt && i + 1 < count) continue;
      file.write(text.data(), std::ssize(text));
      text.clear();
    }
  });
}

}  // namespace ferry::formats
