#include "io/onnx_constants.hpp"

#include <algorithm>
#include <charconv>

#include "io/formats.hpp"

namespace ferry::formats {
namespace {

namespace fs = std::filesystem;

DType type_of(const onnx::TensorProto& tensor) {
  switch (tensor.data_type()) {
    case onnx::TensorProto::FLOAT16: return DType::f16;
    case onnx::TensorProto::BFLOAT16: return DType::bf16;
    case onnx::TensorProto::FLOAT: return DType::f32;
    case onnx::TensorProto::DOUBLE: return DType::f64;
    case onnx::TensorProto::INT32: return DType::i32;
    case onnx::TensorProto::INT64: return DType::i64;
    case onnx::TensorProto::BOOL: return DType::boolean;
    default:
      fail("expected floats of 16 bits or more, int32 or int64, found {}",
           shown(onnx::TensorProto::DataType_Name(tensor.data_type())));
  }
}

/// A model from elsewhere must not be able to read any other file. Download caches link both the
/// model and its data into one other folder, so that counts as the model's too.
fs::path confined(const std::string& location, const fs::path& model) {
  const fs::path named(location);
  const bool climbs = named.is_absolute() || std::ranges::count(named, "..") > 0;
  const fs::path folder = fs::absolute(model).parent_path();
  std::error_code error;
  fs::path found = fs::canonical(folder / named, error);
  const auto lies_in = [&](const fs::path& above) {
    return !above.empty() && std::ranges::mismatch(above, found).in1 == above.end();
  };
  if (!climbs && (error || !fs::is_regular_file(found, error))) {
    fail("its data should be in the file {} beside the model, which is not there", shown(location));
  }
  if (climbs || !(lies_in(fs::canonical(folder, error)) ||
                  lies_in(fs::canonical(model, error).parent_path()))) {
    fail("its data is in {}, outside the model's folder", shown(location));
  }
  return found;
}

Array read_external(const onnx::TensorProto& tensor, const Spec& spec, const fs::path& model) {
  std::map<std::string, std::string> fields;
  for (const auto& field : tensor.external_data()) fields[field.key()] = field.value();
  const auto number = [&](const std::string& key, std::int64_t value) {
    if (!fields.contains(key)) return value;
    const std::string& text = fields[key];
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || stop != text.data() + text.size() || value < 0) {
      fail("expected a number of bytes as its {}, found {}", key, shown(text));
    }
    return value;
  };
  const std::int64_t offset = number("offset", 0);
  const std::int64_t length = number("length", element_count(spec.shape) * size_of(spec.dtype));
  require_length(offset, length, spec);
  InputFile file(confined(fields["location"], model));
  if (!file.skip(offset) || !file.skip(length)) {
    fail("its {} bytes from byte {} lie past the end of {}", length, offset,
         shown(fields["location"]));
  }
  Array array(spec);
  file.read_at(offset, array.data, length);
  return array;
}

Array read_tensor(const onnx::TensorProto& tensor, const Buffer& owner, const fs::path& model) {
  Spec spec{type_of(tensor), {}};
  for (const std::int64_t length : tensor.dims()) spec.shape.push_back(length);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    return read_external(tensor, spec, model);
  // The parsed model holds the values as they lie in memory, so arrays share it.
  const auto bytes_of = [&](const auto& values) {
    const auto bytes = static_cast<std::int64_t>(values.size() * sizeof values[0]);
    return Array(owner, View(const_cast<void*>(static_cast<const void*>(values.data())), DType::u8,
                             {bytes}, {1}));
  };
  const auto copy_of = [&](const auto& values) { return convert(bytes_of(values), DType::u8); };
  const Array bytes = [&] {
    if (tensor.has_raw_data()) return bytes_of(tensor.raw_data());
    if (spec.dtype == DType::f32) return bytes_of(tensor.float_data());
    if (spec.dtype == DType::f64) return bytes_of(tensor.double_data());
    if (spec.dtype == DType::i64) return bytes_of(tensor.int64_data());
    const auto& words = tensor.int32_data();
    // Each truth value, and the bits of each 16-bit float, take a word of their own.
    if (spec.dtype == DType::boolean) {
      return copy_of(std::vector<std::uint8_t>(words.begin(), words.end()));
    }
    return spec.dtype == DType::i32
               ? bytes_of(words)
               : copy_of(std::vector<std::uint16_t>(words.begin(), words.end()));
  }();
  return array_in(bytes, 0, bytes.size(), spec);
}

/// A Constant node may give a number, or a list of them, in place of a tensor.
std::optional<Array> numbers_in(const onnx::AttributeProto& value) {
  const auto copy = []<class T>(const T* numbers, const Dims& shape) {
    return convert(ConstView(numbers, shape), dtype_of<T>());
  };
  const float real = value.f();
  if (value.name() == "value_float") return copy(&real, {});
  if (value.name() == "value_floats") return copy(value.floats().data(), {value.floats_size()});
  if (value.name() == "value_ints") return copy(value.ints().data(), {value.ints_size()});
  return {};
}

}  // namespace

OnnxConstants::OnnxConstants(const std::shared_ptr<onnx::ModelProto>& parsed, fs::path model)
    : owner_(parsed), model_(std::move(model)) {
  for (const onnx::TensorProto& tensor : parsed->graph().initializer()) {
    by_name_[tensor.name()] = std::make_shared<Constant>(&tensor);
  }
}

bool OnnxConstants::add(const onnx::NodeProto& node) {
  // Exporters write a constant that two layers share as an Identity of the first.
  if (node.op_type() == "Identity" && node.input_size() == 1 && contains(node.input(0))) {
    by_name_[node.output(0)] = by_name_[node.input(0)];
    return true;
  }
  if (node.op_type() != "Constant" || node.attribute_size() != 1) return false;
  const onnx::AttributeProto& value = node.attribute(0);
  const std::optional<Array> numbers = numbers_in(value);
  if (!numbers && value.name() != "value") return false;
  by_name_[node.output(0)] = std::make_shared<Constant>(&value.t(), numbers);
  return true;
}

Array OnnxConstants::input_of(const onnx::NodeProto& node, int input) const {
  const auto found = input < node.input_size() ? by_name_.find(node.input(input)) : by_name_.end();
  if (found == by_name_.end()) fail("expected a constant as input {}", input);
  Constant& constant = *found->second;
  if (!constant.array) {
    constant.array = within("tensor " + shown(found->first),
                            [&] { return read_tensor(*constant.tensor, owner_, model_); });
  }
  return *constant.array;
}

}  // namespace ferry::formats
