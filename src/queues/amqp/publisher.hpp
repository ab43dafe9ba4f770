#pragma once

#include <memory>
#include <stop_token>

#include "queues/broker/client.hpp"

namespace millrace::detail::amqp {

/// Connects, and declares the side queues that are missing. `target` must outlive the result.
[[nodiscard]] std::unique_ptr<publisher> open_publisher(const endpoint& target,
                                                        const std::stop_token& abandoned);

}  // namespace millrace::detail::amqp
