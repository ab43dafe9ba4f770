#pragma once

#include <string>
#include <string_view>

#include <millrace/interval.hpp>
#include <millrace/queue.hpp>

#include "queues/broker/message.hpp"
#include "queues/stomp/frame.hpp"
#include "queues/stomp/text.hpp"

namespace millrace::detail::stomp {

/// On a delayed or isolated message: when any worker may return it to the main queue, as jms_time.
inline constexpr const char* due_header = "millrace_due";
/// Leaves out the notes that workers of the first release put in the isolated queue.
inline constexpr const char* any_due = "millrace_due IS NOT NULL";
/// On an isolated message: its claim.
inline constexpr const char* claim_header = "millrace_claim";
/// On a copy of a dead letter: which pass over the dead letters made it.
inline constexpr const char* pass_header = "millrace_pass";

/// The time of day, `ahead` from now, as JMS counts it.
[[nodiscard]] std::string jms_time(interval ahead = {});

/// Throws queue_error for a message that the broker would not take, or not give back as it is.
void require_sendable(const message& fresh);

/// The frame that adds `fresh`, as a persistent JMS bytes message, to the main queue, or to the
/// delayed one if it is not due.
[[nodiscard]] frame first_send(const message& fresh, const endpoint& target);

/// A JMS message, as it arrived in a MESSAGE frame.
class stomp_message final : public received_message {
 public:
  explicit stomp_message(frame arrived, queue_role from = queue_role::main);

  /// Every message that this client is handed is one that it made.
  [[nodiscard]] static const stomp_message& of(const message_ptr& ours) {
    return static_cast<const stomp_message&>(*ours);
  }

  [[nodiscard]] std::string body() const override;

  [[nodiscard]] const std::string& ack() const { return ack_; }
  /// Its JMSMessageID, which a copy does not share.
  [[nodiscard]] const std::string& broker_id() const { return broker_id_; }
  [[nodiscard]] std::string_view pass() const;

  /// What of it is missing, if it is incomplete.
  [[nodiscard]] const std::string& flaw() const { return frame_.flaw; }

  /// Whether it is the dead copy of an incomplete message, so that it never had a body to lose.
  [[nodiscard]] bool is_stub() const {
    return !frame_.sized && size == 0 && !metadata.reason.empty();
  }

  /// The frame that adds `copy` of this to `queue`, as the same kind of JMS message.
  ///
  /// A dead letter never expires. The broker is not told its priority, so that dead letters keep
  /// their order, and is told a key only in the main queue. If the message is incomplete,
  /// its copy has no body either, and can't be mistaken for it.
  [[nodiscard]] frame send_for(const message_copy& copy, std::string_view queue,
                               text_encoding encoding) const;

 private:
  frame frame_;          // Without its headers.
  header_map handling_;  // What the sender asked of the broker, and the pass.
  std::string ack_;
  std::string broker_id_;
  bool is_text_ = false;
};

}  // namespace millrace::detail::stomp
