#pragma once

#include "queues/broker/dead_letters.hpp"

namespace millrace::detail::amqp {

/// A dead_letter_cursor, on connections of its own.
void pass_over_dead(const broker_client& client, const dead_letter_pass& pass);

}  // namespace millrace::detail::amqp
