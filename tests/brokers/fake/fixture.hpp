#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include "brokers/fake/fake_broker.hpp"
#include "queues/contract/contract.hpp"
#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "support/captured_log.hpp"

namespace millrace::test {

/// A test that runs once for each thing that a broker may do with an ended subscription's loans.
class on_fake_broker : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::chrono::milliseconds moment{1};
  static constexpr queue_counts nothing{.ready = 0, .in_flight = 0, .delayed = 0, .dead = 0};

  /// By default no machine is so slow that it looks like a stall.
  explicit on_fake_broker(detail::steady::duration stall = timeout,
                          detail::steady::duration close = timeout)
      : broker({.product = "Fake",
                .size_setting = "size_limit",
                .loans_outlive_subscription = GetParam(),
                .hangs_up_on_size = true},
               log.options(),
               {.stall = stall,
                .close = close,
                .transit = moment,
                .drain_check = moment,
                .reconnect = {.first = moment, .longest = 10 * moment}}) {}

  /// A handler that fails the bodies that start with "bad", and adds the others to `done`.
  auto fail_bad() {
    return [this](const message& next) {
      next.body.starts_with("bad") ? throw std::runtime_error("no") : done.add(next);
    };
  }

  testing::AssertionResult shows(const queue_counts& wanted) {
    return testing::AssertionResult(eventually([&] { return broker.counts() == wanted; }))
           << "it shows " << broker.counts();
  }

  journal done;
  captured_log log;
  fake_broker broker;
};

inline std::string loans_name(const testing::TestParamInfo<bool>& test) {
  return test.param ? "loans_outlive_subscription" : "loans_end_with_subscription";
}

}  // namespace millrace::test
