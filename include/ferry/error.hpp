#pragma once

#include <stdexcept>
#include <string>

namespace ferry {

/// The root of everything ferry throws, apart from std::bad_alloc for host memory.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument or a file holds something that cannot be used.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An array has an element type that the operation does not take.
class TypeError : public InputError {
 public:
  using InputError::InputError;
};

/// The operating system refused to read or write a file.
class FileError : public InputError {
 public:
  FileError(const std::string& message, int error_number)
      : InputError(message), error_number_(error_number) {}

  /// The `errno` value behind the failure.
  [[nodiscard]] int error_number() const { return error_number_; }

 private:
  int error_number_;
};

/// A device is missing or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A device has too little free memory. It stays usable.
class OutOfMemory : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

}  // namespace ferry
