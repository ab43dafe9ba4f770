#pragma once

#include <memory>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail {

// What open_queue chooses between. Each gets the whole address, and options whose log is not empty.
std::unique_ptr<queue> open_sqlite_queue(std::string_view path, const queue_options& options);
std::unique_ptr<queue> open_postgres_queue(std::string_view address, const queue_options& options);
std::unique_ptr<queue> open_stomp_queue(std::string_view address, const queue_options& options);
std::unique_ptr<queue> open_amqp_queue(std::string_view address, const queue_options& options);

}  // namespace millrace::detail
