#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/operator_watch.hpp"
#include "queues/postgres/exchange.hpp"
#include "queues/postgres/keeper.hpp"
#include "queues/postgres/loan_ledger.hpp"
#include "queues/postgres/supply.hpp"

namespace millrace::detail::postgres {

/// A worker on PostgreSQL. An exchange is one statement and one commit, on the caller's thread.
/// While there is no session or no lease, it keeps settlements for later and returns nothing.
class postgres_subscription final : public subscription {
 public:
  /// `server` and `options` must outlive it.
  postgres_subscription(const address& server, std::size_t window, std::function<void()> wake,
                        const queue_options& options);
  ~postgres_subscription() override;

  std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
    return exchange_within(settled, room, SIZE_MAX);
  }
  std::vector<delivery> exchange_within(std::span<const settlement> settled, std::size_t room,
                                        std::size_t bytes) override;
  void set_window(std::size_t window) override { window_ = window; }
  bool isolate(std::uint64_t receipt) override;
  bool drained() override;
  void close() override;
  bool can_defer() const override { return true; }
  operator_notice take_notice() override;
  shortage why_short() override;

 private:
  using clock = std::chrono::steady_clock;

  /// Calls `action` with the connection, if there is one to use. A fault that may pass is left to
  /// the keeper.
  void if_connected(const std::function<void(connection&)>& action);
  void adopt(keeper::work_link fresh);
  void take_news();
  void saw_rules(std::int64_t revision, bool limited);

  const address& server_;
  const queue_options& options_;
  const std::function<void()> wake_;
  std::size_t window_;

  loan_ledger ledger_;
  operator_watch watch_;
  std::int64_t revision_ = 0;
  std::size_t unreported_ = 0;  // Revoked loans. A slow log must not delay their notice.
  supply_probe supply_;
  std::int64_t last_sent_ = 0;  // The numbers of exchanges.
  std::int64_t last_answered_ = 0;

  keeper keeper_;
  keeper::work_link work_;
  std::optional<exchanger> exchanger_;  // For work_, while that has a link.
};

}  // namespace millrace::detail::postgres
