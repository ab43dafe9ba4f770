#pragma once

#include <cerrno>
#include <concepts>
#include <string>
#include <system_error>

#include <millrace/queue.hpp>

#include "queues/not_found.hpp"

namespace millrace::detail::sqlite {

/// Another connection kept the file locked for longer than this one would wait.
class busy_error : public queue_error {
 public:
  using queue_error::queue_error;
};

/// A write met a full disk, a quota or the limit on a file's size.
class space_error : public queue_error {
 public:
  using queue_error::queue_error;
};

/// What errors call a file.
struct file_label {
  // NOLINTNEXTLINE(google-explicit-constructor): most files are queues.
  file_label(const std::convertible_to<std::string> auto& path, const char* its_kind = "queue")
      : kind(its_kind), text(kind + " " + std::string(path)) {}

  std::string kind;
  std::string text;
};

/// The error for a fault of `file`.
template <class Error = queue_error>
[[nodiscard]] Error file_error(const file_label& file, const std::string& cause) {
  return Error(file.text + ": " + cause);
}

[[nodiscard]] inline busy_error locked_error(const file_label& file) {
  return file_error<busy_error>(file, "another process keeps the file locked");
}

[[nodiscard]] inline queue_not_found empty_file_error(const std::string& file) {
  return file_error<queue_not_found>(file, "the file is empty, not a millrace queue");
}

/// Throws the error for a system call that could not `action` the file.
[[noreturn]] inline void throw_errno(const file_label& file, const char* action, int code = errno) {
  if (code == ENOSPC) {
    throw file_error<space_error>(file, "the disk is full");
  }
  const std::string cause =
      std::string("can't ") + action + " it: " + std::generic_category().message(code);
  if (code == EDQUOT || code == EFBIG) {
    throw file_error<space_error>(file, cause);
  }
  throw file_error(file, cause);
}

}  // namespace millrace::detail::sqlite
