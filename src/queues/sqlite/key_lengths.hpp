#pragma once

#include <cstddef>
#include <vector>

#include "queues/sqlite/database.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::sqlite {

/// queue_statistics::longest_keys, in many short reads.
[[nodiscard]] std::vector<message_group> longest_keys(database& db, std::size_t most);

}  // namespace millrace::detail::sqlite
