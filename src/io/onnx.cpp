#include <algorithm>
#include <set>
#include <utility>

#include "io/formats.hpp"
#include "io/onnx_constants.hpp"
#include "runtime/arithmetic.hpp"
#include "runtime/host_convert.hpp"

namespace ferry::formats {
namespace {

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

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

Array scaled(const Array& array, double factor) {
  if (factor == 1) return array;
  if (!is_float(array.dtype)) fail("integer weights cannot be scaled by {}", factor);
  Array result = convert(array, promote(array.dtype));
  with_float_type(result.dtype, [&]<class T>() {
    for (T& value : result.values<T>()) value *= static_cast<T>(factor);
  });
  return result;
}

/// A classifier also gives labels, which are made from its scores by an ArgMax or a Binarizer.
std::string output_of(const onnx::GraphProto& graph) {
  std::set<std::string> labels;
  const auto is_label = [&](const std::string& name) { return labels.contains(name); };
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.op_type() == "ArgMax" || node.op_type() == "Binarizer" ||
        std::ranges::any_of(node.input(), is_label)) {
      labels.insert(node.output().begin(), node.output().end());
    }
  }
  std::vector<std::string> scores;
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (!is_label(output.name())) scores.push_back(output.name());
  }
  if (scores.size() != 1) fail("expected one output besides any labels, found {}", scores.size());
  return scores[0];
}

/// The values that `output` is computed from, leaving out what only works out a shape.
std::set<std::string> sources_of(const std::string& output, const onnx::GraphProto& graph) {
  std::set<std::string> needed{output};
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    const onnx::NodeProto& node = graph.node(i);
    if (node.output_size() == 0 || !needed.contains(node.output(0))) continue;
    const int inputs =
        std::min(node.input_size(), node.op_type() == "Reshape" ? 1 : node.input_size());
    needed.insert(node.input().begin(), node.input().begin() + inputs);
  }
  return needed;
}

/// The version of the standard operators that a model uses.
std::int64_t opset_of(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
    if (is_standard(set.domain())) return set.version();
  }
  return 1;
}

