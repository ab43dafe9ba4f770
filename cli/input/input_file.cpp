#include "input/input_file.hpp"

#include <chrono>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "io/waiting.hpp"

namespace millrace::cli {

input_file::input_file(const std::string& path)
    : failure_("can't read " + (path == "-" ? "standard input" : path)),
      file_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY), failure_) {
  struct stat kind{};
  ::fstat(file_.get(), &kind);
  if (S_ISDIR(kind.st_mode)) {
    throw_errno(failure_, EISDIR);
  }
  if (S_ISREG(kind.st_mode)) {
    start_ = ::lseek(file_.get(), 0, SEEK_CUR);
  }
}

bool input_file::wait(interval limit, const std::stop_token& stop) const {
  return wait_for(file_.get(), POLLIN, limit.after(std::chrono::steady_clock::now()), stop);
}

std::string_view input_file::read(std::span<char> buffer) const {
  return read_some(file_.get(), buffer, failure_);
}

std::string_view input_file::read_at(std::size_t offset, std::span<char> buffer) const {
  const ssize_t count = ::pread(file_.get(), buffer.data(), buffer.size(),
                                start_.value_or(0) + static_cast<off_t>(offset));
  if (count < 0) {
    throw_errno(failure_);
  }
  return {buffer.data(), static_cast<std::size_t>(count)};
}

}  // namespace millrace::cli
