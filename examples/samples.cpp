// Writes the demo's input files into the working directory.

#include <cmath>
#include <fstream>
#include <iostream>
#include <sstream>

#include "ferry/ferry.hpp"

namespace {

using ferry::DType;
namespace generate = ferry::generate;

std::ofstream create(const char* name) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(name, std::ios::binary);
  return file;
}

void write_matrix(const ferry::Csr& matrix) {
  std::ofstream file = create("stencil.mtx");
  file << "%%MatrixMarket matrix coordinate real general\n"
       << matrix.rows() << ' ' << matrix.cols() << ' ' << matrix.entries() << '\n';
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    for (std::int64_t i = matrix.row_starts()[row]; i < matrix.row_starts()[row + 1]; ++i) {
      file << row + 1 << ' ' << matrix.columns()[i] + 1 << ' ' << matrix.values().as<double>()[i]
           << '\n';
    }
  }
  file.close();
}

void write_weights(const ferry::Model& model) {
  std::ostringstream header;
  std::string data;
  for (int index = 0; const ferry::Layer& layer : model.layers) {
    header << (index == 0 ? '{' : ',') << '"' << index << R"(.weight":{"dtype":"F32","shape":[)"
           << layer.outputs() << ',' << layer.inputs() << R"(],"data_offsets":[)" << data.size()
           << ',';
    data.append(layer.weights.as<char>(), layer.weights.bytes());
    header << data.size() << "]}";
    ++index;
  }
  const std::string text = header.str() + '}';
  const std::uint64_t length = text.size();
  std::ofstream file = create("network.safetensors");
  file.write(reinterpret_cast<const char*>(&length), sizeof length) << text << data;
  file.close();
}

ferry::Array rings(std::int64_t height, std::int64_t width) {
  ferry::Array image({DType::u8, {height, width}});
  for (std::int64_t i = 0; std::uint8_t& pixel : image.values<std::uint8_t>()) {
    const std::int64_t y = i / width - height / 2;
    const std::int64_t x = i++ % width - width / 2;
    pixel = std::lround(std::hypot(x, y) / 60) % 2 == 0 ? 90 : 140;
  }
  return image;
}

}  // namespace

int main() try {
  const auto write_random = [](const char* name, const ferry::Spec& spec, int seed) {
    ferry::write_array(name, generate::random(spec, seed), ferry::ArrayFormat::npy);
  };
  const ferry::Csr matrix = generate::stencil(32, DType::f64, 1);
  write_matrix(matrix);
  write_random("x.npy", {DType::f64, {matrix.cols()}}, 2);
  write_random("a.npy", {DType::f32, {1500, 1000}}, 3);
  write_random("b.npy", {DType::f32, {1000, 1200}}, 4);
  write_weights(generate::model(std::array<std::int64_t, 4>{784, 256, 128, 10}, DType::f32, 5));
  write_random("samples.npy", {DType::f32, {500, 784}}, 6);
  ferry::write_image("rings.png", rings(2160, 3840));
} catch (const std::exception& error) {
  std::cerr << "cannot write the samples: " << error.what() << '\n';
  return 1;
}
