#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <millrace/queue.hpp>

#include "io/descriptor.hpp"
#include "queues/postgres/lease.hpp"
#include "queues/postgres/worker_session.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::postgres {

/// Keeps a worker a member of its queue, on a thread of its own: the other half of
/// schema/workers.sql. It renews the lease, recovers dead workers' messages, hears of pushes and of
/// an operator's changes, reports totals, and makes a new session whenever either connection fails.
///
/// Thread safety: any thread may call any member.
class keeper {
 public:
  /// The connection for exchanges, which are refused once its session has been replaced.
  struct work_link {
    std::int64_t session = 0;
    std::unique_ptr<connection> link{};
  };

  /// What it last saw of an operator's wishes.
  struct news {
    std::int64_t revision = 0;
    bool limited = false;
    std::vector<std::int64_t> cancelled{};  ///< In order.
  };

  /// Joins the queue, or throws queue_error.
  keeper(const address& server, const queue_options& options, std::function<void()> wake);

  [[nodiscard]] std::int64_t worker() const { return worker_; }
  [[nodiscard]] lease current_lease() const;
  [[nodiscard]] std::optional<news> take_news();

  /// The connection of a session that is new since the last call.
  [[nodiscard]] std::optional<work_link> take_link();

  /// Whether an exchange in that session is worth waiting for.
  [[nodiscard]] bool is_current(std::int64_t session) const;

  /// Has that session replaced, unless it has been already.
  void replace(std::int64_t session, std::string cause);

  /// Whether the worker has room and has run out of messages.
  void set_waiting(bool waiting);

  /// Has these added to the queue's totals soon. A report that fails is not repeated.
  void add_settled(const settlement_totals& settled);
  [[nodiscard]] settlement_totals take_unreported();

  /// Throws, once, a fault that no new session would cure. The lease then ends.
  void rethrow_failure();

  /// Ends its thread and closes its connection.
  void stop();

 private:
  using clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop) noexcept;
  void join(const std::stop_token& stop);
  void serve(const std::stop_token& stop);
  void rejoin(const std::stop_token& stop, const std::string& cause);
  void renew();
  /// Returns how many workers the queue has.
  std::int64_t look_around();
  void ring() const noexcept;

  const address& server_;
  const queue_options& options_;
  const std::function<void()> wake_;
  const std::int64_t worker_ = random_id();
  const descriptor alarm_;  // It ends the thread's wait for a notification.

  // Only the thread uses these, once it has started.
  std::unique_ptr<connection> control_;
  clock::time_point joined_;
  clock::time_point next_renewal_;
  unsigned brief_sessions_ = 0;  // In a row.

  mutable std::mutex mutex_;
  // Guarded by mutex_.
  lease lease_;
  std::int64_t session_ = 0;
  std::optional<work_link> offered_;
  std::optional<news> news_;
  std::string work_link_fault_;
  bool is_waiting_ = true;
  settlement_totals unreported_;
  std::exception_ptr failure_;

  std::jthread thread_;
};

}  // namespace millrace::detail::postgres
