#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace millrace::detail {

[[noreturn]] inline void throw_errno(std::string_view what, int error = errno) {
  throw std::system_error(error, std::generic_category(), std::string(what));
}

/// Owns a file descriptor, or nothing.
///
/// Thread safety: as an int.
class descriptor {
 public:
  descriptor() = default;

  /// Takes the result of a system call, and throws std::system_error with `what` if it failed.
  descriptor(int result, std::string_view what) : number_(result) {
    if (result < 0) {
      throw_errno(what);
    }
  }

  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }

  ~descriptor() {
    if (number_ >= 0) {
      ::close(number_);
    }
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace millrace::detail
