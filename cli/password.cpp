#include "password.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <stdexcept>
#include <system_error>

#include <fcntl.h>

#include "input/line_reader.hpp"
#include "io/system_calls.hpp"
#include "secret_finder.hpp"

namespace millrace::cli {
namespace {

/// Whether each character of `text` is part of a secret.
std::vector<bool> secret_places(std::string_view text) {
  std::vector<bool> places(text.size());
  for (const secret& each : secrets_in(text)) {
    std::fill_n(places.begin() + (each.value.data() - text.data()), each.value.size(), true);
  }
  return places;
}

}  // namespace

std::string read_secret_file(const std::string& option, const std::string& path) {
  const std::string failure = option + ": can't read " + path;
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
    throw std::runtime_error(option + ": " + path + " is empty");
  }
  return first;
}

std::string without_password(std::string_view text) {
  const std::vector<bool> is_secret = secret_places(text);
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!is_secret[at]) {
      shown += text[at];
    } else if (at == 0 || !is_secret[at - 1]) {
      shown += "***";
    }
  }
  return shown;
}

std::string without_password(std::string_view error, std::span<const std::string> arguments) {
  // The longest, since one argument may be the start of another.
  std::string_view quoted;
  for (std::string_view each : arguments) {
    const std::size_t name_end = each.starts_with("--") ? each.find('=') : std::string_view::npos;
    if (name_end != std::string_view::npos && error.find(each) == std::string_view::npos) {
      each.remove_prefix(name_end + 1);
    }
    if (each.size() > quoted.size() && error.find(each) != std::string_view::npos &&
        !secrets_in(each).empty()) {
      quoted = each;
    }
  }
  if (quoted.empty()) {
    return without_password(error);
  }
  const std::size_t end = error.find(quoted) + quoted.size();
  return without_password(error.substr(0, end)) + without_password(error.substr(end), arguments);
}

std::vector<std::string> delimited_passwords_in(std::string_view address) {
  std::vector<std::string> passwords;
  for (const secret& each : secrets_in(address)) {
    passwords.emplace_back(each.delimited);
  }
  return passwords;
}

void hide_passwords(std::span<char* const> arguments) {
  for (char* const argument : arguments) {
    for (const secret& each : secrets_in(argument)) {
      std::fill_n(argument + (each.value.data() - argument), each.value.size(), '*');
    }
  }
}

}  // namespace millrace::cli
