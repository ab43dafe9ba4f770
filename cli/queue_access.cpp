#include "queue_access.hpp"

#include <cstdlib>
#include <optional>

#include "io/log.hpp"
#include "password.hpp"
#include "queues/controls.hpp"
#include "queues/not_found.hpp"
#include "queues/scheme.hpp"

namespace millrace::cli {
namespace {

queue_options complete_options(const queue_access& access) {
  queue_options complete = access.options;
  complete.log = log::warn;
  if (!access.password_file.empty()) {
    complete.password = read_secret_file("--password-file", access.password_file);
  } else if (const char* const password = std::getenv("MILLRACE_PASSWORD")) {
    complete.password = password;
  }
  return complete;
}

struct broker_kind {
  std::string_view name;
  detail::control_set controls;
};

std::optional<broker_kind> broker_at(const std::string& address) {
  const std::string scheme = detail::scheme_of(address);
  if (scheme == "stomp" || scheme == "stomp+ssl") {
    return broker_kind{"ActiveMQ", detail::activemq_controls};
  }
  if (scheme == "amqp" || scheme == "amqps") {
    return broker_kind{"RabbitMQ", detail::rabbitmq_controls};
  }
  return std::nullopt;
}

}  // namespace

bool queue_access::is_file() const {
  return detail::scheme_of(address).empty();
}

bool queue_access::is_postgres() const {
  const std::string scheme = detail::scheme_of(address);
  return scheme == "postgresql" || scheme == "postgres";
}

bool queue_access::is_broker() const {
  return !is_file() && !is_postgres();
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
  return open_queue(address, options_for_existing());
}

queue_options queue_access::options_for_existing() const {
  queue_options finding = complete_options(*this);
  finding.create = false;
  return finding;
}

std::string_view queue_access::kind_name() const {
  const auto broker = broker_at(address);
  return broker ? broker->name : is_postgres() ? "PostgreSQL" : "file";
}

void queue_access::require_controls_of(const message& model) const {
  if (const auto broker = broker_at(address)) {
    detail::require_controls({&model, 1}, broker->controls, broker->name);
  }
}

void queue_access::require_admin() const {
  if (const auto broker = broker_at(address)) {
    throw detail::no_admin(broker->name);
  }
}

}  // namespace millrace::cli
