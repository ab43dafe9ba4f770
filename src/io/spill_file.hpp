#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "io/descriptor.hpp"

namespace millrace::detail {

/// Bytes that are too many for memory, kept in TMPDIR. The file has no name, so its space comes
/// back however the process ends. Each call that fails throws std::system_error.
///
/// Thread safety: any number of threads may call the const members at once.
class spill_file {
 public:
  /// `subject` is what errors call the bytes, such as "a large message".
  explicit spill_file(std::string subject) : subject_(std::move(subject)) {
    std::error_code error;
    std::string path = std::filesystem::temp_directory_path(error) / "millrace-XXXXXX";
    const std::string failure = write_failure();
    if (error) {
      throw std::system_error(error, failure);
    }
    file_ = descriptor(::mkostemp(path.data(), O_CLOEXEC), failure);
    ::unlink(path.c_str());
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// If it throws, the file may have gained the start of `bytes`.
  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      if (const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size()); count >= 0) {
        bytes.remove_prefix(static_cast<std::size_t>(count));
        size_ += static_cast<std::size_t>(count);
      } else if (const int error = errno; error != EINTR) {
        throw_errno(write_failure(), error);
      }
    }
  }

  /// As much from `offset` on as `buffer` can take. The result lies in `buffer`.
  [[nodiscard]] std::string_view read(std::size_t offset, std::span<char> buffer) const {
    return read_exactly(offset,
                        buffer.first(std::min(buffer.size(), size_ - std::min(offset, size_))));
  }

  /// Fills `buffer`, from bytes that the file has already. Another thread may append meanwhile.
  [[nodiscard]] std::string_view read_exactly(std::size_t offset, std::span<char> buffer) const {
    const std::size_t wanted = buffer.size();
    for (std::size_t done = 0; done < wanted;) {
      const ssize_t count = ::pread(file_.get(), buffer.data() + done, wanted - done,
                                    static_cast<off_t>(offset + done));
      if (count > 0) {
        done += static_cast<std::size_t>(count);
      } else if (const int error = count == 0 ? EIO : errno; error != EINTR) {
        throw_errno("can't read " + subject_ + " back from TMPDIR", error);
      }
    }
    return {buffer.data(), wanted};
  }

  [[nodiscard]] std::string contents() const {
    std::string bytes(size_, '\0');
    bytes.resize(read(0, bytes).size());
    return bytes;
  }

 private:
  [[nodiscard]] std::string write_failure() const {
    return "can't keep " + subject_ + " in TMPDIR";
  }

  std::string subject_;
  descriptor file_;
  std::size_t size_ = 0;
};

}  // namespace millrace::detail
