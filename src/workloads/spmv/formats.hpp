#pragma once

#include "runtime/backend.hpp"
#include "workloads/spmv/jds.hpp"
#include "workloads/spmv/packed/values.hpp"

// The part of the back-end seam for sparse formats besides compressed rows. Analysis and packing
// are done above it; a back end keeps the arrays and has the kernels.
namespace ferry::backend {

/// Many queues may use it at once. It has values before its first product.
template <class Values>
class FormatPlan {
 public:
  virtual ~FormatPlan() = default;
  virtual void set_values(const ferry::Queue& queue, const Values& values) = 0;
  virtual void multiply(Queue& queue, const SpmvCall& call) const = 0;
};

using JdsPlan = FormatPlan<Array>;

/// A call's strides count real numbers.
class PackedPlan : public FormatPlan<packed::Values> {
 public:
  /// The memory that the next values' `data` are packed into.
  virtual Array room_for_values(const ferry::Queue& queue, const Spec& spec) = 0;
};

/// `dtype` is float32 or float64: for a complex matrix, the type of its parts.
class SpmvFormats {
 public:
  virtual ~SpmvFormats() = default;
  virtual packed::Limits limits(const ferry::Queue& queue, DType dtype) = 0;
  /// The pattern outlives its plan.
  virtual std::unique_ptr<PackedPlan> plan(const ferry::Queue& queue,
                                           const packed::Pattern& pattern, DType dtype) = 0;
  virtual std::unique_ptr<JdsPlan> plan(const ferry::Queue& queue, const Jds& pattern,
                                        DType dtype) = 0;
};

}  // namespace ferry::backend
