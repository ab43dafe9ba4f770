#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/postgres/connection_pool.hpp"

// What an operator sees: the other half of schema/inspect.sql.
namespace millrace::detail::postgres {

/// The schema's words for the states that are shown.
[[nodiscard]] std::string_view name_of(message_state state);
[[nodiscard]] message_state state_named(std::string_view name);

[[nodiscard]] queue_counts read_counts(connection_pool& pool);

/// Without its counts.
[[nodiscard]] queue_status read_status(connection_pool& pool);

/// No message of any queue has a higher id.
[[nodiscard]] std::int64_t last_id(connection_pool& pool);

/// The first ids in (after, last] that match, up to the filter's limit. Empty only if none does.
[[nodiscard]] std::vector<std::int64_t> list_ids(connection_pool& pool,
                                                 const message_filter& filter, std::int64_t after,
                                                 std::int64_t last);

/// The first of these messages that still exist, oldest first: about a megabyte of them.
[[nodiscard]] std::vector<message_info> describe(connection_pool& pool,
                                                 std::span<const std::int64_t> ids,
                                                 std::size_t max_body_size);

}  // namespace millrace::detail::postgres
