#pragma once

#include <optional>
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

/// The queue's x-max-priority, or 0 if it is not a classic queue that has one. Nothing if the
/// broker does not say, as to a user who may not configure the queue. `hazards` are what inspect
/// found.
[[nodiscard]] std::optional<int> max_priority_of(connection& link, const std::string& queue,
                                                 const queue_hazards& hazards);

}  // namespace millrace::detail::amqp
