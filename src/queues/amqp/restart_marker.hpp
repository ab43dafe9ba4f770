#pragma once

#include <stop_token>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/message.hpp"

namespace millrace::detail::amqp {

/// Tells a worker's crash from the broker's, after which a classic queue flags its whole backlog as
/// redelivered.
///
/// The marker is a message that is not persistent, in a queue of its own, so a restart removes it.
/// A worker sets it before the first message without a flag runs; by then the flagged ones, which
/// are older, have all left the queue. While it is missing, a flag is no sign of a crash.
///
/// Thread safety: one thread at a time.
class restart_marker {
 public:
  /// Looks for the marker. `backlog` is the main queue's. `target` must outlive this.
  restart_marker(connection& link, const endpoint& target, const queue_depth& backlog,
                 std::stop_token abandoned);

  /// What the flag of a message from the main queue means. Call it for each, in order.
  [[nodiscard]] redelivery explain(const amqp_message& arrived);

 private:
  void set() const;

  const endpoint& target_;
  std::stop_token abandoned_;
  bool missing_ = false;
  /// Flags are trusted from this priority up. A queue delivers each priority in its own order.
  int lowest_trusted_ = 0;
};

}  // namespace millrace::detail::amqp
