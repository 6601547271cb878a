// The compiled half of the package. python/ferry holds the documented functions that call it.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.hpp"
#include "ferry/trace.hpp"
#include "movable.hpp"

namespace ferry::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

void set_error(nb::handle type, const std::exception& error) {
  // A message may hold a file's name, which need not be UTF-8.
  PyErr_SetObject(type.ptr(), nb::steal(PyUnicode_DecodeFSDefault(error.what())).ptr());
}

void translate(const std::exception_ptr& thrown, void* device_error) {
  try {
    std::rethrow_exception(thrown);
  } catch (const FileError& error) {
    const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what()));
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.error_number(), message).ptr());
  } catch (const TypeError& error) {
    set_error(PyExc_TypeError, error);
  } catch (const InputError& error) {
    set_error(PyExc_ValueError, error);
  } catch (const OutOfMemory& error) {
    set_error(PyExc_MemoryError, error);
  } catch (const DeviceError& error) {
    set_error(static_cast<PyObject*>(device_error), error);
  }
}

nb::object call_gemm(nb::handle a, nb::handle b, nb::handle out, double alpha, double beta,
                     nb::handle device, std::string_view variant) {
  if (beta != 0 && out.is_none()) throw InputError("gemm: beta scales out, so out must be given");
  const Borrowed left(a);
  const Borrowed right(b);
  Call call(left, &right, out);
  const Spec result = gemm_result(left.view().spec(), right.view().spec());
  const double operations = 2.0 * element_count(result.shape) * left.view().shape[-1];
  return call.on_named(device, result, operations, [&](const Device& chosen) {
    return call.run(chosen, result, [&](const Queue& queue, const View& c) {
      gemm(queue, left.view(), right.view(), c, {alpha, beta, std::string(variant)});
    });
  });
}

nb::object call_sobel(nb::handle image, nb::handle out, double scale, std::string_view anchor,
                      nb::handle device) {
  const Borrowed pixels(image);
  Call call(pixels, nullptr, out);
  const Spec result = sobel_result(pixels.view().spec());
  return call.on_named(device, result, 0, [&](const Device& chosen) {
    return call.run(chosen, result, [&](const Queue& queue, const View& edges) {
      sobel(queue, pixels.view(), edges, {scale, parse_anchor(anchor)});
    });
  });
}

nb::object call_checksum(nb::handle data, nb::handle out, std::string_view name,
                         nb::handle device) {
  const Algorithm algorithm = parse_algorithm(name);
  const Borrowed bytes(data, Borrowed::kReadBytes);
  Call call(bytes, nullptr, out);
  return call.on_named(device, {}, 0, [&](const Device& chosen) -> nb::object {
    if (!out.is_none()) {
      return call.run(chosen, {}, [&](const Queue& queue, const View& result) {
        checksum(queue, bytes.view(), result, algorithm);
      });
    }
    const Queue queue = call.queue_on(chosen);
    return nb::int_(unlocked([&] { return checksum(queue, bytes.view(), algorithm); }));
  });
}

template <Csr (*kFactory)(const Dims&, const ConstView&, const ConstView&, const ConstView&)>
Csr make_csr(const std::vector<std::int64_t>& lengths, nb::handle first, nb::handle second,
             nb::handle third) {
  Dims shape;
  for (const std::int64_t length : lengths) shape.push_back(length);
  const Borrowed outer(first);
  const Borrowed inner(second);
  const Borrowed values(third);
  return unlocked([&] { return kFactory(shape, outer.view(), inner.view(), values.view()); });
}

class Sparse : public Movable<SparseMatrix> {
 public:
  static Sparse plan(const Csr& matrix, std::string_view device, const std::string& variant) {
    std::optional<Demand> of_vector;
    if (device == "auto" && variant == "auto") {
      const Array x(Buffer(), View(nullptr, matrix.dtype(), {matrix.cols()}, {1}));
      of_vector = demand_of(spmv_job(matrix, x));
      of_vector->calls = kCallsOfAPlan;
    }
    const auto first = [&] {
      return SparseMatrix(of_vector ? remember(ferry::choose_device(*of_vector)) : Device(device),
                          matrix, variant);
    };
    return {unlocked(first), of_vector};
  }

