#pragma once

#include <memory>
#include <stop_token>

#include "queues/broker/client.hpp"

namespace millrace::detail::stomp {

/// Connects. `target` must outlive the result.
[[nodiscard]] std::unique_ptr<receiver> open_receiver(const endpoint& target,
                                                      const std::stop_token& abandoned);

}  // namespace millrace::detail::stomp
