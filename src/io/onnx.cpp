#include <onnx/onnx_pb.h>

#include <cstring>
#include <utility>

#include "io/formats.hpp"
#include "runtime/arithmetic.hpp"

namespace ferry::formats {
namespace {

DType type_of(const onnx::TensorProto& tensor) {
  switch (tensor.data_type()) {
    case onnx::TensorProto::FLOAT: return DType::f32;
    case onnx::TensorProto::DOUBLE: return DType::f64;
    case onnx::TensorProto::INT32: return DType::i32;
    case onnx::TensorProto::INT64: return DType::i64;
    default:
      fail("expected float, double, int32 or int64, found {}",
           shown(onnx::TensorProto::DataType_Name(tensor.data_type())));
  }
}

Array read_tensor(const onnx::TensorProto& tensor) {
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    fail("its data is in another file; export the model with external_data=False");
  }
  Spec spec{type_of(tensor), {}};
  for (const std::int64_t length : tensor.dims()) spec.shape.push_back(length);
  const auto bytes_of = [](const auto& values) {
    return convert(ConstView(reinterpret_cast<const std::uint8_t*>(values.data()),
                             {static_cast<std::int64_t>(values.size() * sizeof values[0])}),
                   DType::u8);
  };
  const Array bytes = [&] {
    if (tensor.has_raw_data()) return bytes_of(tensor.raw_data());
    if (spec.dtype == DType::f32) return bytes_of(tensor.float_data());
    if (spec.dtype == DType::f64) return bytes_of(tensor.double_data());
    return spec.dtype == DType::i32 ? bytes_of(tensor.int32_data()) : bytes_of(tensor.int64_data());
  }();
  return array_in(bytes, 0, bytes.size(), spec);
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

double number_attribute(const onnx::NodeProto& node, std::string_view name, double otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  if (attribute == nullptr) return otherwise;
  return attribute->has_f() ? attribute->f() : static_cast<double>(attribute->i());
}

Array scaled(const Array& array, double factor) {
  if (factor == 1) return array;
  if (!is_float(array.dtype)) fail("integer weights cannot be scaled by {}", factor);
  Array result = convert(array, array.dtype);
  with_float_type(array.dtype, [&]<class T>() {
    for (T& value : result.values<T>()) value *= static_cast<T>(factor);
  });
  return result;
}

/// Follows one value from the graph's input to its output, collecting layers on the way.
class ChainReader {
 public:
  explicit ChainReader(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) constants_[tensor.name()] = &tensor;
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (constants_.contains(input.name())) continue;
      if (!value_.empty()) {
        fail("expected one input, found {} and {}", shown(value_), shown(input.name()));
      }
      value_ = input.name();
      if (input.type().tensor_type().has_shape()) {
        rank_ = input.type().tensor_type().shape().dim_size();
      }
    }
    for (int i = 0; i < graph.node_size(); ++i) {
      const onnx::NodeProto& node = graph.node(i);
      within(fmt::format("node {} ({})", i, shown(node.op_type())), [&] { read_node(node); });
    }
    if (graph.output_size() != 1 || graph.output(0).name() != value_) {
      fail("expected one output, the end of the chain of layers");
    }
  }

  [[nodiscard]] const Model& model() const { return model_; }

 private:
  void read_node(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    if (node.output_size() == 0) fail("it has no output");
    if (op == "Constant" && find_attribute(node, "value") != nullptr) {
      constants_[node.output(0)] = &find_attribute(node, "value")->t();
      return;
    }
    // Exporters write a constant that two layers share as an Identity of the first.
    if (op == "Identity" && node.input_size() == 1 && constants_.contains(node.input(0))) {
      constants_[node.output(0)] = constants_[node.input(0)];
      return;
    }
    const Reader read = reader_for(node);
    const bool swapped = op == "Add" && node.input_size() == 2 && node.input(1) == value_;
    if (!swapped && (node.input_size() == 0 || node.input(0) != value_)) {
      fail("expected a chain, where it takes {} as its first input", shown(value_));
    }
    (this->*read)(node);
    value_ = node.output(0);
  }

  using Reader = void (ChainReader::*)(const onnx::NodeProto&);

  static Reader reader_for(const onnx::NodeProto& node) {
    static const std::map<std::string, Reader> kReaders{
        {"Gemm", &ChainReader::read_product},
        {"MatMul", &ChainReader::read_product},
        {"Add", &ChainReader::read_add},
        {"Relu", &ChainReader::read_activation<Activation::relu>},
        {"LeakyRelu", &ChainReader::read_activation<Activation::leaky_relu>},
        {"Sigmoid", &ChainReader::read_activation<Activation::sigmoid>},
        {"Tanh", &ChainReader::read_activation<Activation::tanh>},
        {"Softmax", &ChainReader::read_activation<Activation::softmax>},
        {"Flatten", &ChainReader::read_flatten},
        {"Reshape", &ChainReader::read_reshape},
        {"Identity", &ChainReader::read_activation<Activation::none>}};
    const auto found = kReaders.find(node.op_type());
    if (found == kReaders.end() || (!node.domain().empty() && node.domain() != "ai.onnx")) {
      fail(
          "this operator is not supported; expected Gemm, MatMul, Add, Relu, LeakyRelu, Sigmoid, "
          "Tanh, Softmax, Flatten, Reshape or Identity");
    }
    return found->second;
  }

