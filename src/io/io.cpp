// Tells formats apart: by content where a format has a signature, by extension otherwise.

#include "ferry/io.hpp"

#include <utility>

#include "io/formats.hpp"
#include "io/png.hpp"
#include "io/recognise.hpp"
#include "runtime/parallel.hpp"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using formats::refuse;

std::string extension_of(const fs::path& path) { return lower_case(path.extension().native()); }

template <class Write>
void write_file(const fs::path& path, const Write& write) {
  OutputFile file(path);
  within(path.native(), [&] { write(file); });
  file.commit();
}

}  // namespace

Array read_bytes(const fs::path& path) { return InputFile(path).read_rest(); }

Csr read_sparse(const fs::path& path, Warnings* warnings) {
  constexpr auto kExpected = "a %%MatrixMarket banner on line 1, or SciPy's .npz";
  InputFile file(path);
  return within(path.native(), [&] {
    if (file.peek() == formats::kZipMagic[0]) {
      const Array bytes = file.read_rest();
      if (!text_of(bytes).starts_with(formats::kZipMagic)) refuse(text_of(bytes), kExpected);
      return formats::sparse_from_scipy(formats::Npz(bytes));
    }
    TextSource source([&](void* to, std::int64_t bytes) { return file.read(to, bytes); });
    Lines lines(source);
    if (!formats::is_matrix_market(lines.ahead())) refuse(lines.ahead(), kExpected);
    return formats::read_matrix_market_sparse(lines, source, warnings);
  });
}

Array read_array(const fs::path& path, Warnings* warnings) {
  return formats::parse_array(path, read_bytes(path), warnings);
}

Array formats::parse_array(const fs::path& path, const Array& bytes, Warnings* warnings) {
  return within(path.native(), [&, text = text_of(bytes)] {
    if (text.starts_with(formats::kNpyMagic)) return formats::read_npy(bytes);
    const std::string extension = extension_of(path);
    if ((extension == ".bin" || extension == ".out") && !formats::is_matrix_market(text)) {
      return formats::read_parboil(bytes, extension == ".out");
    }
    if (extension == ".npy") refuse(text, "a NumPy array");
    TextSource source(text);
    Lines lines(source);
    if (formats::is_matrix_market(lines.ahead())) {
      return formats::read_matrix_market_dense(lines, source, warnings);
    }
    // Without its banner, a Matrix Market file would read as a different matrix.
    if ((extension == ".gz" ? extension_of(path.stem()) : extension) == ".mtx")
      refuse(lines.ahead(), "a %%MatrixMarket banner on line 1");
    if (formats::recognise(lines.ahead()))
      refuse(lines.ahead(), "an array as .npy, Matrix Market or text");
    return formats::read_text(lines);
  });
}

Model read_model(const fs::path& path, const ModelOptions& options) {
  return formats::parse_model(path, read_bytes(path), options);
}

Model formats::parse_model(const fs::path& path, const Array& bytes, const ModelOptions& options) {
  return within(path.native(), [&, text = text_of(bytes)] {
    Model model;
    if (text.starts_with(formats::kZipMagic) || formats::is_safetensors(text)) {
      model = text.starts_with(formats::kZipMagic)
                  ? formats::model_from_npz(formats::Npz(bytes))
                  : formats::model_from_tensors(formats::read_safetensors(bytes));
      model.set_activations(options.activation.value_or(Activation{Activation::relu}),
                            options.final_activation.value_or(Activation{}));
    } else if (formats::recognise(text) ||
               (extension_of(path) != ".onnx" && !text.starts_with('\x08'))) {
      refuse(text, "a model as ONNX, safetensors or .npz");
    } else if (options.activation || options.final_activation) {
      fail("an ONNX model records its own activations, so none can be chosen for it");
    } else {
      model = formats::read_onnx(bytes, path);
    }
    static_cast<void>(model.check());
    return model;
  });
}

formats::PngReader formats::open_png(const fs::path& path) {
  InputFile file(path);
  std::string head(256, '\0');
  head.resize(file.read(head.data(), std::ssize(head)));
  if (!head.starts_with(formats::kPngMagic))
    within(path.native(), [&] { refuse(head, "a PNG image"); });
  return {path, std::move(file), std::move(head)};
}

Array read_image(const fs::path& path) { return formats::open_png(path).read_all(); }

std::optional<ArrayFormat> array_format(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".npy") return ArrayFormat::npy;
  if (extension == ".mtx") return ArrayFormat::matrix_market;
  if (extension == ".txt" || extension.empty()) return ArrayFormat::text;
  if (extension == ".bin") return ArrayFormat::parboil_input;
  if (extension == ".out") return ArrayFormat::parboil_output;
  return {};
}

void write_array(const fs::path& path, const ConstView& array, ArrayFormat format) {
  if (array.device || !array.is_dense()) {
    return write_array(path, convert(array, array.dtype), format);
  }
  write_file(path, [&](OutputFile& file) {
    switch (format) {
      case ArrayFormat::npy: return formats::write_npy(file, array);
      case ArrayFormat::matrix_market: return formats::write_matrix_market(file, array);
      case ArrayFormat::text: return formats::write_text(file, array);
      case ArrayFormat::parboil_input: return formats::write_parboil(file, array, false);
      case ArrayFormat::parboil_output: return formats::write_parboil(file, array, true);
    }
  });
}

void print_array(const ConstView& array) { write_array(kStandardOutput, array, ArrayFormat::text); }

void write_image(const fs::path& path, const ConstView& image) {
  if (image.device || !image.is_dense()) return write_image(path, convert(image, image.dtype));
  write_file(path, [&](OutputFile& file) {
    formats::PngWriter writer(file, image.spec());
    const std::int64_t rows = writer.strip_rows();
    std::vector<formats::PngWriter::Strip> strips(divide_up(image.shape[0], rows));
    parallel_pieces(image.shape[0], rows, [&](std::int64_t top, std::int64_t end) {
      strips[top / rows] = writer.compress(top, image.slice(0, top, end - top));
    });
    for (auto& strip : strips) writer.append(std::move(strip));
  });
}

}  // namespace ferry
