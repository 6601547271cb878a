// The compiled half of the package. python/ferry holds the documented functions that call it.

#include "classes.hpp"
#include "ferry/trace.hpp"

namespace ferry::python {
namespace {

using namespace nb::literals;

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
    return nb::int_(call.perform(chosen, [&] { return checksum(queue, bytes.view(), algorithm); }));
  });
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
