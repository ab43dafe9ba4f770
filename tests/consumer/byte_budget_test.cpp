// A consumer on a pool that has a byte budget.

#include <random>
#include <string>

#include <gmock/gmock.h>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class a_consumer_with_a_budget : public testing::Test {
 protected:
  static constexpr std::size_t budget = 1000;

  static pool_options budgeted(std::size_t threads = 8, std::size_t queue_capacity = 100) {
    return {.max_threads = threads, .queue_capacity = queue_capacity, .byte_budget = budget};
  }

  static void push(queue& target, std::size_t count, std::size_t size) {
    target.push_all(std::vector<message>(count, {.body = std::string(size, 'x')}));
  }

  void push(std::size_t count, std::size_t size) { push(jobs, count, size); }

  void push_suspect(std::size_t size) {
    jobs.add({.content = {.body = std::string(size, 'x'), .attempt = 9}, .suspect = true});
  }

  auto held_up() {
    return [this](const message&) { busy.pass(); };
  }

  /// Whether the consumer comes to rest with this many messages, and the pool with these bytes.
  [[nodiscard]] bool rests_at(const running_consumer& a, std::size_t held, std::size_t bytes) {
    const auto is_there = [&] {
      return a.worker.stats().held == held && a.pool.stats().bytes == bytes;
    };
    return eventually(is_there) && jobs.sees_exchanges(2) && is_there();
  }

  memory_queue jobs;
  gate busy;
};

TEST_F(a_consumer_with_a_budget, counts_a_body_and_its_headers_until_the_handler_ends) {
  jobs.push("12345", {{"ab", "cde"}});
  const running_consumer a(jobs, budgeted(), held_up());
  EXPECT_TRUE(rests_at(a, 1, 10));
  busy.open();
  EXPECT_TRUE(rests_at(a, 0, 0));
}

TEST_F(a_consumer_with_a_budget, takes_no_more_once_the_budget_is_used_up) {
  push(20, 250);
  running_consumer a(jobs, budgeted(1), held_up(), {.until_empty = true});
  EXPECT_TRUE(rests_at(a, 4, budget));
  busy.open();
  EXPECT_EQ(a.finish().done, 20);
  EXPECT_EQ(jobs.snapshot().most_lent_bytes, budget);
}

TEST_F(a_consumer_with_a_budget, keeps_the_message_that_does_not_fit_waiting_but_nobody_else) {
  push(20, 300);
  running_consumer a(jobs, budgeted(), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(3));
  EXPECT_TRUE(rests_at(a, 4, 900));
  EXPECT_EQ(a.worker.stats().running, 3);
  EXPECT_EQ(a.pool.stats().blocked, 0);
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.done, 20);
  EXPECT_EQ(stats.given_back, 0);
}

TEST_F(a_consumer_with_a_budget, is_one_message_over_at_most_when_sizes_jump) {
  for (int jump = 0; jump < 3; ++jump) {
    push(500, 1);
    push(50, 400);
  }
  EXPECT_EQ(drain(jobs, [](const message&) {}, {}, budgeted()).done, 1650);
  EXPECT_LT(jobs.snapshot().most_lent_bytes, budget + 400);
}

TEST_F(a_consumer_with_a_budget, leaves_large_messages_in_a_file_after_a_run_of_tiny_ones) {
  const scratch_directory home;
  const auto file = open_queue(home / "jobs.db", {.sync = false});
  push(*file, 300, 1);
  push(*file, 50, 400);
  const auto hold_large = [&](const message& next) {
    if (next.body.size() > 1) {
      busy.pass();
    }
  };
  running_consumer a(*file, budgeted(), hold_large, {.until_empty = true});
  EXPECT_TRUE(eventually([&] { return a.worker.stats().done == 300; }));
  EXPECT_TRUE(a.holds(3));
  EXPECT_EQ(file->counts().ready, 47);
  busy.open();
  EXPECT_EQ(a.finish().done, 350);
}

