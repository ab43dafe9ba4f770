#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <string>
#include <string_view>

namespace millrace::detail {

/// The scheme of a queue's address in lower case, or nothing if the address is a file's path.
///
/// A URI parser can't tell the two apart: it refuses the path `my jobs.db`, and would leave an
/// address with a stray character in its password to be taken for a file's name.
[[nodiscard]] inline std::string scheme_of(std::string_view address) {
  const std::size_t end = address.find("://");
  if (end == std::string_view::npos || address.find_first_of(":/") < end) {
    return {};
  }
  std::string scheme(address.substr(0, end));
  std::ranges::transform(scheme, scheme.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  return scheme;
}

}  // namespace millrace::detail
