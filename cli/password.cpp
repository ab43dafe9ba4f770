#include "password.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <system_error>

#include <fcntl.h>

#include <fmt/core.h>

#include "input/line_reader.hpp"
#include "io/system_calls.hpp"

namespace millrace::cli {
namespace {

// No URI parser will do: the password in a malformed address is a secret too, and so is one in an
// error that quotes an address.
std::string_view password_in(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  const std::size_t at = text.rfind('@');
  if (scheme_end == std::string_view::npos || at == std::string_view::npos) {
    return {};
  }
  const std::size_t colon = text.find(':', scheme_end + 1);
  return colon < at ? text.substr(colon + 1, at - colon - 1) : std::string_view();
}

}  // namespace

std::string read_password_file(const std::string& path) {
  const std::string failure = "--password-file: can't read " + path;
  const descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC), failure);
  std::array<char, 4096> buffer;
  std::string first;
  line_reader lines(framing::lines, buffer.size(), [&](std::string_view line, std::uint64_t) {
    first = first.empty() ? line : first;
  });
  try {
    // The file may be a pipe, which gives a line in pieces.
    for (std::string_view piece;
         first.empty() && !(piece = read_some(file.get(), buffer, failure)).empty();) {
      lines.feed(piece);
    }
    lines.finish();
  } catch (const std::system_error&) {
    throw;
  } catch (const std::runtime_error&) {
    throw std::runtime_error(failure + ": it must be UTF-8, in lines of at most 4096 bytes");
  }
  if (first.empty()) {
    throw std::runtime_error("--password-file: " + path + " is empty");
  }
  return first;
}

std::string without_password(std::string text) {
  if (const std::string_view password = password_in(text); !password.empty()) {
    text.replace(static_cast<std::size_t>(password.data() - text.data()), password.size(), "***");
  }
  return text;
}

std::string delimited_password_in(std::string_view address) {
  const std::string_view password = password_in(address);
  return password.empty() ? "" : fmt::format(":{}@", password);
}

void hide_passwords(std::span<char* const> arguments) {
  for (char* const argument : arguments) {
    if (const std::string_view password = password_in(argument); !password.empty()) {
      std::fill_n(argument + (password.data() - argument), password.size(), '*');
    }
  }
}

}  // namespace millrace::cli
