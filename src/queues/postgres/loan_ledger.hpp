#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/statistics.hpp"

namespace millrace::detail::postgres {

/// What a worker holds, and the settlements that the server has yet to confirm.
///
/// Invariant: a message has at most one receipt or one such settlement. So a settlement that is
/// sent again after a failure can't be taken for that of a later loan.
///
/// Thread safety: one thread at a time.
class loan_ledger {
 public:
  struct outcome {
    std::int64_t id = 0;
    bool has_key = false;
    settlement how{};
  };

  /// A message that the server has down as this worker's.
  struct server_loan {
    std::int64_t id = 0;
    bool was_delivered = false;  ///< The answer to the exchange that took it arrived.
  };

  /// Returns the receipt. `term` is that of the lease when the message was asked for.
  [[nodiscard]] std::uint64_t add(std::int64_t id, bool has_key, std::uint64_t term);

  /// A stale receipt is ignored.
  void settle(std::span<const settlement> settled);

  [[nodiscard]] std::span<const outcome> unconfirmed() const { return unconfirmed_; }

  /// Forgets those, and returns their tally.
  settlement_totals confirm();

  /// After a new session has shut the old one out: forgets what the server no longer has down, and
  /// gives back what was never delivered.
  void reconcile(std::span<const server_loan> held);

  /// Revokes the loans of terms before `term`.
  void revoke_before(std::uint64_t term);

  /// The receipts that have been revoked or forgotten since the last call.
  [[nodiscard]] std::vector<std::uint64_t> take_revoked() { return std::exchange(revoked_, {}); }

  [[nodiscard]] std::size_t size() const { return loans_.size(); }
  [[nodiscard]] std::optional<std::int64_t> id_of(std::uint64_t receipt) const;

  /// The message's id for each live receipt.
  [[nodiscard]] auto ids() const {
    return loans_ | std::views::transform(
                        [](const auto& each) { return std::pair(each.first, each.second.id); });
  }

 private:
  static constexpr std::uint64_t revoked_term = UINT64_MAX;  // No later term revokes it again.

  struct loan {
    std::int64_t id = 0;
    bool has_key = false;
    std::uint64_t term = 0;
  };

  std::unordered_map<std::uint64_t, loan> loans_;  // By receipt.
  std::vector<outcome> unconfirmed_;
  std::vector<std::uint64_t> revoked_;
  std::uint64_t last_receipt_ = 0;
  std::uint64_t oldest_term_ = UINT64_MAX;  // No loan's is older.
};

}  // namespace millrace::detail::postgres
