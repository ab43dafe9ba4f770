#include "io/system_calls.hpp"

#include <cerrno>
#include <cstddef>

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

namespace millrace::cli {
namespace {

// An inherited descriptor may be non-blocking, and its mode is shared, so not ours to change.
void prepare_to_retry(int file, short event, std::string_view what) {
  if (errno == EAGAIN) {
    pollfd wanted{.fd = file, .events = event, .revents = 0};
    ::poll(&wanted, 1, -1);
  } else if (errno != EINTR) {
    throw_errno(what);
  }
}

}  // namespace

pipe_ends make_pipe() {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) {
    throw_errno("can't create a pipe");
  }
  return {.read = descriptor(ends[0], {}), .write = descriptor(ends[1], {})};
}

int events_of(int file, short wanted) {
  pollfd asked{.fd = file, .events = wanted, .revents = 0};
  while (::poll(&asked, 1, 0) < 0 && errno == EINTR) {
  }
  return asked.revents;
}

std::string_view read_some(int from, std::span<char> buffer, std::string_view what) {
  for (;;) {
    if (const ssize_t count = ::read(from, buffer.data(), buffer.size()); count >= 0) {
      return {buffer.data(), static_cast<std::size_t>(count)};
    }
    prepare_to_retry(from, POLLIN, what);
  }
}

void write_all(int to, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    if (const ssize_t count = ::write(to, bytes.data(), bytes.size()); count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else {
      prepare_to_retry(to, POLLOUT, what);
    }
  }
}

}  // namespace millrace::cli
