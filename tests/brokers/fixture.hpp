#pragma once

#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/queue.hpp>

#include "brokers/counting_text.hpp"
#include "brokers/rig/broker.hpp"
#include "brokers/rig/own_broker.hpp"
#include "brokers/show_log.hpp"
#include "support/captured_log.hpp"
#include "support/signals.hpp"

namespace millrace::test {

/// A test with a queue name of its own, on the shared broker of a kind or on the test's own.
class broker_test : public testing::Test {
 protected:
  explicit broker_test(broker_kind kind) : server(kind), shared_(true) {}
  explicit broker_test(const own_broker& own) : server(own.server()), shared_(false) {}

  void TearDown() override {
    if (HasFailure()) {
      std::cout << "The queue logged " << testing::PrintToString(log.lines()) << '\n';
    }
    show_log_on_failure(server);
    if (shared_) {
      server.discard(name);
    }
  }

  std::unique_ptr<queue> open(const route& via = {}) {
    return open_queue(server.address(name, via), log.options());
  }

  /// Waits for a count, as a connection of its own sees it.
  testing::AssertionResult counts(std::optional<std::uint64_t> queue_counts::* which,
                                  std::uint64_t wanted) const {
    const auto observer = open_queue(server.address(name));
    std::optional<std::uint64_t> seen;
    const bool reached = eventually([&] { return (seen = observer->counts().*which) == wanted; });
    return testing::AssertionResult(reached) << "the count is " << testing::PrintToString(seen);
  }

  testing::AssertionResult has_ready(std::uint64_t wanted) const {
    return counts(&queue_counts::ready, wanted);
  }

  const broker server;
  const std::string name = fresh_queue_name();
  captured_log log;

 private:
  const bool shared_;
};

/// Gives a fixture a broker of its own. As the first base, it outlives all that connects to it.
class broker_owner {
 protected:
  explicit broker_owner(broker_kind kind, const std::vector<std::string>& variations = {})
      : own(kind, variations) {}

  own_broker own;
};

/// A test that runs once on each kind of broker.
class each_broker : public testing::WithParamInterface<broker_kind>, public broker_test {
 protected:
  each_broker() : broker_test(GetParam()) {}
  explicit each_broker(const own_broker& own) : broker_test(own) {}
};

inline std::string broker_name(const testing::TestParamInfo<broker_kind>& test) {
  return name_of(test.param);
}

}  // namespace millrace::test
