#include "queues/stomp/transaction.hpp"

namespace millrace::detail::stomp {

// ActiveMQ waits for its disk on every send that asks for a receipt, even in a transaction. So only
// the first to each queue asks, which is where a denial of access shows. If the broker fails to
// store a send that did not ask, it fails the commit too.
void transaction::send(frame message) {
  last_send_tracked_ = destinations_.emplace(message.header("destination")).second;
  if (last_send_tracked_) {
    link_.send_tracked(joined(std::move(message)));
  } else {
    link_.send(joined(std::move(message)));
  }
}

void transaction::commit() {
  await_refusals();
  for (std::string& ack : acknowledged_) {
    link_.send(joined(acknowledgement(std::move(ack))));
  }
  if (!name_.empty()) {
    link_.send_tracked(joined({"COMMIT"}));
    link_.confirm();
  }
}

frame transaction::joined(frame request) {
  if (name_.empty()) {
    name_ = link_.next_name();
    link_.send({"BEGIN", {{"transaction", name_}}});
  }
  request.headers["transaction"] = name_;
  return request;
}

// After any other refusal of a send, the broker would commit the rest. Its ERROR comes before the
// receipt of a later frame.
void transaction::await_refusals() {
  last_send_tracked_ ? link_.confirm() : link_.sync();
}

}  // namespace millrace::detail::stomp
