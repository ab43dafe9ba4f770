#include "queues/postgres/worker_session.hpp"

#include <random>

namespace millrace::detail::postgres {
namespace {

// In transaction mode, a pooler gives two clients the same backend, or one client several.
bool have_own_backends(connection& first, connection& second) {
  const auto backend = [](connection& link) {
    return link.run("SELECT pg_catalog.pg_backend_pid()")[0].integer();
  };
  const std::int64_t of_first = backend(first);
  const std::int64_t of_second = backend(second);
  for (int round = 0; round < 4; ++round) {
    if (backend(second) != of_second || backend(first) != of_first || backend(first) != of_first) {
      return false;
    }
  }
  return of_first != of_second;
}

}  // namespace

worker_session::worker_session(const address& server, const connection::wait_check& check)
    : id(random_id()),
      control(std::make_unique<connection>(server, check)),
      work(std::make_unique<connection>(server, check)) {
  if (control->is_pooled() && !have_own_backends(*control, *work)) {
    throw queue_error(
        "a worker can't go through a pooler in transaction mode, such as PgBouncer's: it shows "
        "that it is alive by a session of its own. Connect it to the server itself, or through a "
        "pool in session mode; pushes may stay as they are");
  }
  for (connection* const each : {control.get(), work.get()}) {
    if (each->is_pooled()) {
      each->configure_session();
    }
    each->run("SELECT set_config(name, value, false) FROM millrace.planner_settings()");
  }
}

std::int64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::int64_t>(1)(source);
}

}  // namespace millrace::detail::postgres
