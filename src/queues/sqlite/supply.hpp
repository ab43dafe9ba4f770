#pragma once

#include <millrace/shortage.hpp>

#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

/// As subscription::why_short. It only reads, and takes no longer for a long queue.
[[nodiscard]] shortage why_short(database& db);

}  // namespace millrace::detail::sqlite
