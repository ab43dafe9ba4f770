#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include <millrace/queue.hpp>

struct pg_conn;  // libpq's PGconn.

// These need a build with MILLRACE_WITH_POSTGRESQL. For all else, use open_queue.
namespace millrace {

/// As queue::push_controlled, but on the caller's connection, and so within any transaction that is
/// open there: the messages are visible on its commit, and gone on its rollback.
///
/// The schema must be installed, by open_queue or from postgres_schema. Of `options`, only
/// max_message_size counts. Throws queue_error. A batch that is past a limit is refused before
/// anything is sent; an error from the server fails the transaction, as any statement's does.
std::size_t push_to_postgres(pg_conn* connection, std::string_view queue_name,
                             std::span<const message> batch, const queue_options& options = {});

/// The same for one message. False if it added nothing, because of its unique value.
inline bool push_to_postgres(pg_conn* connection, std::string_view queue_name, const message& one,
                             const queue_options& options = {}) {
  return push_to_postgres(connection, queue_name, {&one, 1}, options) == 1;
}

/// The SQL that installs the schema `millrace`, for a migration tool to run in one transaction.
[[nodiscard]] std::string_view postgres_schema() noexcept;

}  // namespace millrace
