#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "queues/sqlite/database.hpp"
#include "queues/statistics.hpp"

// Dead letters by their reason_summary, as queue_statistics describes. Every read is short.
namespace millrace::detail::sqlite {

[[nodiscard]] std::vector<message_group> commonest_reasons(database& db, std::size_t most);

[[nodiscard]] search_step find_dead(database& db, std::string_view summary, std::int64_t after,
                                    std::size_t most);

}  // namespace millrace::detail::sqlite
