#pragma once

#include <map>
#include <string>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/topology.hpp"

namespace millrace::detail::amqp {

/// Remembers which queue takes the messages for each destination, so that only the first message of
/// a long tier costs round trips. Discard it after a failure, when any queue may be gone.
///
/// Thread safety: one thread at a time.
class routes {
 public:
  [[nodiscard]] const std::string& queue_for(const destination& to, const topology& queues,
                                             connection& link) {
    if (const auto found = known_.find(to.queue); found != known_.end()) {
      return found->second;
    }
    return known_.emplace(to.queue, queues.ensure_long_tier(link, to)).first->second;
  }

 private:
  std::map<std::string, std::string> known_;
};

}  // namespace millrace::detail::amqp
