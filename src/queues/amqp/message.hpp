#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/decoded_headers.hpp"
#include "queues/broker/message.hpp"

namespace millrace::detail::amqp {

struct amqp_message final : received_message {
  amqp_message(arrival arrived, queue_role from)
      : tag(arrived.tag), content(std::move(arrived.content)) {
    decoded_headers decoded = decode_headers(content.properties);
    headers = std::move(decoded.headers);
    metadata = std::move(decoded.metadata);
    size = content.body.size();
    source = from;
    subscription = std::move(arrived.consumer);
    redelivered = arrived.redelivered ? redelivery::holder_lost : redelivery::none;
    priority = decoded.priority;
    has_delivery_count = decoded.has_delivery_count;
  }

  /// Every message that this client is handed is one that it made.
  [[nodiscard]] static const amqp_message& of(const message_ptr& ours) {
    return static_cast<const amqp_message&>(*ours);
  }

  [[nodiscard]] std::string body() const override { return content.body; }

  std::uint64_t tag = 0;
  envelope content;
  bool has_delivery_count = false;
};

}  // namespace millrace::detail::amqp
