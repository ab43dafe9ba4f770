#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <millrace/queue_admin.hpp>

#include "queues/shared_rate.hpp"
#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

/// What an operator has set for all workers.
struct settings {
  bool paused = false;
  queue_limits limits{};
  /// It rises with each change that workers must act on.
  std::int64_t revision = 0;

  [[nodiscard]] bool is_limited() const { return limits.concurrency || limits.rate.starts; }
};

[[nodiscard]] settings read_settings(database& db);

void set_paused(database& db, bool paused);

/// As queue_admin::limit.
void change_limits(database& db, const queue_limits& change);

/// How many messages the settings let a worker claim, and when those start.
///
/// A claim is valid only if it is made in the same write transaction as this object.
class allowance {
 public:
  using clock = std::chrono::steady_clock;

  /// `lead` is how long the worker expects its commit to take.
  allowance(database& db, const settings& rules, std::size_t room, clock::duration lead);

  [[nodiscard]] std::size_t messages() const { return messages_; }

  /// Under a rate, books a start for each of `batch`, which is no longer than `messages`.
  void book(std::span<delivery> batch);

 private:
  database& db_;
  std::size_t messages_;
  std::optional<shared_rate> rate_;
  // The moment to which the rate's times are relative.
  clock_reading now_;
  clock::time_point steady_now_;
};

}  // namespace millrace::detail::sqlite