/// Follows one value from the graph's input to its output, collecting layers on the way.
class ChainReader {
 public:
  ChainReader(const std::shared_ptr<onnx::ModelProto>& parsed, const std::filesystem::path& path)
      : opset_(opset_of(*parsed)),
        output_(output_of(parsed->graph())),
        needed_(sources_of(output_, parsed->graph())),
        constants_(parsed, path) {
    const onnx::GraphProto& graph = parsed->graph();
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (constants_.contains(input.name())) continue;
      if (!value_.empty()) {
        fail("expected one input, found {} and {}", shown(value_), shown(input.name()));
      }
      value_ = input.name();
      if (!input.type().tensor_type().has_shape()) continue;
      const onnx::TensorShapeProto& shape = input.type().tensor_type().shape();
      rank_ = shape.dim_size();
      batch_ = rank_ < 2 ? 1 : shape.dim(0).dim_value();
    }
    for (int i = 0; i < graph.node_size(); ++i) {
      const onnx::NodeProto& node = graph.node(i);
      within(fmt::format("node {} ({})", i, shown(node.op_type())), [&] { read_node(node); });
    }
    if (output_ != value_) fail("expected the output to be the end of the chain of layers");
  }

  [[nodiscard]] const Model& model() const { return model_; }

 private:
  void read_node(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    if (node.output_size() == 0) fail("it has no output");
    if (constants_.add(node)) return;
    producers_[node.output(0)] = &node;
    if (!needed_.contains(node.output(0))) return;
    if (op == "Sub" && is_complement(node)) return;
    const Reader read = reader_for(node);
    const bool swapped =
        (op == "Add" || op == "Concat") && node.input_size() == 2 && node.input(1) == value_;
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
        {"Squeeze", &ChainReader::read_squeeze},
        {"Cast", &ChainReader::read_cast},
        {"Concat", &ChainReader::read_both_classes},
        {"Dropout", &ChainReader::read_dropout},
        {"ai.onnx.ml.ZipMap", &ChainReader::read_activation<Activation::none>},
        {"Identity", &ChainReader::read_activation<Activation::none>}};
    const auto found = kReaders.find(
        is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type());
    if (found == kReaders.end()) {
      fail(
          "this operator is not supported; expected Gemm, MatMul, Add, Relu, LeakyRelu, Sigmoid, "
          "Tanh, Softmax, Flatten, Reshape, Squeeze, Cast, Dropout or Identity");
    }
    return found->second;
  }

  /// The last layer, which must not have its activation yet.
  Layer& open_layer() {
    if (model_.layers.empty() || model_.layers.back().activation.kind != Activation::none) {
      fail("expected it right after a Gemm, a MatMul or its Add");
    }
    return model_.layers.back();
  }

  /// Whether an axis is the one that holds a sample's values, and only those.
  [[nodiscard]] bool spans_one_sample(double axis) const {
    return !is_regrouped_ && (axis == -1 || axis == rank_ - 1);
  }

  void read_product(const onnx::NodeProto& node) {
    if (std::ssize(model_.layers) == kMostTensors) fail("expected at most {} layers", kMostTensors);
    const Array matrix = scaled(constants_.input_of(node, 1), number_attribute(node, "alpha", 1));
    if (matrix.rank() != 2) {
      fail("expected a matrix of weights, found shape {}", to_string(matrix.shape));
    }
    if (matrix.dtype == DType::boolean) fail("expected numbers as weights, found truth values");
    if (matrix.dtype == DType::i64) fail("the weights are int64, and ferry computes in int32");
    if (number_attribute(node, "transA", 0) != 0) fail("transA is not supported");
    const bool by_output = number_attribute(node, "transB", 0) != 0;
    const Layer& layer =
        model_.layers.emplace_back(Layer{by_output ? matrix : Array(matrix, matrix.transposed())});
    if (width_ > 0 && width_ != layer.inputs()) {
      fail("it takes {} inputs, but is given {}", layer.inputs(), width_);
    }
    width_ = layer.outputs();
    is_regrouped_ = false;
    if (node.input_size() > 2 && !node.input(2).empty()) {
      set_bias(scaled(constants_.input_of(node, 2), number_attribute(node, "beta", 1)));
    }
  }

  void read_add(const onnx::NodeProto& node) {
    const Array bias = constants_.input_of(node, node.input(0) == value_ ? 1 : 0);
    // Up to opset 6, an attribute says where the bias's axes start.
    const int last_axes = rank_ - bias.rank();
    if (bias.size() > 1 &&
        (is_regrouped_ || number_attribute(node, "axis", last_axes) != last_axes)) {
      fail("only a bias along the last axis, with one sample in each row, is supported");
    }
    set_bias(bias);
  }

  void set_bias(const Array& values) {
    Layer& layer = open_layer();
    if (values.dtype == DType::boolean) fail("expected numbers as a bias, found truth values");
    if (layer.bias) fail("the layer has a bias already");
    const bool is_row = values.size() == 1 ||
                        (values.size() == layer.outputs() && values.shape[-1] == layer.outputs());
    if (!is_row) {
      fail("expected a bias of {} values, found shape {}", layer.outputs(),
           to_string(values.shape));
    }
    rank_ = std::max(rank_, values.rank());
    layer.bias = Array(
        values, View(values.data, values.dtype, {layer.outputs()}, {values.size() == 1 ? 0 : 1}));
  }

  template <Activation::Kind kKind>
  void read_activation(const onnx::NodeProto& node) {
    if (kKind == Activation::none) return;
    if (kKind == Activation::softmax &&
        !spans_one_sample(number_attribute(node, "axis", opset_ < 13 ? 1 : -1))) {
      fail("only a softmax over the last axis, with one sample in each row, is supported");
    }
    open_layer().activation = {kKind, number_attribute(node, "alpha", 0.01F)};
  }

  void read_cast(const onnx::NodeProto& node) {
    const auto to = static_cast<int>(std::clamp(number_attribute(node, "to", 0), 0.0, 99.0));
    using Types = onnx::TensorProto;
    const bool keeps_floats = model_.layers.empty() || is_float(model_.layers.back().weights.dtype);
    if (!keeps_floats || (to != Types::FLOAT && to != Types::DOUBLE && to != Types::FLOAT16 &&
                          to != Types::BFLOAT16)) {
      fail("only a cast from one type of float to another is supported");
    }
  }

  void read_dropout(const onnx::NodeProto& node) {
    const bool has_mode = node.input_size() > 2 && !node.input(2).empty();
    const bool trains =
        has_mode ? !is_number(node, 2, 0) : opset_ < 7 && number_attribute(node, "is_test", 0) == 0;
    if (trains) fail("export the model for inference, not for training");
  }

  [[nodiscard]] bool is_number(const onnx::NodeProto& node, int input, double wanted) const {
    if (!constants_.contains(node.input(input))) return false;
    const Array number = convert(constants_.input_of(node, input), DType::f64);
    return number.size() == 1 && *number.as<double>() == wanted;
  }

  /// Whether a Sub takes the chain's value from one.
  [[nodiscard]] bool is_complement(const onnx::NodeProto& node) const {
    return node.op_type() == "Sub" && node.input_size() == 2 && node.input(1) == value_ &&
           is_number(node, 0, 1);
  }

  /// A binary classifier ends with (1 - p, p), where p = sigmoid(z). That is the softmax of (0, z).
  void read_both_classes(const onnx::NodeProto& node) {
    const auto first = producers_.find(node.input(0));
    if (node.input_size() != 2 || node.input(1) != value_ || first == producers_.end() ||
        !is_complement(*first->second) || !spans_one_sample(number_attribute(node, "axis", 0)) ||
        model_.layers.empty() || model_.layers.back().outputs() != 1 ||
        model_.layers.back().activation.kind != Activation::sigmoid) {
      fail("only the two probabilities of a binary classifier can be joined");
    }
    const auto after_zeros = [](const Array& second) {
      Spec spec = second.spec();
      spec.shape[0] = 2;
      Array both(spec);
      std::fill_n(both.as<std::byte>(), both.bytes(), std::byte{0});
      convert_on_host(second, both.slice(0, 1, 1));
      return both;
    };
    Layer& layer = model_.layers.back();
    layer.weights = after_zeros(layer.weights);
    if (layer.bias) layer.bias = after_zeros(*layer.bias);
    layer.activation = {Activation::softmax};
    width_ = 2;
  }

  void read_flatten(const onnx::NodeProto& node) {
    const double axis = number_attribute(node, "axis", 1);
    if ((axis < 0 ? axis + rank_ : axis) != 1) fail("only axis 1 is supported");
    is_regrouped_ = is_regrouped_ || (!model_.layers.empty() && rank_ == 1);
    if (!model_.layers.empty() && rank_ > 2) fail("merging rows after a layer is not supported");
    rank_ = 2;
  }

  void read_squeeze(const onnx::NodeProto& node) {
    if (node.output(0) != output_) fail("it is supported only as the last step");
  }

  void read_reshape(const onnx::NodeProto& node) {
    // With a batch of any size, the shape is joined from that size and a constant.
    const auto joined = node.input_size() > 1 ? producers_.find(node.input(1)) : producers_.end();
    const bool has_batch = joined != producers_.end() && joined->second->op_type() == "Concat" &&
                           joined->second->input_size() == 2;
    const Array target =
        convert(constants_.input_of(has_batch ? *joined->second : node, 1), DType::i64);
    std::vector<std::int64_t> lengths(has_batch ? 1 : 0, 0);
    lengths.insert(lengths.end(), target.as<std::int64_t>(),
                   target.as<std::int64_t>() + target.size());
    // scikit-learn ends a regressor with one column, however many targets it has.
    if (node.output(0) == output_ && lengths == std::vector<std::int64_t>{-1, 1}) return;
    const std::int64_t width = lengths.empty() ? 0 : lengths.back();
    const bool keeps_rows = model_.layers.empty() || width == width_ || (width <= 0 && rank_ <= 2);
    if (lengths.empty() || lengths.size() > 2 || !keeps_rows) {
      fail("only a reshape to one row per sample is supported");
    }
    // A zero keeps that axis's length, and -1 stands for whatever is left.
    const std::int64_t rows = lengths.size() == 1 ? 1 : lengths[0];
    const bool has_row_each = !has_batch && (rows == 0 ? rank_ == 2 : rows == batch_);
    const bool keeps_width =
        width > 0 || (width == 0 ? std::ssize(lengths) == rank_ : has_row_each);
    is_regrouped_ = is_regrouped_ || (!model_.layers.empty() && !keeps_width);
    if (width > 0) width_ = width;
    rank_ = static_cast<int>(lengths.size());
  }

  std::int64_t opset_;
  std::string output_;
  std::set<std::string> needed_;
  OnnxConstants constants_;
  std::map<std::string, const onnx::NodeProto*> producers_;
  Model model_;
  /// The value that the chain has reached, its rank, and its last length (zero if not yet known).
  std::string value_;
  int rank_ = 2;
  std::int64_t width_ = 0;
  /// Zero if the model takes any number of samples.
  std::int64_t batch_ = 0;
  /// The values keep their order, but its rows may no longer be the samples.
  bool is_regrouped_ = false;
};

}  // namespace

Model read_onnx(const Array& bytes, const std::filesystem::path& path) {
  if (!std::in_range<int>(bytes.size())) fail("an ONNX file holds at most 2 GiB");
  const auto proto = std::make_shared<onnx::ModelProto>();
  if (!proto->ParseFromArray(bytes.data, static_cast<int>(bytes.size())) || !proto->has_graph()) {
    fail("this is no ONNX model, or it is cut short at byte {}", bytes.size());
  }
  return ChainReader(proto, path).model();
}

}  // namespace ferry::formats
