#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string_view>

#include <millrace/queue.hpp>

// What every kind of queue checks of a message's controls.
namespace millrace::detail {

struct control_set {
  bool key = false;
  bool priority = false;
  bool delay = false;  ///< `delay` or `at`.
  bool unique = false;
};

inline constexpr control_set every_control{true, true, true, true};
inline constexpr control_set activemq_controls{.key = true, .priority = true, .delay = true};
inline constexpr control_set rabbitmq_controls{.priority = true, .delay = true};

[[nodiscard]] inline bool has_controls(const message& content) {
  return !content.key.empty() || content.priority != 0 || content.delay != interval() ||
         content.at || !content.unique.empty();
}

/// Throws unsupported_control if a message has a control that `kind` of queue lacks, and
/// queue_error if a key, a unique value or a delay is too long.
void require_controls(std::span<const message> batch, control_set honoured, std::string_view kind);

/// By the wall clock. Zero if there is no such moment, or it has passed.
[[nodiscard]] interval time_until(
    const std::optional<std::chrono::system_clock::time_point>& moment);

/// How long from now until both its `delay` and its `at` have passed.
[[nodiscard]] interval time_until_due(const message& fresh);

/// The error for any use of queue::admin on `kind` of queue.
[[nodiscard]] unsupported_control no_admin(std::string_view kind);

}  // namespace millrace::detail
