#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <optional>

#include "consumer/held_message.hpp"

namespace millrace::detail::consuming {

/// Where the pull loop meets every other thread. The loop adds messages, the pool's tasks start and
/// finish them, and the loop collects them again. Anyone may wake the loop or ask it to stop.
///
/// Messages wait here rather than inside the pool's tasks, so that a stop can give them back
/// without waiting for those tasks to reach a thread. A task takes any message of its own weight,
/// so messages of one weight start in order, and the pool counts the bytes of those that are left.
///
/// Invariant: each message that is added is collected exactly once, and none starts after a stop.
///
/// Thread safety: every member may be called from any thread.
class inbox {
 public:
  using clock = std::chrono::steady_clock;

  struct events {
    message_list finished;                        ///< Since the last collect.
    std::optional<clock::time_point> stopped_at;  ///< Once set, it stays.
  };

  /// The caller posts a handler_task for each of `batch`, with that message's weight.
  void add(message_list batch);

  /// Takes out the oldest waiting message of this weight, if any, to be returned through finish.
  [[nodiscard]] message_list start_one(std::size_t weight);
  void finish(message_list started);

  /// Gives back the newest waiting message of this weight, if any.
  void give_back_one(std::size_t weight);

  /// Ends the wait of the present collect, or of the next.
  void wake();

  /// Gives back all that is waiting or is added later. The first `cause` is kept for failure().
  void stop(std::exception_ptr cause = nullptr);

  /// Waits until there is something worth acting on, or until `deadline`.
  [[nodiscard]] events collect(clock::time_point deadline);

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::exception_ptr failure() const;

 private:
  /// Requires mutex_.
  [[nodiscard]] bool worth_collecting() const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // Guarded by mutex_.
  message_list waiting_;
  std::size_t running_ = 0;
  message_list finished_;
  bool woken_ = false;
  std::optional<clock::time_point> stopped_at_;
  std::exception_ptr failure_;
};

}  // namespace millrace::detail::consuming
