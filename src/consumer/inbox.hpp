#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>

#include "consumer/held_message.hpp"
#include "consumer/start_guard.hpp"

namespace millrace::detail::consuming {

/// Where the pull loop meets every other thread. The loop adds messages, the pool's tasks start and
/// finish them, and the loop collects them again. Anyone may wake the loop or ask it to stop.
///
/// Messages wait here rather than inside the pool's tasks, so that a stop can give them back
/// without waiting for those tasks to reach a thread. It also keeps messages in order when the pool
/// runs or drops its tasks in another.
///
/// Invariant: each message that is added is collected exactly once. None starts after a stop or
/// the end of a lease, outside its turn under a shared rate, or between a busy answer and the
/// collect that reports it.
///
/// Thread safety: every member may be called from any thread.
class inbox {
 public:
  struct workload {
    std::size_t unstarted = 0;
    std::size_t awaited = 0;  ///< Messages that wait for a future, and have no thread.
  };

  struct events {
    message_list finished;                        ///< Since the last collect.
    std::optional<clock::time_point> stopped_at;  ///< Once set, it stays.
    bool has_busy_answer = false;                 ///< Among the finished.
    workload load;
  };

  /// The caller posts a handler_task for each of `batch`, with its receipt as the ticket.
  void add(message_list batch);

  /// The oldest message that this task fits, which is the caller's until it calls finish. Nothing
  /// if the task's own is no longer waiting, or is too late, in which case this gives it back.
  [[nodiscard]] std::optional<message_list::iterator> start(std::uint64_t ticket);
  /// Its handler has returned a future. A second call does nothing.
  void free_thread(held_message& started);
  void finish(message_list::iterator started);

  /// A message whose task comes later than this is too late.
  void allow_starts_until(clock::time_point deadline);

  /// Gives back the newest message that this task fits, if the task's own is waiting.
  void give_back_one(std::uint64_t ticket);
  void give_back_waiting();

  /// Gives back the message if it is waiting, and returns it in whatever state; null if it is not
  /// here. It is for the thread that collects, since the message is valid only until then.
  [[nodiscard]] held_message* withdraw(std::uint64_t receipt);

  /// Ends the wait of the present collect, or of the next.
  void wake();

  /// Gives back all that is waiting or is added later. The first `cause` is kept for failure().
  void stop(std::exception_ptr cause = nullptr);

  /// Stops, and fires the token of every message that is running.
  void interrupt();

  /// Waits until there is something worth acting on, or until `deadline`. Until `gather_until`,
  /// finished messages are worth that only once all have finished.
  [[nodiscard]] events collect(clock::time_point deadline, clock::time_point gather_until = {});

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::exception_ptr failure() const;

 private:
  // These three require mutex_.
  [[nodiscard]] bool may_start(const held_message& next);
  [[nodiscard]] start_guard& guard_of(const held_message& timed);
  [[nodiscard]] bool worth_collecting() const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // Guarded by mutex_.
  message_list waiting_;
  message_list running_;
  std::size_t awaited_ = 0;
  message_list finished_;
  start_guard guard_;
  // A suspect waits to run alone, so others being on time says nothing of its chances.
  start_guard suspects_guard_;
  std::optional<clock::time_point> start_by_;
  bool is_gathering_ = false;
  bool has_busy_answer_ = false;
  bool woken_ = false;
  std::optional<clock::time_point> stopped_at_;
  std::exception_ptr failure_;
};

}  // namespace millrace::detail::consuming
