#pragma once

#include <span>
#include <string_view>

#include "io/descriptor.hpp"

namespace millrace::cli {

using detail::descriptor;
using detail::throw_errno;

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
