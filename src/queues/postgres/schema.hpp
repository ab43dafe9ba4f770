#pragma once

#include <cstdint>

#include "queues/postgres/connection.hpp"

namespace millrace::detail::postgres {

/// What millrace.schema_version() returns in schema/tables.sql.
inline constexpr std::int32_t schema_version = 1;

/// Throws queue_error unless this release knows that version.
void require_known_version(std::int64_t found);

/// Checks the schema and the queue, and creates what is missing if that is wanted. Throws
/// queue_not_found if it is not.
void find_or_create(connection& link, const std::string& queue, bool create);

}  // namespace millrace::detail::postgres
