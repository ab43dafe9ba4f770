#include "queues/controls.hpp"

#include <algorithm>
#include <chrono>
#include <string>

namespace millrace {
namespace detail {
namespace {

void require_honoured(bool used, bool honoured, std::string_view kind, std::string_view control,
                      std::string_view others) {
  if (used && !honoured) {
    throw unsupported_control(std::string(kind) + " can't honour " + std::string(control) + "; " +
                              std::string(others) + " can, and so can PostgreSQL");
  }
}

void require_short(const std::string& value, std::string_view what) {
  if (value.size() > max_key_size) {
    throw queue_error(std::string(what) + " is too long: " + std::to_string(value.size()) +
                      " bytes, and the limit is " + std::to_string(max_key_size));
  }
}

bool is_a_century_away(const message& content) {
  return content.delay == interval::forever() ||
         (content.at && *content.at >= std::chrono::system_clock::now() + std::chrono::years(100));
}

}  // namespace

void require_controls(std::span<const message> batch, control_set honoured, std::string_view kind) {
  for (const message& each : batch) {
    require_honoured(!each.key.empty(), honoured.key, kind, "a key", "a queue file or ActiveMQ");
    require_honoured(each.priority != 0, honoured.priority, kind, "a priority",
                     "a queue file, ActiveMQ or RabbitMQ");
    require_honoured(each.delay != interval() || each.at, honoured.delay, kind, "a delay",
                     "a queue file, ActiveMQ or RabbitMQ");
    require_honoured(!each.unique.empty(), honoured.unique, kind, "a unique value", "a queue file");
    require_short(each.key, "the key");
    require_short(each.unique, "the unique value");
    if (is_a_century_away(each)) {
      throw queue_error("the delay is too long: a message must be due within 100 years");
    }
  }
}

interval time_until(const std::optional<std::chrono::system_clock::time_point>& moment) {
  if (!moment) {
    return {};
  }
  const auto now = std::chrono::system_clock::now();
  return std::max(*moment, now) - now;
}

interval time_until_due(const message& fresh) {
  return std::max(fresh.delay.length(), time_until(fresh.at).length());
}

unsupported_control no_admin(std::string_view kind) {
  return unsupported_control(std::string(kind) +
                             " can't show or steer single messages, be paused or share a limit; a "
                             "queue file can, and so can PostgreSQL");
}

}  // namespace detail

std::size_t queue::push_controlled(std::span<const message> batch) {
  detail::require_controls(batch, {}, "this queue");
  push_all(batch);
  return batch.size();
}

queue_admin& queue::admin() {
  throw detail::no_admin("this queue");
}

}  // namespace millrace