  nb::object call(nb::handle x, nb::handle out, double alpha, double beta, bool transpose,
                  bool conjugate) {
    if (beta != 0 && out.is_none()) throw InputError("spmv: beta scales out, so out must be given");
    const Borrowed input(x);
    Call call(input, nullptr, out);
    const Spec result = result_for(input.view().spec(), transpose);
    const auto run = [&](const SparseMatrix& plan) {
      return call.run(plan.device(), result, [&](const Queue& queue, const View& y) {
        plan.multiply(queue, input.view(), y, {alpha, beta, transpose, conjugate});
      });
    };
    if (!of_vector_) return run(*this);
    const std::int64_t sides = result.shape.rank() == 2 ? result.shape[1] : 1;
    Demand demand = call.demand(result, of_vector_->operations * sides);
    demand.planned_bytes = of_vector_->planned_bytes;
    demand.calls = kCallsOfAPlan;
    return where_quickest(demand, [&](const Device& chosen) {
      const SparseMatrix now = latest();
      return run(move_to(chosen, [&] { return SparseMatrix(chosen, now.matrix()); }));
    });
  }

  void replace_values(nb::handle data) {
    const Borrowed values(data);
    const std::optional<Device> home = values.view().device;
    change_each([&](SparseMatrix& plan) {
      const Queue queue = Call(values, nullptr, nb::none()).queue_on(plan.device());
      std::optional<Array> fetched;
      if (of_vector_ && home && home != plan.device()) fetched = values.to_host();
      unlocked([&] { plan.set_values(queue, fetched ? ConstView(*fetched) : values.view()); });
    });
  }

 private:
  Sparse(const SparseMatrix& first, std::optional<Demand> of_vector)
      : Movable(first), of_vector_(of_vector) {}

  /// Of a product with one vector. Absent unless each call chooses its device.
  std::optional<Demand> of_vector_;
};

void bind_sparse(nb::module_& module) {
  nb::class_<Csr>(module, "Csr")
      .def_static("from_rows", make_csr<Csr::from_rows>)
      .def_static("from_columns", make_csr<Csr::from_columns>)
      .def_static("from_coordinates", make_csr<Csr::from_coordinates>)
      .def_prop_ro("shape", [](const Csr& matrix) { return tuple_of(matrix.shape()); })
      .def("release_arrays", [](const Csr& matrix) {
        // The arrays are the matrix's own, so it must not be used again.
        const auto owner = std::make_shared<Csr>(matrix);
        const auto exported = [&](const ConstView& list, DType dtype) {
          const View own(const_cast<void*>(list.data), dtype, list.shape, list.strides);
          return export_array(list.dtype == dtype ? Array(Buffer(owner), own)
                                                  : convert(list, dtype));
        };
        const DType index = matrix.entries() <= INT32_MAX ? DType::i32 : DType::i64;
        return nb::make_tuple(exported(matrix.values(), matrix.dtype()),
                              exported(matrix.columns(), index),
                              exported(matrix.row_starts(), index));
      });
  module.def("read_sparse", [](const Path& path) {
    Warnings warnings;
    const Csr matrix = unlocked([&] { return read_sparse(path, &warnings); });
    return nb::make_tuple(matrix, warnings);
  });

  nb::class_<Sparse>(module, "SparseMatrix")
      .def(
          "__init__",
          [](Sparse* self, const Csr& matrix, std::string_view device, const std::string& variant) {
            new (self) Sparse(Sparse::plan(matrix, device, variant));
          })
      .def("multiply", &Sparse::call, "x"_a.none(), "out"_a.none(), "alpha"_a, "beta"_a,
           "transpose"_a, "conjugate"_a)
      .def("set_values", &Sparse::replace_values)
      .def_prop_ro("shape", [](const Sparse& matrix) { return tuple_of(matrix.shape()); })
      .def_prop_ro("bytes",
                   [](const Sparse& matrix) {
                     return unlocked([plan = matrix.latest()] { return plan.bytes(); });
                   })
      .def_prop_ro("storage",
                   [](const Sparse& matrix) {
                     return unlocked([plan = matrix.latest()] { return plan.storage(); });
                   })
      .def_prop_ro("entries", &SparseMatrix::entries)
      .def_prop_ro("dtype", [](const Sparse& matrix) { return name_of(matrix.dtype()); })
      .def_prop_ro("device", [](const Sparse& matrix) { return matrix.device().name(); });
}

class Network : public Movable<MLP> {
 public:
  Network(const MLP& first, bool chooses) : Movable(first), chooses_(chooses) {
    for (const Layer& layer : model().layers) weights_ += layer.weights.size();
  }

