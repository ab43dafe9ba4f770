#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "queues/postgres/connection_pool.hpp"
#include "queues/statistics.hpp"

// The figures that queue_statistics describes: the other half of schema/statistics.sql.
namespace millrace::detail::postgres {

[[nodiscard]] settlement_totals read_totals(connection_pool& pool);
void add_to_totals(connection& link, std::string_view queue, const settlement_totals& more);

[[nodiscard]] std::vector<message_group> longest_keys(connection_pool& pool, std::size_t most);
[[nodiscard]] std::vector<message_group> commonest_reasons(connection_pool& pool, std::size_t most);
[[nodiscard]] search_step find_dead(connection_pool& pool, std::string_view summary,
                                    std::int64_t after, std::size_t most);

}  // namespace millrace::detail::postgres
