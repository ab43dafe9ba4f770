#pragma once

// The least that a queue on PostgreSQL must do: one table, with no leases, attempts or controls.

#include <cstddef>

#include "postgres/database.hpp"

namespace millrace::bench {

inline constexpr const char* bare_insert = "INSERT INTO jobs (body) VALUES ('{}')";

void create_bare_table(const database& home, std::size_t jobs);

/// Empties the table with one prepared statement, which deletes the last `window` jobs and claims
/// the next in one commit. Returns jobs a second, from the first claim's return to the last's.
double bare_drain_rate(const database& home, std::size_t window);

}  // namespace millrace::bench
