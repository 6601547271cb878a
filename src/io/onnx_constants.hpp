#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <map>
#include <memory>

#include "ferry/array.hpp"

namespace ferry::formats {

/// The values of a graph that do not depend on its input. Each is read once, when it is first used.
class OnnxConstants {
 public:
  /// External data must lie in the folder of `model`, or below it.
  OnnxConstants(const std::shared_ptr<onnx::ModelProto>& parsed, std::filesystem::path model);

  /// False, with nothing added, unless the node gives a constant.
  bool add(const onnx::NodeProto& node);
  [[nodiscard]] bool contains(const std::string& name) const { return by_name_.contains(name); }
  /// Throws unless that input of the node is a constant.
  [[nodiscard]] Array input_of(const onnx::NodeProto& node, int input) const;

 private:
  struct Constant {
    const onnx::TensorProto* tensor = nullptr;
    std::optional<Array> array;
  };

  Buffer owner_;
  std::filesystem::path model_;
  std::map<std::string, std::shared_ptr<Constant>> by_name_;
};

}  // namespace ferry::formats
