#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/contract/borrower.hpp"
#include "queues/contract/contract.hpp"

namespace millrace::test {

/// What a queue promises if it honours every control and has a queue_admin. To put one through it,
/// link millrace_control_contract and write, in this namespace:
///
///     INSTANTIATE_TEST_SUITE_P(name, control_contract, testing::Values(queue_kind{...}));
///
/// Unlike queue_contract, it takes counts to be exact, and a settlement to be in effect when its
/// exchange returns.
class control_contract : public testing::TestWithParam<queue_kind> {
 protected:
  using wall_clock = std::chrono::system_clock;

  /// Longer than any test.
  static constexpr std::chrono::hours long_delay{1};
  /// Allows for a queue that rounds the times that it keeps.
  static constexpr std::chrono::milliseconds rounding{5};

  void TearDown() override {
    worker.vanish();
    jobs.reset();
    GetParam().clean_up();
  }

  std::size_t push(const std::vector<message>& batch) { return jobs->push_controlled(batch); }

  /// Pushes a message and makes it a dead letter. Requires that nothing else can run.
  void push_dead(const message& letter) {
    ASSERT_TRUE(jobs->push(letter));
    ASSERT_TRUE(worker.gets({letter.body}));
    worker.settle(letter.body, verdict::dead_letter, {}, "hopeless");
  }

  std::vector<std::string> listed(const message_filter& filter = {}) {
    std::vector<std::string> bodies;
    admin.list(filter, [&](const message_info& each) { bodies.push_back(each.content.body); });
    return bodies;
  }

  /// The id of the message that has this body.
  std::string id(const std::string& body) {
    std::string found;
    admin.list({}, [&](const message_info& each) {
      if (each.content.body == body) {
        found = each.content.id;
      }
    });
    if (found.empty()) {
      throw std::logic_error("no message has the body " + body);
    }
    return found;
  }

  message_info show(const std::string& body) { return admin.show(id(body)); }

  static queue_counts counts(std::uint64_t ready, std::uint64_t in_flight, std::uint64_t delayed,
                             std::uint64_t dead) {
    return {ready, in_flight, delayed, dead};
  }

  static auto is_refused_for(const std::string& cause) {
    return testing::ThrowsMessage<queue_error>(testing::HasSubstr(cause));
  }

  static auto is_between(wall_clock::time_point first, wall_clock::time_point last) {
    return testing::Optional(
        testing::AllOf(testing::Ge(first - rounding), testing::Le(last + rounding)));
  }

  const queue_site site = GetParam().fresh_site();
  std::unique_ptr<queue> jobs = site.open();
  queue_admin& admin = jobs->admin();
  borrower worker{*jobs};
};

}  // namespace millrace::test