TEST_F(a_consumer_with_a_budget, gets_from_a_file_in_one_exchange_all_that_the_bytes_allow) {
  const scratch_directory home;
  const auto file = open_queue(home / "jobs.db", {.sync = false});
  file->push_all(std::vector<message>(20, {.body = "12345", .headers = {{"ab", "cde"}}}));
  const auto loans = file->subscribe(20, [] {});
  EXPECT_EQ(loans->exchange_within({}, 20, 30).size(), 3);
  EXPECT_EQ(loans->exchange_within({}, 20, 31).size(), 4);
  EXPECT_EQ(loans->exchange_within({}, 20, 1).size(), 1);
  EXPECT_EQ(loans->exchange_within({}, 2, budget).size(), 2);
  EXPECT_EQ(file->counts().ready, 10);
}

TEST_F(a_consumer_with_a_budget, fills_the_pool_with_light_messages) {
  push(200, 1);
  const running_consumer a(jobs, budgeted(), held_up());
  EXPECT_TRUE(rests_at(a, 108, 108));
  busy.open();
}

TEST_F(a_consumer_with_a_budget, lets_a_broker_send_few_heavy_messages_ahead) {
  push(100, 250);
  drain(jobs, [](const message&) {}, {}, budgeted());
  EXPECT_THAT(jobs.snapshot().windows, testing::Each(testing::Le(5)));
}

TEST_F(a_consumer_with_a_budget, takes_nothing_while_other_work_has_all_the_bytes) {
  running_consumer a(jobs, budgeted(), held_up());
  permit other = a.pool.reserve({.weight = budget});
  EXPECT_TRUE(jobs.sees_exchanges(2));
  push(1, 10);
  EXPECT_TRUE(rests_at(a, 0, budget));
  other = {};
  EXPECT_TRUE(rests_at(a, 1, 10));
  busy.open();
}

TEST_F(a_consumer_with_a_budget, gets_its_turn_among_submitters_who_keep_the_budget_full) {
  running_consumer a(jobs, budgeted(2), [](const message&) {});
  const std::jthread other([&](const std::stop_token& stop) {
    while (a.pool.try_post([] {}, stop, {.weight = budget}) == admission::accepted) {
    }
  });
  push(10, 600);
  push(2, 5000);
  EXPECT_TRUE(eventually([&] { return a.worker.stats().done == 12; }));
}

TEST_F(a_consumer_with_a_budget, runs_a_message_heavier_than_the_budget_alone_with_all_of_it) {
  push(1, 10);
  push(1, 5000);
  push(1, 10);
  gate heavy;
  const auto handle = [&](const message& next) { (next.body.size() > 10 ? heavy : busy).pass(); };
  running_consumer a(jobs, budgeted(), handle, {.max_attempts = 1, .until_empty = true});
  EXPECT_TRUE(rests_at(a, 2, 10));
  busy.open();
  EXPECT_TRUE(heavy.holds(1));
  EXPECT_TRUE(rests_at(a, 1, budget));
  EXPECT_EQ(a.pool.stats().blocked, 0);
  heavy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.done, 3);
  EXPECT_EQ(stats.given_back, 0);
}

TEST_F(a_consumer_with_a_budget, works_on_a_pool_of_one_place) {
  push(5, 0);
  push(5, 600);
  push(5, 5000);
  EXPECT_EQ(drain(jobs, [](const message&) {}, {}, budgeted(1, 0)).done, 15);
}

TEST_F(a_consumer_with_a_budget, counts_a_failed_message_until_on_failure_has_seen_it) {
  push(3, budget);
  std::vector<std::size_t> lent_meanwhile;
  const auto record = [&](const message&, const settlement&) {
    lent_meanwhile.push_back(jobs.snapshot().lent.size());
  };
  drain(jobs, [](const message&) { throw give_up("no"); }, {.on_failure = record}, budgeted());
  EXPECT_THAT(lent_meanwhile, ElementsAre(0, 0, 0));
}

TEST_F(a_consumer_with_a_budget, takes_more_when_the_budget_grows_or_is_lifted) {
  push(20, 300);
  running_consumer a(jobs, budgeted(), held_up());
  EXPECT_TRUE(rests_at(a, 4, 900));
  a.pool.resize({.byte_budget = 1800});
  EXPECT_TRUE(rests_at(a, 6, 1800));
  a.pool.resize({.byte_budget = unbounded});
  EXPECT_TRUE(a.holds(20));
  busy.open();
}

