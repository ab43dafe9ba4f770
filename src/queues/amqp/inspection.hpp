#pragma once

#include <string>

#include "queues/amqp/connection.hpp"

namespace millrace::detail::amqp {

/// The ways in which somebody else's queue can lose messages.
struct queue_hazards {
  bool stream = false;       ///< Acknowledging removes nothing, and a consumer skips the backlog.
  bool transient = false;    ///< A restart of the broker deletes it.
  bool auto_delete = false;  ///< Cancelling its last consumer deletes it.
};

/// Finds them, as far as this user's rights allow, and changes nothing. The queue must exist.
/// `likely_type` may be empty; a right guess spares the broker's log an error.
[[nodiscard]] queue_hazards inspect(connection& link, const std::string& queue,
                                    const std::string& likely_type);

}  // namespace millrace::detail::amqp
