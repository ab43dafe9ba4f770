#pragma once

#include <span>
#include <string>
#include <unordered_set>

#include "queues/broker/message.hpp"
#include "queues/stomp/connection.hpp"

namespace millrace::detail::stomp {

/// A selector for the messages that are in no JMS group.
inline constexpr const char* ungrouped = "JMSXGroupID IS NULL";

/// Those of `held`, all lent from `queue`, that have a key or a group and have been delivered at
/// most so often. A MESSAGE frame shows neither the group nor the count, but a selector sees both.
/// It misses what lies beyond the broker's maxBrowsePageSize.
[[nodiscard]] std::unordered_set<message_ptr> find_grouped(connection& link,
                                                           const std::string& queue,
                                                           std::span<const message_ptr> held,
                                                           unsigned most_deliveries);

}  // namespace millrace::detail::stomp
