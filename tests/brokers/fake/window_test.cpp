// The window, as it grows and shrinks under running jobs.

#include <random>

#include "brokers/fake/fixture.hpp"

namespace millrace::test {
namespace {

using testing::Each;
using testing::UnorderedElementsAreArray;

class fake_window : public on_fake_broker {};
INSTANTIATE_TEST_SUITE_P(, fake_window, testing::Bool(), loans_name);

TEST_P(fake_window, is_filled_and_never_passed) {
  push_numbered(broker, "job", 300);
  const auto loans = broker.subscribe(3, [] {});
  EXPECT_TRUE(shows({297, 3, 0, 0}));
  loans->set_window(130);
  EXPECT_TRUE(shows({170, 130, 0, 0}));
  for (const delivery& each : take(*loans, 130)) {
    settle(*loans, {.receipt = each.receipt});
  }
  EXPECT_TRUE(shows({40, 130, 0, 0}));
  EXPECT_EQ(broker.take_peak(), 130);
}

TEST_P(fake_window, shrinks_while_work_goes_on_beside_a_long_job) {
  push_numbered(broker, "job", 100);
  const auto loans = broker.subscribe(8, [] {});
  const auto first = take(*loans, 8);
  loans->set_window(7);
  settle(*loans, {.receipt = first[1].receipt});
  EXPECT_TRUE(shows({92, 7, 0, 0}));

  static_cast<void>(broker.take_peak());
  for (const delivery& each : std::span(first).subspan(2)) {
    settle(*loans, {.receipt = each.receipt});
  }
  for (int left = 92; left > 0; --left) {
    settle(*loans, {.receipt = take(*loans, 1)[0].receipt});
  }
  EXPECT_TRUE(shows({0, 1, 0, 0}));
  EXPECT_EQ(broker.take_peak(), 7);
  EXPECT_EQ(broker.taken_back(), 0);
}

TEST_P(fake_window, of_thousands_is_filled_again_at_each_size_that_it_shrinks_to) {
  push_numbered(broker, "job", 3000);
  const auto loans = broker.subscribe(1000, [] {});
  std::uint64_t left = 3000;
  std::size_t window = 1000;
  for (const std::size_t smaller : {600U, 257U, 100U}) {
    const auto running = take(*loans, window);
    loans->set_window(smaller);
    std::vector<settlement> finished;
    finished.reserve(running.size());
    for (const delivery& each : running) {
      finished.push_back({.receipt = each.receipt});
    }
    EXPECT_THAT(loans->exchange(finished, 0), testing::IsEmpty());
    left -= std::exchange(window, smaller);
    EXPECT_TRUE(shows({left - window, window, 0, 0}));
  }
  EXPECT_EQ(broker.taken_back(), 0);
}

TEST_P(fake_window, of_zero_acknowledges_each_job_as_it_ends_and_takes_no_more) {
  push_numbered(broker, "job", 20);
  const auto loans = broker.subscribe(4, [] {});
  const auto running = take(*loans, 4);
  loans->set_window(0);
  std::uint64_t held = running.size();
  for (const delivery& each : running) {
    settle(*loans, {.receipt = each.receipt});
    EXPECT_TRUE(shows({16, --held, 0, 0}));
  }
  loans->close();
  EXPECT_EQ(broker.deliveries(), 4);
}

TEST_P(fake_window, what_was_never_handed_out_is_given_back_at_a_close_at_no_cost) {
  const auto bodies = push_numbered(broker, "job", 200);
  const auto loans = broker.subscribe(150, [] {});
  EXPECT_TRUE(shows({50, 150, 0, 0}));
  loans->close();
  EXPECT_EQ(broker.counts(), (queue_counts{200, 0, 0, 0}));
  EXPECT_EQ(broker.taken_back(), 0);

  journal seen;
  drain(broker, seen.recorder());
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(fake_window, no_series_of_sizes_and_outcomes_loses_repeats_or_returns_a_message) {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto bodies = push_numbered(broker, "job", 300);
    std::vector<std::string> acknowledged;
    std::vector<delivery> running;
    const auto loans = broker.subscribe(8, [] {});
    const auto step = [&] {
      if (random() % 3 == 0) {
        loans->set_window(random() % 4 == 0 ? random() % 200 : random() % 10);
      }
      std::ranges::move(loans->exchange({}, random() % 40), std::back_inserter(running));
      std::ranges::shuffle(running, random);
      for (auto ending = random() % 20; ending > 0 && !running.empty(); --ending) {
        const bool again = random() % 5 == 0;
        settle(*loans, {running.back().receipt, again ? verdict::retry : verdict::acknowledge});
        if (!again) {
          acknowledged.push_back(running.back().content.body);
        }
        running.pop_back();
      }
      return acknowledged.size() >= bodies.size();
    };
    ASSERT_TRUE(eventually(step));
    loans->close();
    EXPECT_THAT(acknowledged, UnorderedElementsAreArray(bodies));
    EXPECT_EQ(broker.counts(), nothing);
    EXPECT_EQ(broker.taken_back(), 0);
  }
}

}  // namespace
}  // namespace millrace::test
