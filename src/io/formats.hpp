#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ferry/io.hpp"
#include "io/input_file.hpp"
#include "io/lines.hpp"
#include "io/npz.hpp"
#include "io/output_file.hpp"

// One reader or writer per format. Their errors give the place and the cause; io.cpp, which picks
// the format, adds the file's name.
namespace ferry::formats {

using Tensors = std::map<std::string, Array>;

/// In one file; and the most layers of a network.
inline constexpr std::int64_t kMostTensors = 10'000;
/// With what comes before it. NumPy itself refuses a longer one than 10,000 bytes.
inline constexpr std::int64_t kLongestNpyHeader = 1 << 14;

bool is_matrix_market(std::string_view text);
/// `lines` is at the start of `source`.
Csr read_matrix_market_sparse(Lines& lines, TextSource& source, Warnings* warnings);
Array read_matrix_market_dense(Lines& lines, TextSource& source, Warnings* warnings);
void write_matrix_market(OutputFile& file, const ConstView& matrix);

Array read_text(Lines& lines);
/// One line for each position on all axes but the last; a vector gets one number a line.
void write_text(OutputFile& file, const ConstView& array);

/// What becomes of an array that is a single string.
enum class Strings : std::uint8_t { refused, as_letters };

/// The result shares the memory of `bytes`.
Array read_npy(const Array& bytes, Strings strings = Strings::refused);
/// What that would give for a file of `size` bytes that starts so.
Spec npy_spec(std::string_view start, std::int64_t size, Strings strings);
/// The data follows, in row-major order.
void write_npy_header(OutputFile& file, const Spec& array);
void write_npy(OutputFile& file, const ConstView& array);

Csr sparse_from_scipy(const Npz& archive);

Array read_parboil(const Array& bytes, bool has_count);
void write_parboil(OutputFile& file, const ConstView& vector, bool has_count);

bool is_safetensors(std::string_view bytes);
Tensors read_safetensors(const Array& bytes);
/// Layers from tensors called NAME.weight and NAME.bias, in the natural order of NAME.
Model model_from_tensors(const Tensors& tensors);
Model model_from_npz(const Npz& archive);

/// External data is looked for in the folder of `path`.
Model read_onnx(const Array& bytes, const std::filesystem::path& path);

/// `read_array` and `read_model`, on a file's bytes. The result may share them, and none changes.
Array parse_array(const std::filesystem::path& path, const Array& bytes, Warnings* warnings);
Model parse_model(const std::filesystem::path& path, const Array& bytes,
                  const ModelOptions& options);

/// Throws unless the `length` bytes from `offset` are just what `spec` takes.
void require_length(std::int64_t offset, std::int64_t length, const Spec& spec);

/// Dense data of this type and shape, which must fill `bytes` exactly. It is shared if it is
/// aligned, and copied otherwise.
Array array_in(const Array& bytes, std::int64_t offset, std::int64_t length, const Spec& spec);

}  // namespace ferry::formats