  nb::object call(nb::handle x, nb::handle out) {
    const Borrowed input(x);
    Call call(input, nullptr, out);
    const Spec result = result_for(input.view().spec());
    const auto run = [&](const MLP& plan) {
      return call.run(plan.device(), result,
                      [&](const Queue& queue, const View& y) { plan.run(queue, input.view(), y); });
    };
    if (!chooses_) return run(*this);
    const std::int64_t batch = input.view().size() / inputs();
    Demand demand = call.demand(result, 2 * weights_ * batch);
    demand.planned_bytes = weights_ * size_of(result.dtype);
    demand.calls = kCallsOfAPlan;
    return where_quickest(demand, [&](const Device& chosen) {
      return run(move_to(chosen, [&, &layers = model()] { return MLP(chosen, layers); }));
    });
  }

 private:
  bool chooses_;
  double weights_ = 0;
};

void make_mlp(Network* self, const nb::list& weights, const nb::list& biases,
              const std::vector<std::string>& activations, bool takes_leading_outputs,
              nb::handle device, const std::string& variant) {
  Model model{.layers = {}, .takes_leading_outputs = takes_leading_outputs};
  std::optional<Device> home;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const nb::object given = weights[i];
    const nb::object bias = biases[i];
    const Borrowed matrix(given);
    if (!home) home = matrix.view().device;
    Layer& layer = model.layers.emplace_back(
        Layer{matrix.to_host(), {}, Activation::parse(activations.at(i))});
    if (!bias.is_none()) layer.bias = Borrowed(bias).to_host();
  }
  const Device chosen = choose_device(device, home);
  new (self) Network(unlocked([&] { return MLP(chosen, model, variant); }),
                     is_automatic(device) && variant == "auto");
}

Network load_mlp(const Path& path, const std::optional<std::string>& activation,
                 const std::optional<std::string>& final_activation, nb::handle device) {
  ModelOptions options;
  if (activation) options.activation = Activation::parse(*activation);
  if (final_activation) options.final_activation = Activation::parse(*final_activation);
  const Device chosen = choose_device(device);
  return {unlocked([&] { return MLP(chosen, read_model(path, options)); }), is_automatic(device)};
}

void bind_mlp(nb::module_& module) {
  nb::class_<Network>(module, "MLP")
      .def("__init__", make_mlp, "weights"_a, "biases"_a, "activations"_a,
           "takes_leading_outputs"_a, "device"_a.none(), "variant"_a)
      .def_static("load", load_mlp, "path"_a, "activation"_a.none(), "final_activation"_a.none(),
                  "device"_a.none())
      .def("run", &Network::call, "x"_a.none(), "out"_a.none())
      .def_prop_ro("widths", [](const Network& network) { return to_string(network.model()); })
      .def_prop_ro("activations",
                   [](const Network& network) {
                     std::vector<std::string> names;
                     for (const Layer& layer : network.model().layers) {
                       names.push_back(to_string(layer.activation));
                     }
                     return names;
                   })
      .def_prop_ro("inputs", &MLP::inputs)
      .def_prop_ro("outputs", &MLP::outputs)
      .def_prop_ro("dtype", [](const Network& network) { return name_of(network.dtype()); })
      .def_prop_ro("device", [](const Network& network) { return network.device().name(); });
}

void bind(nb::module_& module) {
  // Objects that a program still holds at exit are no leak worth a warning.
  nb::set_leak_warnings(false);
  PyObject* device_error = PyErr_NewExceptionWithDoc(
      "ferry.DeviceError", "A device is missing or has failed.", PyExc_RuntimeError, nullptr);
  module.attr("DeviceError") = nb::handle(device_error);
  nb::register_exception_translator(translate, device_error);

  module.attr("version") = version();
  module.def("devices_json", [] { return unlocked([] { return to_json(devices()); }); });
  module.def("set_threads", set_threads);
  module.def("gemm", call_gemm, "a"_a.none(), "b"_a.none(), "out"_a.none(), "alpha"_a, "beta"_a,
             "device"_a.none(), "variant"_a);
  module.def("sobel", call_sobel, "image"_a.none(), "out"_a.none(), "scale"_a, "anchor"_a,
             "device"_a.none());
  module.def("checksum", call_checksum, "data"_a.none(), "out"_a.none(), "algorithm"_a,
             "device"_a.none());
  module.def("last_choice", last_choice);
  nb::class_<Trace>(module, "Trace").def(nb::init<const Path&>()).def("finish", &Trace::finish);
  module.def("read_image", [](const Path& path) {
    return export_array(unlocked([&] { return read_image(path); }));
  });
  module.def("write_image", [](const Path& path, nb::handle image) {
    const Array pixels = Borrowed(image).to_host();
    unlocked([&] { write_image(path, pixels); });
  });
  bind_sparse(module);
  bind_mlp(module);
}

}  // namespace
}  // namespace ferry::python

NB_MODULE(_core, module) { ferry::python::bind(module); }
