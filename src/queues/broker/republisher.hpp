#pragma once

#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "queues/broker/client.hpp"
#include "queues/broker/copy_writer.hpp"

namespace millrace::detail {

/// Stores copies on a thread and a connection of its own, so that a broker that is slow to take
/// them holds up nothing else. It keeps trying for as long as the fault may pass.
///
/// Thread safety: one thread at a time.
class republisher {
 public:
  struct result {
    message_copy copy{};
    /// Why the copy will never be stored. If null it is durable, and its original may go.
    std::exception_ptr error{};
  };

  /// The copies that have no result yet.
  struct backlog {
    std::size_t count = 0;
    std::size_t bytes = 0;
    bool stalled = false;  ///< The oldest has waited for longer than the stall timeout.
  };

  /// `client` must outlive it. It calls `wake`, on its own thread, when there are results to take.
  republisher(const broker_client& client, std::function<void()> wake);
  /// Gives up on the backlog.
  ~republisher();

  void submit(message_copy copy);
  [[nodiscard]] std::vector<result> take_results();

  /// Whether the result of every copy has been taken.
  [[nodiscard]] bool idle() const { return outstanding_ == 0; }
  [[nodiscard]] backlog waiting();

  /// Takes back the copies that `wanted` picks, of those that are not on their way to the broker
  /// and whose delay has passed since they were submitted.
  [[nodiscard]] std::vector<message_copy> withdraw_due(bool (*wanted)(const message_copy&));

  /// Those of the copies whose result has not been taken.
  [[nodiscard]] std::vector<message_ptr> originals();

 private:
  struct entry {
    message_copy copy;
    steady::time_point submitted;
  };

  void run(const std::stop_token& stop);
  [[nodiscard]] std::vector<message_copy> take_batch();
  /// False if there should be a pause before the next.
  [[nodiscard]] bool store(std::span<const message_copy> batch);
  void finish_first(const std::exception_ptr& error);
  [[nodiscard]] bool stalled() const;

  const broker_client& client_;
  const std::function<void()> wake_;
  std::stop_source abandon_;
  copy_writer writer_;  // The thread's own.

  // The caller's own.
  std::size_t outstanding_ = 0;
  bool stall_logged_ = false;

  std::mutex mutex_;
  std::condition_variable_any submitted_;
  // Guarded by mutex_. A copy is in exactly one of the first three.
  std::list<entry> queued_;  // Oldest first.
  std::list<entry> sending_;
  std::vector<result> results_;
  std::size_t bytes_ = 0;  // Of those queued or being sent.
  std::string last_fault_;

  queue_role last_destination_ = queue_role::main;  // The thread's own.
  std::jthread thread_;
};

}  // namespace millrace::detail