TEST_F(a_consumer_with_a_budget, runs_a_waiting_message_that_the_budget_shrinks_below) {
  running_consumer a(jobs, budgeted(), held_up());
  permit other = a.pool.reserve({.weight = 400});
  push(1, 800);
  EXPECT_TRUE(rests_at(a, 1, 400));
  a.pool.resize({.byte_budget = 500});
  EXPECT_TRUE(rests_at(a, 1, 400));
  other = {};
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(rests_at(a, 1, 500));
  busy.open();
}

TEST_F(a_consumer_with_a_budget, declares_no_weight_until_the_pool_gets_its_budget) {
  push(1, 5000);
  running_consumer a(jobs, places(8), held_up());
  EXPECT_TRUE(rests_at(a, 1, 0));
  a.pool.resize({.byte_budget = budget});
  EXPECT_TRUE(eventually([&] { return jobs.snapshot().windows.size() > 1; }));
  push(5, 500);
  EXPECT_TRUE(rests_at(a, 3, budget));
  busy.open();
}

TEST_F(a_consumer_with_a_budget, gives_back_a_message_that_waits_for_bytes_when_it_stops) {
  running_consumer a(jobs, budgeted(), held_up());
  const permit other = a.pool.reserve({.weight = 400});
  push(1, 800);
  EXPECT_TRUE(rests_at(a, 1, 400));
  EXPECT_EQ(a.stop().given_back, 1);
  EXPECT_EQ(a.pool.stats().blocked, 0);
  EXPECT_EQ(a.pool.stats().bytes, 400);
}

TEST_F(a_consumer_with_a_budget, gives_back_a_message_that_waits_for_bytes_at_a_shutdown) {
  push(5, 600);
  running_consumer a(jobs, budgeted(), held_up(), {.grace = 1h});
  EXPECT_TRUE(rests_at(a, 2, 600));
  a.pool.shutdown();
  EXPECT_TRUE(a.holds(1));
  busy.open();
  EXPECT_EQ(a.finish().done, 1);
  EXPECT_EQ(jobs.snapshot().ready.size(), 4);
}

TEST_F(a_consumer_with_a_budget, counts_a_suspect_while_it_waits_to_run_alone) {
  push(1, 100);
  push_suspect(200);
  running_consumer a(jobs, budgeted(), held_up(), {.until_empty = true});
  EXPECT_TRUE(rests_at(a, 2, 300));
  EXPECT_THAT(jobs.snapshot().isolated, testing::IsEmpty());
  busy.open();
  EXPECT_EQ(a.finish().done, 2);
}

TEST_F(a_consumer_with_a_budget, isolates_suspects_of_any_weight) {
  for (const std::size_t size : {600U, 5000U, 0U}) {
    push(1, 600);
    push_suspect(size);
  }
  EXPECT_EQ(drain(jobs, [](const message&) {}, {}, budgeted()).done, 6);
  EXPECT_THAT(jobs.snapshot().isolated, ElementsAre(2, 4, 6));
}

TEST_F(a_consumer_with_a_budget, accounts_for_every_message_and_byte_while_the_budget_changes) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 2000; ++i) {
    const std::size_t size = random() % (i % 10 == 0 ? 3000 : 100);
    i % 97 == 0 ? push_suspect(size) : push(1, size);
  }
  const auto fail_some_once = [](const message& next) {
    if (next.body.size() % 7 == 0 && next.attempt == 1) {
      throw std::runtime_error("no");
    }
  };
  running_consumer a(jobs, budgeted(3, 5), fail_some_once, {.until_empty = true});
  EXPECT_TRUE(eventually([&] {
    a.pool.resize({.byte_budget = 1 + random() % budget});
    static_cast<void>(a.pool.try_post([] {}, {.weight = random() % budget}));
    return jobs.with([](auto& now) { return now.closed; });
  }));
  const consumer_stats stats = a.finish();
  a.pool.wait_idle();
  EXPECT_EQ(stats.done, 2000);
  EXPECT_EQ(stats.given_back, 0);
  EXPECT_EQ(a.pool.stats().bytes, 0);
  EXPECT_LT(jobs.snapshot().most_lent_bytes, budget + 3000);
}

}  // namespace
}  // namespace millrace::test
