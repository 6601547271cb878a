#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "ferry/csr.hpp"
#include "ferry/mlp.hpp"

// The formats of docs/formats.md. A reader that cannot use a file throws InputError, naming the
// file, the place and the cause. A writer replaces its file whole or leaves it as it was.
namespace ferry {

/// Something odd about a file that was read all the same.
using Warnings = std::vector<std::string>;

/// Matrix Market, plain or gzipped, as float64; or SciPy's `.npz`, in its own float type.
Csr read_sparse(const std::filesystem::path& path, Warnings* warnings = nullptr);

/// `.npy` in its own type; Matrix Market or text as float64; Parboil's `.bin` and `.out`.
Array read_array(const std::filesystem::path& path, Warnings* warnings = nullptr);

struct ModelOptions {
  /// Between the layers; ReLU unless set. An ONNX file records its own, and refuses these.
  std::optional<Activation> activation = {};
  /// After the last layer; none unless set.
  std::optional<Activation> final_activation = {};
};

/// ONNX, safetensors or `.npz`.
Model read_model(const std::filesystem::path& path, const ModelOptions& options = {});

/// A whole file, as uint8.
Array read_bytes(const std::filesystem::path& path);

/// Any PNG, as uint8 gray of shape [height, width].
Array read_image(const std::filesystem::path& path);

enum class ArrayFormat : std::uint8_t { npy, matrix_market, text, parboil_input, parboil_output };

/// By extension; text when there is none. Empty for an extension that names no format.
std::optional<ArrayFormat> array_format(const std::filesystem::path& path);

void write_array(const std::filesystem::path& path, const ConstView& array, ArrayFormat format);

/// As text, to standard output.
void print_array(const ConstView& array);

/// A uint8 image of shape [height, width], as 8-bit gray PNG.
void write_image(const std::filesystem::path& path, const ConstView& image);

}  // namespace ferry
