#pragma once

#include "queues/amqp/library.hpp"
#include "queues/broker/endpoint.hpp"

namespace millrace::detail::amqp {

// The two steps to an open connection. Each throws connection_lost if another try may succeed, and
// queue_error if it will not.

/// Connects, and for TLS verifies the broker's certificate.
[[nodiscard]] state_pointer dial(const endpoint& broker);

/// The address's path is the virtual host.
void log_in(amqp_connection_state_t state, const endpoint& broker);

}  // namespace millrace::detail::amqp
