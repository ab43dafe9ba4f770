#pragma once

#include <stdexcept>
#include <string>

#include "brokers/fixture.hpp"
#include "brokers/rig/bare_amqp.hpp"
#include "queues/contract/loans.hpp"

namespace millrace::test {

inline auto throws_naming(const std::string& words) {
  return testing::ThrowsMessage<queue_error>(testing::HasSubstr(words));
}

inline void always_fail(const message& /*next*/) {
  throw std::runtime_error("no");
}

/// A test on RabbitMQ, with somebody else's client at hand.
class rabbitmq : public broker_test {
 protected:
  rabbitmq() : broker_test(broker_kind::rabbitmq) {}
  explicit rabbitmq(const own_broker& own) : broker_test(own) {}

  bare_amqp other_client{server};
};

/// The same, on a RabbitMQ that the test may reconfigure.
class own_rabbitmq : protected broker_owner, public rabbitmq {
 protected:
  own_rabbitmq() : broker_owner(broker_kind::rabbitmq), rabbitmq(own) {}
};

}  // namespace millrace::test
