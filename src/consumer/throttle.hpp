#pragma once

#include <cstddef>

#include <millrace/queue.hpp>
#include <millrace/thread_pool.hpp>

#include "consumer/busy_pause.hpp"
#include "consumer/held_message.hpp"
#include "consumer/inbox.hpp"
#include "consumer/rate_pacer.hpp"

namespace millrace::detail::consuming {

/// The reasons to take fewer messages than the pool has places for: a busy downstream, the pool's
/// rate, and a limit that workers share.
///
/// Thread safety: one thread.
class throttle {
 public:
  explicit throttle(thread_pool& pool);

  /// Begins a round. True if the pool's rate has fallen so far that what has not started should go
  /// back. `load` must be older than this call, or a start could be missed in both counts.
  [[nodiscard]] bool begin_round(inbox::workload load, clock::time_point now);

  void set_threads(std::size_t max_threads) noexcept { threads_ = max_threads; }
  void set_limited(bool limited) noexcept { is_limited_ = limited; }
  /// How many messages may be running at once.
  [[nodiscard]] std::size_t most_running() const noexcept { return threads_ + load_.awaited; }
  [[nodiscard]] bool is_limited() const noexcept { return is_limited_; }

  void record_taken(held_message& taken) noexcept;
  void record_finished(const message_list& finished, const subscription& loans);

  /// How many more messages may be taken in this round, beside those that are `held`.
  [[nodiscard]] std::size_t room(std::size_t held) const noexcept;
  /// The most that a shared limit lets the consumer hold.
  [[nodiscard]] std::size_t share() const noexcept;
  [[nodiscard]] std::size_t window(std::size_t held) noexcept { return pacer_.window(held); }

  /// When time alone may make room.
  [[nodiscard]] clock::time_point next_look() const noexcept;

 private:
  [[nodiscard]] clock::duration horizon() const noexcept;
  [[nodiscard]] std::size_t room_in_rate() const noexcept;

  thread_pool& pool_;
  busy_pause pause_;
  rate_pacer pacer_;
  std::size_t threads_ = 1;
  bool is_limited_ = false;
  clock::time_point now_;  // When the round began.
  inbox::workload load_;   // At that time, and with what has been taken since.
};

}  // namespace millrace::detail::consuming
