#include "queues/postgres/push.hpp"

#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include <millrace/postgres.hpp>

#include "queues/backoff.hpp"
#include "queues/controls.hpp"
#include "queues/postgres/errors.hpp"
#include "queues/postgres/schema.hpp"
#include "queues/push_in_doubt.hpp"
#include "queues/size_limit.hpp"
#include "queues/stored_headers.hpp"

namespace millrace {
namespace detail::postgres {
namespace {

using namespace std::chrono_literals;

constexpr const char* push_as_guest =
    "SELECT pg_catalog.cardinality(millrace.add_messages($1, $2, $3, $4, $5, $6, $7, $8, $9))";

// A push that waited long for another transaction's unique value would hold up others, by the
// connection and by the unique values of its own batch. So it gives up and starts again.
constexpr const char* push_and_commit = R"(
SELECT cardinality(millrace.add_messages($1, $2, $3, $4, $5, $6, $7, $8, $9))
FROM set_config('lock_timeout', '100ms', true) AS impatient, set_config('synchronous_commit',
  replace(current_setting('synchronous_commit'), 'off', 'on'), true) AS durable)";

/// Throws queue_error if the batch is past a limit.
parameters checked_parameters(std::string_view queue, std::span<const message> batch,
                              const queue_options& options) {
  require_within_limit(batch, options.max_message_size);
  require_headers_within_limit(batch);
  require_controls(batch, every_control, "PostgreSQL");
  std::vector<std::string> headers;
  headers.reserve(batch.size());
  for (const message& each : batch) {
    headers.push_back(encode_headers(each.headers));
  }
  const auto bytes_of = [&](std::string message::* member) {
    return parameters::array(batch, [&](const message& each) { return blob{each.*member}; });
  };
  return {
      schema_version,
      queue,
      bytes_of(&message::body),
      parameters::array(headers, [](const std::string& each) { return blob{each}; }),
      bytes_of(&message::key),
      parameters::array(batch, &message::priority),
      parameters::array(batch, &message::delay),
      parameters::array(batch, [](const message& each) { return each.at.value_or(wall_time()); }),
      bytes_of(&message::unique)};
}

std::size_t try_push(connection& link, const parameters& values) try {
  return link.run(push_and_commit, values)[0].count();
} catch (const server_error& error) {
  if (error.code() == sqlstate::connection_failure) {
    throw push_in_doubt(error.what() + std::string("; the push may or may not have been stored"));
  }
  throw;
}

}  // namespace

std::size_t push(connection_pool& pool, std::span<const message> batch,
                 const queue_options& options) {
  constexpr backoff pauses{.first = 10ms, .longest = 500ms};
  constexpr unsigned tries_worth_reporting = 12;
  const parameters values = checked_parameters(pool.queue(), batch, options);
  for (unsigned tries = 1;; ++tries) {
    try {
      return pool.use([&](connection& link) { return try_push(link, values); });
    } catch (const server_error& error) {
      if (error.code() != sqlstate::lock_not_available) {
        throw;
      }
    }
    if (tries == tries_worth_reporting) {
      options.log("a push is waiting for an open transaction, perhaps for its unique value");
    }
    std::this_thread::sleep_for(pauses.after(tries).length());
  }
}

}  // namespace detail::postgres

std::size_t push_to_postgres(pg_conn* connection, std::string_view queue_name,
                             std::span<const message> batch, const queue_options& options) {
  using namespace detail::postgres;
  require_valid_name(queue_name);
  const parameters values = checked_parameters(queue_name, batch, options);
  const bound_parameters bound(values);
  const answer added(PQexecParams(connection, push_as_guest, bound.count, bound.types.data(),
                                  bound.values.data(), bound.lengths.data(), bound.formats.data(),
                                  bound_parameters::binary));
  try {
    added.require_success(connection);
  } catch (const server_error& error) {
    if (error.means_no_schema()) {
      throw queue_error(
          "this database has no schema millrace: open_queue installs it, and so does the SQL that "
          "`millrace schema` prints");
    }
    throw;
  }
  return added[0].count();
}

}  // namespace millrace
