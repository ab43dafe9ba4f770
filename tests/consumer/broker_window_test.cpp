// How much a broker sends ahead to a consumer that has a byte budget.

#include <string>
#include <vector>

#include "brokers/fake/fixture.hpp"

namespace millrace::test {
namespace {

class a_budget_on_a_broker : public on_fake_broker {
 protected:
  void push(std::size_t count, std::size_t size) {
    broker.push_all(std::vector<message>(count, {.body = std::string(size, 'x')}));
  }

  const pool_options budgeted{.max_threads = 4, .queue_capacity = 200, .byte_budget = 10'000};
  gate busy;
};
INSTANTIATE_TEST_SUITE_P(, a_budget_on_a_broker, testing::Bool(), loans_name);

TEST_P(a_budget_on_a_broker, leaves_a_backlog_of_heavy_messages_with_the_broker) {
  push(300, 2500);
  EXPECT_EQ(drain(broker, done.recorder(), {}, budgeted).done, 300);
  EXPECT_LE(broker.take_peak(), 5);
  EXPECT_EQ(broker.deliveries(), 300);
}

TEST_P(a_budget_on_a_broker, lets_light_messages_fill_the_pool) {
  push(300, 1);
  const running_consumer a(broker, budgeted, [&](const message&) { busy.pass(); });
  EXPECT_TRUE(a.holds(204));
  busy.open();
}

TEST_P(a_budget_on_a_broker, shrinks_the_window_when_sizes_jump_and_costs_no_attempt) {
  running_consumer a(broker, budgeted, done.recorder());
  const auto consumes = [&](std::size_t count, std::size_t size) {
    const std::size_t wanted = done.messages().size() + count;
    push(count, size);
    return done.reaches(wanted) && shows(nothing);
  };
  EXPECT_TRUE(consumes(300, 1));
  EXPECT_TRUE(consumes(300, 2500));
  static_cast<void>(broker.take_peak());
  EXPECT_TRUE(consumes(300, 2500));
  EXPECT_LE(broker.take_peak(), 4 + 2 * 4);  // What it holds, and two budgets more.
  EXPECT_EQ(a.stop().done, 900);
  EXPECT_THAT(done.attempts(), testing::Each(1));
}

}  // namespace
}  // namespace millrace::test
