#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <millrace/interval.hpp>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/decoded_headers.hpp"

namespace millrace::detail::amqp {

/// A user's queue and the queues beside it.
///
///     orders               the user's, of any type and with any arguments
///     orders.delayed.2s    what is not due, and expires into `orders`; also .15s and .2m
///     orders.delayed.4m    the same, made when first needed; and so on up to .49d
///     orders.delayed.long  any longer delay, from a client that can't make those
///     orders.isolated      a suspect, while it runs alone
///     orders.dead          dead letters
///     orders.uptime        see restart_marker
///
/// A message expires only at the head of its queue, so delays are sorted into tiers, and none waits
/// longer than the longest of its tier. The delay queues are quorum queues, because only those keep
/// an expired message until the next queue has it.
///
/// Thread safety: immutable.
class topology {
 public:
  /// `target` must outlive it. Throws queue_error if its queue's name is empty or leaves no room
  /// for a suffix.
  explicit topology(const endpoint& target);

  [[nodiscard]] std::string main() const { return target_.queue; }
  [[nodiscard]] std::string isolated() const { return target_.queue_name(queue_role::isolated); }
  [[nodiscard]] std::string dead() const { return target_.queue_name(queue_role::dead); }
  [[nodiscard]] std::string uptime() const { return target_.queue + ".uptime"; }
  [[nodiscard]] std::vector<std::string> delay_queues() const;
  /// Those that are made when first needed, shortest first.
  [[nodiscard]] std::vector<std::string> long_delay_queues() const;

  [[nodiscard]] static std::chrono::milliseconds longest_delay();

  /// For the delayed role, the way back to the main queue that takes at least `delay`.
  [[nodiscard]] destination way_to(queue_role role, interval delay) const;

  // A queue that exists is left as it is.
  /// An empty type means the broker's default, and a `max_priority` above 0 a classic queue.
  /// Returns whether the queue is new.
  bool ensure_main(connection& link, const std::string& type, int max_priority) const;
  void ensure_side_queues(connection& link) const;
  /// Returns the queue to publish to: that of `to`, made now if it is a long tier, or a side queue
  /// in its place if the broker forbids that.
  [[nodiscard]] std::string ensure_long_tier(connection& link, const destination& to) const;

  /// Throws queue_error if the main queue does not exist.
  queue_depth require_main(connection& link) const;

  // Nothing if a queue did not answer. count_ready requires the main queue.
  [[nodiscard]] std::optional<std::uint64_t> count_ready(connection& link) const;
  [[nodiscard]] std::optional<std::uint64_t> count_delayed(connection& link) const;
  [[nodiscard]] std::optional<std::uint64_t> count_dead(connection& link) const;

  /// Whether nothing is delayed or ready. It requires the main queue and the side queues.
  [[nodiscard]] bool looks_empty(connection& link) const;

 private:
  void sync_definitions(connection& link) const;

  const endpoint& target_;
};

}  // namespace millrace::detail::amqp
