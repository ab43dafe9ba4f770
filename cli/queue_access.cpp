#include "queue_access.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>

#include <fcntl.h>

#include "io/line_reader.hpp"
#include "io/log.hpp"
#include "io/system_calls.hpp"
#include "queues/not_found.hpp"
#include "queues/scheme.hpp"

namespace millrace::cli {
namespace {

std::string first_line_of(const std::string& path) {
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

queue_options complete_options(const queue_access& access) {
  queue_options complete = access.options;
  complete.log = log::warn;
  if (!access.password_file.empty()) {
    complete.password = first_line_of(access.password_file);
  } else if (const char* const password = std::getenv("MILLRACE_PASSWORD")) {
    complete.password = password;
  }
  return complete;
}

}  // namespace

bool queue_access::is_broker() const {
  return !detail::scheme_of(address).empty();
}

std::unique_ptr<queue> queue_access::open() const {
  return open_queue(address, complete_options(*this));
}

std::unique_ptr<queue> queue_access::open_expecting_messages() const {
  const queue_options creating = complete_options(*this);  // Once: the password may be in a pipe.
  queue_options finding = creating;
  finding.create = false;
  try {
    return open_queue(address, finding);
  } catch (const detail::queue_not_found&) {
    std::unique_ptr<queue> created = open_queue(address, creating);
    log::warn("created " + without_password(address) +
              ", which did not exist and so is empty; is its name right?");
    return created;
  }
}

std::unique_ptr<queue> queue_access::open_existing() const {
  queue_access existing = *this;
  existing.options.create = false;
  return existing.open();
}

std::string_view password_in(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  const std::size_t at = text.rfind('@');
  if (scheme_end == std::string_view::npos || at == std::string_view::npos) {
    return {};
  }
  const std::size_t colon = text.find(':', scheme_end + 1);
  return colon < at ? text.substr(colon + 1, at - colon - 1) : std::string_view();
}

std::string without_password(std::string text) {
  if (const std::string_view password = password_in(text); !password.empty()) {
    text.replace(static_cast<std::size_t>(password.data() - text.data()), password.size(), "***");
  }
  return text;
}

}  // namespace millrace::cli
