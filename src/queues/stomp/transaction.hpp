#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "queues/stomp/connection.hpp"

namespace millrace::detail::stomp {

[[nodiscard]] inline frame acknowledgement(std::string ack) {
  return {"ACK", {{"id", std::move(ack)}}};
}

/// Sends and acknowledgements that take effect together, and share their waits for the broker's
/// disk. If it is not committed, the connection must be dropped.
///
/// Thread safety: as its connection.
class transaction {
 public:
  explicit transaction(connection& link) : link_(link) {}

  void send(frame message);

  void acknowledge(std::string ack) { acknowledged_.push_back(std::move(ack)); }

  /// Returns once all is durable. With nothing to do, it sends nothing.
  void commit();

 private:
  frame joined(frame request);
  void await_refusals();

  connection& link_;
  std::string name_;
  std::set<std::string> destinations_;
  bool last_send_tracked_ = true;
  std::vector<std::string> acknowledged_;
};

}  // namespace millrace::detail::stomp
