#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <unordered_set>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/broker/client.hpp"
#include "queues/broker/drain_detector.hpp"
#include "queues/broker/errors.hpp"
#include "queues/broker/key_order.hpp"
#include "queues/broker/prefetch_window.hpp"
#include "queues/broker/quarantine.hpp"
#include "queues/broker/redelivery_policy.hpp"
#include "queues/broker/republisher.hpp"

namespace millrace::detail {

/// What the sessions of one subscription hand on to each other.
struct session_history {
  std::uint64_t last_receipt = 0;
  redelivery_policy redeliveries{};
  drain_detector drain{};
  key_order keys{};
};

/// A subscription's life on one connection.
///
/// Every outcome but success is a move: a copy with new metadata is stored, and only then is the
/// original acknowledged. While the broker stores nothing, the originals are held beside the window
/// and retries run from where they are, so that the queue still drains.
///
/// A move would put a message behind the rest of its group. So one that is given back is lent again
/// from here, and at a close is left for the broker to take back. It then looks like a dead
/// worker's, so a group's message may be returned a few times before that counts as a crash.
///
/// It starts with a window of zero. Any member may throw, after which the session is only told of
/// its loss and destroyed. A copy that can never be stored is an error too, but one that waits
/// until the other loans have ended.
///
/// Thread safety: one thread at a time, except for interrupt.
class session {
 public:
  /// Connects. `client` and `history` must outlive it.
  session(const broker_client& client, session_history& history, const std::stop_token& abandoned);

  void set_window(std::size_t window) { wanted_ = window; }

  /// Ignores a receipt that it does not hold. It takes effect during the next wait or close.
  void settle(std::span<const settlement> settled);

  /// Returns the deliveries that have arrived, during other calls too. If there are none, it waits
  /// for one or for interrupt. It may return early with nothing.
  [[nodiscard]] std::vector<delivery> wait();

  /// Ends the wait in progress, or else the next one. It does not block.
  void interrupt() { link_->interrupt(); }

  // As in `subscription`.
  [[nodiscard]] bool isolate(std::uint64_t receipt);
  [[nodiscard]] bool drained();
  void close();
  /// It goes by what has arrived since the last call, which should be a supply_check ago or more.
  [[nodiscard]] shortage why_short();

  /// Tells the history what the broker is about to take back.
  void record_loss(const connection_lost& loss);

 private:
  struct loan : held_message {
    steady::time_point began = steady::now();
  };

  void advance();
  void conclude(const republisher::result& done);
  void receive_all(const std::vector<message_ptr>& arrivals);
  void receive(const message_ptr& arrived);
  void lend_in_turn(held_message next);
  void lend(held_message next);
  void give_back(std::vector<held_message> unstarted);
  void replace(held_message ended, const settlement& how);
  void record_crash(message_copy copy);
  void run_retries_in_place();
  void give_back_unseen();
  [[nodiscard]] bool finish_moves();
  void wait_for_news(steady::time_point deadline);

  [[nodiscard]] std::size_t room() const;
  [[nodiscard]] bool can_deliver() const;
  [[nodiscard]] std::string defect_of(const received_message& original) const;

  const broker_client& client_;
  session_history& history_;
  const std::unique_ptr<receiver> link_;
  prefetch_window window_;
  republisher republisher_;
  quarantine quarantine_;

  std::size_t wanted_ = 0;
  bool closing_ = false;
  std::exception_ptr failure_;
  republisher::backlog backlog_;  // As of the last advance.
  steady::time_point last_stored_;
  steady::time_point last_stalled_;
  std::uint64_t receipt_at_supply_check_ = history_.last_receipt;

  std::map<std::uint64_t, loan> loans_;  // By receipt, so the oldest is first.
  std::vector<delivery> ready_;          // The loans that wait has yet to return.

  // Nothing runs until the broker knows of a crash, or that an isolation has ended. If the next
  // message killed this worker, a deadly one would be there twice, or a healthy one be poison.
  std::unordered_set<message_ptr> urgent_moves_;
  bool needs_sync_ = false;
};

}  // namespace millrace::detail
