#include "queues/stomp/groups.hpp"

#include <map>

#include "queues/stomp/controls.hpp"
#include "queues/stomp/stomp_message.hpp"

namespace millrace::detail::stomp {
namespace {

// ActiveMQ takes a header of 10 KiB, and escapes can double it.
constexpr std::size_t longest_id = 500;
constexpr std::size_t longest_list = 3500;

std::string as_literal(std::string_view text) {
  std::string literal = "'";
  for (const char each : text) {
    literal.append(each == '\'' ? 2 : 1, each);
  }
  return literal + "'";
}

}  // namespace

std::unordered_set<message_ptr> find_grouped(connection& link, const std::string& queue,
                                             std::span<const message_ptr> held,
                                             unsigned most_deliveries) {
  std::map<std::string, message_ptr, std::less<>> by_id;
  for (const message_ptr& each : held) {
    if (const std::string& id = stomp_message::of(each).broker_id(); id.size() <= longest_id) {
      by_id.emplace(id, each);
    }
  }
  const std::string conditions =
      std::string("NOT (") + ungrouped + " AND " + key_header +
      " IS NULL) AND JMSXDeliveryCount <= " + std::to_string(most_deliveries) +
      " AND JMSMessageID IN (";
  std::unordered_set<message_ptr> found;
  for (auto next = by_id.begin(); next != by_id.end();) {
    std::string list;
    for (; next != by_id.end() && list.size() < longest_list; ++next) {
      list.append(list.empty() ? "" : ",").append(as_literal(next->first));
    }
    for (const std::string& id : link.browse(queue, conditions + list + ")", by_id.size())) {
      if (const auto match = by_id.find(id); match != by_id.end()) {
        found.insert(match->second);
      }
    }
  }
  return found;
}

}  // namespace millrace::detail::stomp
