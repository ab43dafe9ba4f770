#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>

#include "queues/broker/message.hpp"

namespace millrace::detail {

/// Decides whether a redelivered message counts as a crash.
///
/// A worker that lost its connection knows that it did not crash, but not all that was on its way
/// to it. So it exempts as many redeliveries as the broker could have lent. Exempting another
/// worker's crash by mistake only lets that message cause one more.
///
/// Thread safety: one thread at a time.
class redelivery_policy {
 public:
  /// `overdue`, if any, may have caused the loss by being held so long. Unless that counts, it
  /// could do so for ever.
  void connection_lost(std::size_t lent, const received_message* overdue) {
    // The broker may not have noticed the last few losses yet.
    exemptions_ = std::max(exemptions_, std::min(exemptions_ + lent, most_unnoticed_losses * lent));
    if (overdue != nullptr) {
      overdue_ = fingerprint(*overdue);
    }
  }

  /// Call it once for each arrival that is flagged as redelivered.
  [[nodiscard]] bool counts_as_crash(const received_message& returned) {
    const bool exempt = exemptions_ > 0;
    exemptions_ -= exempt ? 1 : 0;
    if (overdue_ && *overdue_ == fingerprint(returned)) {
      overdue_.reset();
      return true;
    }
    return !exempt && returned.redelivered == redelivery::holder_lost;
  }

 private:
  static constexpr std::size_t most_unnoticed_losses = 4;

  /// Not the id, which is made up afresh for a message that came without one.
  static std::size_t fingerprint(const received_message& any) {
    return std::hash<std::string>()(any.body());
  }

  std::size_t exemptions_ = 0;
  std::optional<std::size_t> overdue_;
};

}  // namespace millrace::detail
