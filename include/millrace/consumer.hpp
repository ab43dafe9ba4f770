#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>

#include <millrace/detail/awaited.hpp>
#include <millrace/interval.hpp>
#include <millrace/queue.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {

namespace detail {
class consumer_core;
}

/// Thrown by a handler to make its message a dead letter at once. The text is the reason.
class give_up : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Thrown by a handler when the fault is the worker's and any message would fail. The message goes
/// back at no cost in attempts, the consumer stops, and consumer::run throws this exception.
class worker_broken : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Thrown by a handler when the downstream is busy and the message is not at fault. The message
/// runs again after `delay` at no cost in attempts, and the consumer as a whole backs off. A delay
/// counts as at least 1 ms and at most 24 hours.
class retry_after : public std::runtime_error {
 public:
  explicit retry_after(interval delay, const std::string& reason = "the downstream is busy")
      : runtime_error(reason), delay_(delay) {}

  [[nodiscard]] interval delay() const noexcept { return delay_; }

 private:
  interval delay_;
};

struct consumer_options {
  /// A message becomes a dead letter when this attempt fails. At least 1. If an adaptive_threads
  /// may have caused that failure, the message is deferred instead, up to four times.
  unsigned max_attempts = 5;
  /// The delay after a first failure. It doubles with each attempt up to max_backoff, and each
  /// delay is then lengthened at random by up to a quarter.
  interval backoff = std::chrono::seconds(1);
  /// It never shortens the first delay.
  interval max_backoff = std::chrono::minutes(5);
  /// How long running handlers have to finish after a stop, before they are interrupted.
  interval grace = std::chrono::seconds(10);
  /// Whether run returns once nothing is ready, delayed or in flight.
  bool until_empty = false;
  /// Told of each retry, dead letter and deferral, on the thread that called run. If it
  /// throws, the consumer stops and run throws the same.
  std::function<void(const message&, const settlement&)> on_failure{};
  /// How often retry_after costs a message no attempt. From then on it is a failure like any other.
  unsigned max_deferrals = 100;
};

struct consumer_stats {
  std::size_t running = 0;  ///< Messages in a handler, or waiting for its future.
  std::size_t held = 0;     ///< Messages taken and not yet settled, the running ones included.

  // Deliveries by how they ended.
  std::uint64_t done = 0;
  std::uint64_t retried = 0;
  std::uint64_t dead = 0;
  std::uint64_t given_back = 0;
  std::uint64_t deferred = 0;   ///< By retry_after.
  std::uint64_t cancelled = 0;  ///< By an operator.
};

/// Feeds a pool from a queue: it reserves a place, takes a message, runs the handler, and only then
/// acknowledges. So a crash loses nothing, and a message may run more than once.
///
/// A handler that returns acknowledges its message, and one that throws has it retried; see also
/// give_up, retry_after and worker_broken. Its stop token fires after a stop's grace, when an
/// operator cancels its message, or when the worker's lease on PostgreSQL ends. It should then end
/// soon, and however it ends, the message goes back at no cost in attempts, unless it was cancelled
/// or has gone to another worker. Without a token, it is never interrupted.
///
/// The consumer never holds more messages than the pool has places, so a queue_capacity of 0 leaves
/// the whole backlog to other workers. The pool may be resized, and used for other work, meanwhile:
/// the consumer reserves only about as many places as the queue has been filling. The pool and the
/// queue must outlive the consumer.
///
/// If the pool has a byte budget, a message's body and headers count against it until its handler
/// ends. Messages are taken only while some of it is free, so those held come to less than the
/// budget plus one message, apart from what a broker has sent ahead. One that is heavier than the
/// whole budget runs alone with all of it.
///
/// Thread safety: stop, stop_now and stats may be called from any thread at any time, by handlers
/// too, but not from a signal handler. The handler is called on several threads at once.
class consumer {
 public:
  using handler = std::function<void(const message&, std::stop_token)>;

  /// Throws std::invalid_argument for invalid options, an empty handler or an unbounded pool.
  consumer(thread_pool& pool, queue& source, handler handle, consumer_options options = {});
  consumer(thread_pool& pool, queue& source, std::function<void(const message&)> handle,
           consumer_options options = {});

  /// For a handler that returns a future, with or without the token. It counts as running, and its
  /// message stays valid, until the future is ready, and it ends as the future does. A
  /// millrace::future frees the thread meanwhile; a std::future or std::shared_future does not.
  template <detail::returns_future Handler>
  consumer(thread_pool& pool, queue& source, Handler handle, consumer_options options = {})
      : consumer(detail::future_handler(std::in_place, std::move(handle)), pool, source,
                 std::move(options)) {}

  /// Requires that run is not in progress.
  ~consumer();

  consumer(const consumer&) = delete;
  consumer& operator=(const consumer&) = delete;

  /// Consumes until it is stopped, by `stop_request`, stop, stop_now or the pool's shutdown, or
  /// under until_empty until the queue is empty. If the queue fails, it stops and throws
  /// queue_error. Either way, no handler is running and no future is pending when it ends.
  ///
  /// Call it once, from a thread that is not the pool's. Any other call throws std::logic_error.
  /// A pthread_cancel of that thread takes effect only after it returns.
  consumer_stats run(const std::stop_token& stop_request = {});

  /// Takes no more messages, gives back those that have not started, and interrupts the handlers
  /// that are still running after the grace period. Returns at once.
  void stop();

  /// As stop, with no grace period, or none left.
  void stop_now();

  [[nodiscard]] consumer_stats stats() const;

 private:
  consumer(detail::future_handler handle, thread_pool& pool, queue& source,
           consumer_options options);

  std::unique_ptr<detail::consumer_core> core_;
};

}  // namespace millrace
