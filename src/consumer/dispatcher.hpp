#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include <millrace/queue.hpp>

#include "consumer/byte_ledger.hpp"
#include "consumer/handler_runner.hpp"
#include "consumer/held_message.hpp"
#include "consumer/inbox.hpp"
#include "consumer/permit_pool.hpp"
#include "consumer/quarantine.hpp"

namespace millrace::detail::consuming {

/// Sees each message from its fetch until it has a verdict, by giving it a permit and a task.
///
///     add -> pending -> inbox -> finished -> take_finished
///               |         ^
///               +-> quarantine
///
/// A message stays pending while the pool has no room for its weight. Suspects get their permits in
/// the same order as the rest, and wait only for the inbox to empty, so neither can block the
/// other.
///
/// Invariant: each message that is added is in exactly one of those four, and nothing enters the
/// inbox while a suspect runs alone there.
///
/// Thread safety: one thread.
class dispatcher {
 public:
  dispatcher(std::shared_ptr<inbox> destination, const handler_runner& runner);

  /// Takes `batch` as pending, except for the messages that have a verdict already. Those past
  /// the first `most` go back.
  void add(message_list batch, std::size_t most = unbounded) noexcept;

  /// Passes on pending messages, oldest first, while `permits` has one for the next. If this
  /// throws, the caller must stop the inbox, where some may have no task.
  void start_pending(permit_pool& permits, const byte_ledger& bytes);

  /// The weight to request for the oldest pending message. Nothing if there is none, or if it has
  /// to wait for the consumer's own messages: that request would only hold up the pool's other
  /// users.
  [[nodiscard]] std::optional<std::size_t> weight_to_request(const byte_ledger& bytes) const;

  /// Starts a suspect, if one is waiting and all that ran before it has been settled.
  void start_suspect(subscription& loans);

  /// Takes back what was collected from the inbox, and frees the places of what never started.
  void finish(message_list collected) noexcept;

  /// Gives back every message that has not started. Those in the inbox are left to be collected.
  void give_back_unstarted() noexcept;

  /// Keeps the message from starting, or fires its token. An unknown receipt is ignored.
  void revoke(std::uint64_t receipt);
  /// The same, and the message counts as cancelled.
  void cancel(std::uint64_t receipt);

  [[nodiscard]] message_list take_finished() noexcept;

  [[nodiscard]] bool has_finished() const noexcept { return !finished_.empty(); }
  /// Whether no message is in the inbox, or finished and not yet taken.
  [[nodiscard]] bool is_idle() const noexcept { return in_inbox_ == 0 && finished_.empty(); }
  /// Whether a new message would go straight to the inbox, with none kept waiting before it.
  [[nodiscard]] bool accepts_more() const noexcept {
    return pending_.empty() && quarantine_.is_clear();
  }

 private:
  /// What posting a task needs of its message, which other threads may be using by then.
  struct placement {
    placement(const held_message& held, permit reserved) noexcept
        : ticket(held.result.receipt),
          outcome(held.task.outcome.get()),
          turn(held.start_at),
          place(std::move(reserved)) {}

    std::uint64_t ticket;
    future<void>* outcome;
    std::optional<clock::time_point> turn;
    permit place;
  };

  /// Whether the oldest pending message fits in the budget, beside those that are past it.
  [[nodiscard]] bool next_fits(const byte_ledger& bytes, std::size_t pending_bytes) const;
  [[nodiscard]] std::size_t pending_bytes() const noexcept;
  /// Returns the message, or null if it is unknown.
  held_message* interrupt(std::uint64_t receipt);
  void post(message_list batch, std::span<placement> places);

  const std::shared_ptr<inbox> inbox_;
  const handler_runner& runner_;

  message_list pending_;
  quarantine quarantine_;
  std::size_t in_inbox_ = 0;
  message_list finished_;
};

}  // namespace millrace::detail::consuming
