#pragma once

#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>

#include "brokers/fixture.hpp"

namespace millrace::test {

/// A fresh queue on the ActiveMQ that all tests share.
class activemq : public broker_test {
 protected:
  activemq() : broker_test(broker_kind::activemq) {}
  explicit activemq(const own_broker& own) : broker_test(own) {}

  const std::string address = server.address(name);
  const std::unique_ptr<queue> jobs = open_queue(address);
};

/// The same, on an ActiveMQ that the test may restart, and whose ActiveMQ.DLQ it has to itself.
class own_activemq : protected broker_owner, public activemq {
 protected:
  explicit own_activemq(const std::vector<std::string>& variations = {})
      : broker_owner(broker_kind::activemq, variations), activemq(own) {}
};

}  // namespace millrace::test