  [[nodiscard]] Array constant(const onnx::NodeProto& node, int input) const {
    const auto found =
        input < node.input_size() ? constants_.find(node.input(input)) : constants_.end();
    if (found == constants_.end()) fail("expected a constant as input {}", input);
    return within("tensor " + shown(found->first), [&] { return read_tensor(*found->second); });
  }

  /// The last layer, which must not have its activation yet.
  Layer& open_layer() {
    if (model_.layers.empty() || model_.layers.back().activation.kind != Activation::none) {
      fail("expected it right after a Gemm, a MatMul or its Add");
    }
    return model_.layers.back();
  }

  void read_product(const onnx::NodeProto& node) {
    const Array matrix = scaled(constant(node, 1), number_attribute(node, "alpha", 1));
    if (matrix.rank() != 2) {
      fail("expected a matrix of weights, found shape {}", to_string(matrix.shape));
    }
    if (number_attribute(node, "transA", 0) != 0) fail("transA is not supported");
    const bool by_output = number_attribute(node, "transB", 0) != 0;
    const Layer& layer =
        model_.layers.emplace_back(Layer{by_output ? matrix : Array(matrix, matrix.transposed())});
    if (width_ > 0 && width_ != layer.inputs()) {
      fail("it takes {} inputs, but is given {}", layer.inputs(), width_);
    }
    width_ = layer.outputs();
    if (node.input_size() > 2 && !node.input(2).empty()) {
      set_bias(scaled(constant(node, 2), number_attribute(node, "beta", 1)));
    }
  }

  void read_add(const onnx::NodeProto& node) {
    set_bias(constant(node, node.input(0) == value_ ? 1 : 0));
  }

  void set_bias(const Array& values) {
    Layer& layer = open_layer();
    if (layer.bias) fail("the layer has a bias already");
    const bool is_row = values.size() == 1 ||
                        (values.size() == layer.outputs() && values.shape[-1] == layer.outputs());
    if (!is_row) {
      fail("expected a bias of {} values, found shape {}", layer.outputs(),
           to_string(values.shape));
    }
    layer.bias = Array(
        values, View(values.data, values.dtype, {layer.outputs()}, {values.size() == 1 ? 0 : 1}));
  }

  template <Activation::Kind kKind>
  void read_activation(const onnx::NodeProto& node) {
    if (kKind == Activation::none) return;
    // The default axis is 1 before opset 13 and the last from then on: the same only for a matrix.
    const double axis = number_attribute(node, "axis", 1);
    if (kKind == Activation::softmax && axis != -1 && axis != rank_ - 1) {
      fail("only a softmax over the last axis is supported; give it axis=-1");
    }
    open_layer().activation = {kKind, number_attribute(node, "alpha", 0.01F)};
  }

  void read_flatten(const onnx::NodeProto& node) {
    if (number_attribute(node, "axis", 1) != 1) fail("only axis 1 is supported");
    if (!model_.layers.empty() && rank_ > 2) fail("merging rows after a layer is not supported");
    rank_ = 2;
  }

  void read_reshape(const onnx::NodeProto& node) {
    const Array target = convert(constant(node, 1), DType::i64);
    const std::span<std::int64_t> lengths = target.values<std::int64_t>();
    const std::int64_t width = lengths.empty() ? 0 : lengths.back();
    const bool keeps_rows = model_.layers.empty() || width == width_ || (width <= 0 && rank_ <= 2);
    if (lengths.empty() || lengths.size() > 2 || !keeps_rows) {
      fail("only a reshape to one row per sample is supported");
    }
    if (width > 0) width_ = width;
    rank_ = static_cast<int>(lengths.size());
  }

  std::map<std::string, const onnx::TensorProto*> constants_;
  Model model_;
  /// The value that the chain has reached, its rank, and its last length (zero if not yet known).
  std::string value_;
  int rank_ = 2;
  std::int64_t width_ = 0;
};

}  // namespace

Model read_onnx(const Array& bytes) {
  if (!std::in_range<int>(bytes.size())) fail("an ONNX file holds at most 2 GiB");
  onnx::ModelProto proto;
  if (!proto.ParseFromArray(bytes.data, static_cast<int>(bytes.size())) || !proto.has_graph()) {
    fail("this is no ONNX model, or it is cut short at byte {}", bytes.size());
  }
  return ChainReader(proto.graph()).model();
}

}  // namespace ferry::formats
