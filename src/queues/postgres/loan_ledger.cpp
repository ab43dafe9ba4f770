#include "queues/postgres/loan_ledger.hpp"

#include <algorithm>
#include <unordered_set>

#include "queues/settlement_tally.hpp"

namespace millrace::detail::postgres {

std::uint64_t loan_ledger::add(std::int64_t id, bool has_key, std::uint64_t term) {
  loans_.emplace(++last_receipt_, loan{id, has_key, term});
  oldest_term_ = std::min(oldest_term_, term);
  return last_receipt_;
}

void loan_ledger::settle(std::span<const settlement> settled) {
  for (const settlement& each : settled) {
    if (const auto found = loans_.find(each.receipt); found != loans_.end()) {
      unconfirmed_.push_back({found->second.id, found->second.has_key, each});
      loans_.erase(found);
    }
  }
}

settlement_totals loan_ledger::confirm() {
  settlement_totals confirmed;
  for (const outcome& each : unconfirmed_) {
    tally(confirmed, each.how.outcome);
  }
  unconfirmed_.clear();
  return confirmed;
}

void loan_ledger::reconcile(std::span<const server_loan> held) {
  std::unordered_set<std::int64_t> delivered;
  for (const server_loan& each : held) {
    if (each.was_delivered) {
      delivered.insert(each.id);
    }
  }
  std::erase_if(unconfirmed_, [&](const outcome& each) { return !delivered.erase(each.id); });
  for (auto each = loans_.begin(); each != loans_.end();) {
    if (delivered.erase(each->second.id) != 0) {
      ++each;
      continue;
    }
    if (each->second.term != revoked_term) {
      revoked_.push_back(each->first);
    }
    each = loans_.erase(each);
  }
  // What is left in `delivered` was settled here, and the server has lost that, as in a failover.
  for (const server_loan& each : held) {
    if (!each.was_delivered || delivered.contains(each.id)) {
      unconfirmed_.push_back({.id = each.id, .how = {.outcome = verdict::give_back}});
    }
  }
}

void loan_ledger::revoke_before(std::uint64_t term) {
  if (term <= oldest_term_) {
    return;
  }
  for (auto& [receipt, held] : loans_) {
    if (held.term < term) {
      revoked_.push_back(receipt);
      held.term = revoked_term;
    }
  }
  oldest_term_ = term;
}

std::optional<std::int64_t> loan_ledger::id_of(std::uint64_t receipt) const {
  const auto found = loans_.find(receipt);
  return found == loans_.end() ? std::nullopt : std::optional(found->second.id);
}

}  // namespace millrace::detail::postgres
