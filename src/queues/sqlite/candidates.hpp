#pragma once

#include <millrace/queue_admin.hpp>

#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/id_page.hpp"

namespace millrace::detail::sqlite {

/// Adds the messages that have the filter's key, and may be in its state at `now`.
void add_candidates(id_page& page, const message_filter& filter, const clock_reading& now);

}  // namespace millrace::detail::sqlite
