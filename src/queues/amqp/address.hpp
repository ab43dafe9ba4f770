#pragma once

#include <string_view>

#include <millrace/queue.hpp>

#include "queues/broker/endpoint.hpp"

namespace millrace::detail::amqp {

/// The result always has a user, a virtual host as its path, and the parameters `type` and
/// `durable`. Throws queue_error for an address that is malformed.
[[nodiscard]] endpoint parse_endpoint(std::string_view text, const queue_options& options);

/// The address's max-priority, or 0 if it has none.
[[nodiscard]] int stated_max_priority(const endpoint& target);

}  // namespace millrace::detail::amqp
