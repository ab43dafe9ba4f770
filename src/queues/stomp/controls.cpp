#include "queues/stomp/controls.hpp"

#include <utility>

#include "queues/broker/number.hpp"
#include "queues/stomp/packing.hpp"

namespace millrace::detail::stomp {
namespace {

constexpr const char* group_header = "JMSXGroupID";
constexpr const char* priority_header = "millrace_priority";

int to_jms(int priority) {
  return default_jms_priority + (priority > 0 ? (priority + 1) / 2 : priority);
}

/// The lowest of ours that to_jms makes this.
int from_jms(int jms_priority) {
  const int above = jms_priority - default_jms_priority;
  return above > 0 ? 2 * above - 1 : above;
}

bool is_exact(const std::string& key) {
  return key.size() <= max_key_size && is_clean(key);
}

}  // namespace

jms_controls jms_controls::take_from(header_map& arrived, int jms_priority) {
  jms_controls found{.priority = from_jms(jms_priority)};
  // Before the unpacking, since a header that was pushed under this name is no group.
  auto group = arrived.extract(group_header);
  arrived.merge(take_packed(arrived));
  if (const auto key = arrived.extract(key_header)) {
    found.key = key.mapped();
  }
  if (group && group.mapped() != found.key) {
    found.key = group.mapped();
    arrived.insert(std::move(group));  // Another producer's, which handlers see like any other.
  }
  if (const auto priority = arrived.extract(priority_header)) {
    found.priority = priorities.nearest(to_number<int>(priority.mapped()).value_or(found.priority));
  }
  return found;
}

void jms_controls::record_in(header_map& unpacked) const {
  if (!key.empty()) {
    unpacked[key_header] = key;
  }
  if (priority != 0) {
    unpacked[priority_header] = std::to_string(priority);
  }
}

void jms_controls::apply_key_to(header_map& send) const {
  // Another producer's key may be any text.
  if (!key.empty() && is_exact(key)) {
    send[group_header] = key;
  }
}

void jms_controls::apply_priority_to(header_map& send) const {
  if (priority != 0) {
    send["priority"] = std::to_string(to_jms(priority));
  }
}

void require_exact_key(const message& fresh) {
  if (!is_exact(fresh.key)) {
    throw unsupported_control(
        "ActiveMQ can't honour this key: a JMSXGroupID must be UTF-8 with no NUL, no carriage "
        "return and no character beyond U+FFFF; a queue file or PostgreSQL can");
  }
}

}  // namespace millrace::detail::stomp
