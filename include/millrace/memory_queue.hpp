#pragma once

#include <memory>

#include <millrace/queue.hpp>

namespace millrace {

/// Makes an empty queue that lives in this process's memory, for tests. It honours every control
/// and has a queue_admin, with the same meaning as a queue file, but its messages end with it.
///
/// Of the options, `max_message_size` and `log` apply. Throws queue_error if `create` is false.
[[nodiscard]] std::unique_ptr<queue> open_memory_queue(const queue_options& options = {});

}  // namespace millrace
