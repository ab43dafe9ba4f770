#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include <millrace/permit.hpp>
#include <millrace/queue.hpp>

#include "consumer/held_message.hpp"

namespace millrace::detail::consuming {

/// Keeps suspects on their last attempt until each can run alone. If the process dies during such a
/// run, the queue knows which message was running, and blames no other.
///
/// Invariant: a suspect is let out to run only after the queue has recorded its isolation, and only
/// one at a time.
///
/// Thread safety: one thread.
class quarantine {
 public:
  struct suspect {
    message_list message;  ///< Exactly one.
    permit place;
  };

  /// Takes the first message of `from`, or throws and leaves it there.
  void add(message_list& from, permit place);

  /// Lets out the oldest suspect, if there is one and none is running. If `loans` refuses to
  /// isolate it, it is given back through `finished` instead.
  [[nodiscard]] std::optional<suspect> isolate_next(subscription& loans, message_list& finished);

  /// The suspect that was let out has finished.
  void end_isolation() noexcept { isolating_ = false; }

  /// Gives back the suspects that have not been let out, and frees their places.
  void give_back_all(message_list& finished) noexcept;
  /// The same for the one with this receipt, if it is waiting.
  void give_back_one(std::uint64_t receipt, message_list& finished) noexcept;

  [[nodiscard]] bool is_isolating() const noexcept { return isolating_; }
  /// Whether no suspect is waiting or running.
  [[nodiscard]] bool is_clear() const noexcept { return waiting_.empty() && !isolating_; }

 private:
  std::list<suspect> waiting_;
  bool isolating_ = false;
};

}  // namespace millrace::detail::consuming
