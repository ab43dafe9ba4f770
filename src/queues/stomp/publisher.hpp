#pragma once

#include <memory>
#include <stop_token>

#include "queues/broker/client.hpp"

namespace millrace::detail::stomp {

/// Connects. `target` must outlive the result.
[[nodiscard]] std::unique_ptr<publisher> open_publisher(const endpoint& target,
                                                        const std::stop_token& abandoned);

}  // namespace millrace::detail::stomp
