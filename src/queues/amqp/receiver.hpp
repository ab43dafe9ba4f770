#pragma once

#include <memory>
#include <stop_token>

#include "queues/broker/client.hpp"

namespace millrace::detail::amqp {

/// Connects, declares the side queues that are missing, and tries the rights that a worker needs.
/// The main queue must exist. `target` must outlive the result.
[[nodiscard]] std::unique_ptr<receiver> open_receiver(const endpoint& target,
                                                      const std::stop_token& abandoned);

}  // namespace millrace::detail::amqp
