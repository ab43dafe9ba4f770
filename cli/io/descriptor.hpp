#pragma once

#include <cerrno>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <unistd.h>

namespace millrace::cli {

[[noreturn]] inline void throw_errno(std::string_view what, int error = errno) {
  throw std::system_error(error, std::generic_category(), std::string(what));
}

/// Owns a file descriptor, or nothing.
///
/// Thread safety: as an int.
class descriptor {
 public:
  descriptor() = default;

  /// Takes the result of a system call, and throws `what` with errno if the call failed.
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

struct pipe_ends {
  descriptor read;
  descriptor write;
};

[[nodiscard]] pipe_ends make_pipe();

/// What poll reports now, without waiting: any of `wanted`, POLLHUP and POLLERR.
[[nodiscard]] int events_of(int file, short wanted);

/// Waits for at least one byte. The result lies in `buffer`, and is empty at the end of the input.
[[nodiscard]] std::string_view read_some(int from, std::span<char> buffer, std::string_view what);

void write_all(int to, std::string_view bytes, std::string_view what);

}  // namespace millrace::cli
