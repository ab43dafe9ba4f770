#include "queue_access.hpp"

#include <cstdlib>

#include "io/log.hpp"
#include "password.hpp"
#include "queues/not_found.hpp"
#include "queues/scheme.hpp"

namespace millrace::cli {
namespace {

queue_options complete_options(const queue_access& access) {
  queue_options complete = access.options;
  complete.log = log::warn;
  if (!access.password_file.empty()) {
    complete.password = read_password_file(access.password_file);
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

}  // namespace millrace::cli
