#pragma once

// What differs from broker to broker. A worker receives on one connection and publishes on another,
// because a broker that is full stops reading from whoever publishes, and it needs our
// acknowledgements to recover.
//
// Any call may block, keeping up heartbeats meanwhile. Any may throw connection_lost or another
// queue_error, after which the object is only destroyed. That drops the connection.

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <unordered_set>
#include <vector>

#include "queues/backoff.hpp"
#include "queues/broker/endpoint.hpp"
#include "queues/broker/message.hpp"

namespace millrace::detail {

using steady = std::chrono::steady_clock;

/// Thread safety: one thread at a time, except for interrupt.
class receiver {
 public:
  virtual ~receiver() = default;

  /// Lets the broker lend up to `prefetch` more messages of the main queue. Returns an id.
  /// Messages of a group come only where that is 1, so that the broker lends one of them at a time.
  [[nodiscard]] virtual std::string subscribe(std::size_t prefetch) = 0;
  virtual void unsubscribe(const std::string& id) = 0;

  /// Holds up the main queue's deliveries. Those that were under way have arrived on return. Only a
  /// broker whose loans end with their subscription needs these two.
  virtual void pause() {}
  virtual void resume() {}

  /// Those of these loans from the main queue that are known to be in a group, and to have been
  /// delivered no more than `most_deliveries` times.
  [[nodiscard]] virtual std::unordered_set<message_ptr> find_grouped(
      std::span<const message_ptr> /*held*/, unsigned /*most_deliveries*/) {
    return {};
  }

  /// An incomplete message is refused instead, for the broker to keep. What this sends may stay
  /// buffered until the next call that waits.
  virtual void acknowledge(std::span<const message_ptr> finished) = 0;

  /// Returns once the broker has every acknowledgement.
  virtual void sync() = 0;

  /// If it is time, asks for retries that are due and for what a dead worker left in isolation.
  /// Returns when to call it again.
  [[nodiscard]] virtual steady::time_point poll_side_queues() = 0;

  /// Says that a retry of ours will be due then.
  virtual void expect_retry(steady::time_point /*due*/) {}

  /// Has the isolated copy with this claim arrive, unless another worker has taken it.
  virtual void fetch_isolated(const std::string& claim) = 0;

  /// Whether the broker has shown that nothing is ready, delayed or isolated. False if in doubt.
  [[nodiscard]] virtual bool looks_empty() = 0;

  /// Whether the main queue has messages that are not lent. Empty if the broker can't say cheaply.
  [[nodiscard]] virtual std::optional<bool> has_backlog() { return std::nullopt; }

  /// Waits until there is something to take, for interrupt or for `deadline`. It may end early.
  virtual void wait(steady::time_point deadline) = 0;

  /// Ends the wait in progress, or else the next one. It does not block.
  virtual void interrupt() = 0;

  /// What has arrived during any call, in order.
  [[nodiscard]] virtual std::vector<message_ptr> take() = 0;

  /// The last call. The broker takes back what is unacknowledged.
  virtual void close() = 0;
};

/// Thread safety: one thread at a time.
class publisher {
 public:
  virtual ~publisher() = default;

  /// Waits for as long as the broker holds publishers back. Returns, for each copy, whether it is
  /// durable now; if not, its queue is full. Throws message_too_large if one is.
  [[nodiscard]] virtual std::vector<bool> publish(std::span<const message_copy> batch) = 0;

  // As reconnecting_connection requires.
  virtual void keep_alive() = 0;
  [[nodiscard]] virtual std::chrono::milliseconds heartbeat_interval() const = 0;
  virtual void hang_up() noexcept = 0;
};

struct broker_timeouts {
  /// After this long without its copy being stored, a message no longer holds up others.
  steady::duration stall = std::chrono::seconds(2);
  /// How long a close waits for a broker that stores nothing.
  steady::duration close = std::chrono::seconds(10);
  /// How long a retry that is due may be between two queues, where no count includes it.
  steady::duration transit = std::chrono::seconds(3);
  /// A loan this old when its connection is lost may be the cause.
  steady::duration long_loan = std::chrono::minutes(1);
  /// Between two looks at whether the queue is empty.
  steady::duration drain_check = std::chrono::milliseconds(200);
  /// Between two looks at why messages are short. A broker fills any room in less than this.
  steady::duration supply_check = std::chrono::milliseconds(250);
  backoff reconnect{.first = std::chrono::milliseconds(100), .longest = std::chrono::seconds(5)};
};

/// The way to one queue. Once its token fires, a connection that is waiting for the broker throws.
struct broker_client {
  endpoint target{};
  std::function<std::unique_ptr<receiver>(const std::stop_token&)> open_receiver{};
  std::function<std::unique_ptr<publisher>(const std::stop_token&)> open_publisher{};
  broker_timeouts timeouts{};
};

}  // namespace millrace::detail
