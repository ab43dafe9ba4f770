#include <string>

#include <millrace/queue.hpp>

#include "queues/openers.hpp"
#include "queues/scheme.hpp"

namespace millrace {
namespace {

[[maybe_unused]] queue_error left_out(const std::string& server, const std::string& option) {
  return queue_error("this build of millrace has no " + server + " support: build it with -D" +
                     option + "=ON");
}

}  // namespace

// No error here quotes the address, which may hold a password.
std::unique_ptr<queue> open_queue(std::string_view address, const queue_options& options) {
  queue_options complete = options;
  if (!complete.log) {
    complete.log = [](std::string_view) {};
  }
  if (address.empty()) {
    throw queue_error("the queue's address is empty");
  }
  const std::string scheme = detail::scheme_of(address);
  if (scheme.empty()) {
    return detail::open_sqlite_queue(address, complete);
  }
  if (scheme == "postgresql" || scheme == "postgres") {
#ifdef MILLRACE_WITH_POSTGRESQL
    return detail::open_postgres_queue(address, complete);
#else
    throw left_out("PostgreSQL", "MILLRACE_WITH_POSTGRESQL");
#endif
  }
  if (scheme == "stomp" || scheme == "stomp+ssl") {
#ifdef MILLRACE_WITH_ACTIVEMQ
    return detail::open_stomp_queue(address, complete);
#else
    throw left_out("ActiveMQ", "MILLRACE_WITH_ACTIVEMQ");
#endif
  }
  if (scheme == "amqp" || scheme == "amqps") {
#ifdef MILLRACE_WITH_RABBITMQ
    return detail::open_amqp_queue(address, complete);
#else
    throw left_out("RabbitMQ", "MILLRACE_WITH_RABBITMQ");
#endif
  }
  throw queue_error("unknown scheme '" + scheme +
                    "': a queue is a file's path, or an address that starts with stomp://, "
                    "stomp+ssl://, amqp://, amqps://, postgresql:// or postgres://");
}

}  // namespace millrace
