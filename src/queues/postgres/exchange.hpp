#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/postgres/connection.hpp"
#include "queues/postgres/loan_ledger.hpp"
#include "queues/postgres/server_clock.hpp"

namespace millrace::detail::postgres {

struct exchange_request {
  std::int64_t number = 0;  ///< It rises with each of a worker's, across its sessions.
  std::span<const loan_ledger::outcome> settled{};
  std::size_t room = 0;
  std::size_t bytes = 0;
  std::size_t body_limit = 0;
};

struct exchange_result {
  std::vector<delivery> batch{};  ///< Most urgent first. Each has its message's id for a receipt.
  std::int64_t revision = 0;
  bool limited = false;
  bool has_more = false;  ///< The next exchange should come at once.
};

/// Makes the exchanges of one session: the other half of schema/exchange.sql.
///
/// Thread safety: one thread at a time.
class exchanger {
 public:
  exchanger(connection& link, const std::string& queue, std::int64_t worker, std::int64_t session)
      : link_(link), queue_(queue), worker_(worker), session_(session) {}

  /// Throws server_error, after which it may or may not have been committed.
  [[nodiscard]] exchange_result exchange(const exchange_request& request);

 private:
  using clock = std::chrono::steady_clock;

  void forget_progress_now_and_then(clock::time_point now);
  [[nodiscard]] answer call(const exchange_request& request);
  void give_start_times(std::span<delivery> batch, const field& booking, clock::time_point sent,
                        clock::time_point received);

  connection& link_;
  const std::string& queue_;
  const std::int64_t worker_;
  const std::int64_t session_;

  std::array<parameters::entry, 3> progress_;  // Where the last left off, as the server put it.
  clock::time_point progress_began_;
  clock::duration slowest_{};  // Of the exchanges since then.
  bool is_limited_ = false;

  server_clock server_clock_;
  // From the last two bookings to their arrival. The lesser is what the next is expected to take.
  std::array<clock::duration, 2> leads_{};
};

}  // namespace millrace::detail::postgres
