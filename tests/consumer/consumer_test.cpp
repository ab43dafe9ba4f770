// What the consumer does whatever its queue: with its options, its pool and a queue that fails.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include <pthread.h>

#include <gmock/gmock.h>

#include <millrace/consumer.hpp>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class a_consumer : public testing::Test {
 protected:
  static void ignore(const message&) {}

  auto held_up() {
    return [this](const message&) { busy.pass(); };
  }

  auto recorded_and_held_up() {
    return [this](const message& next) {
      seen.add(next);
      busy.pass();
    };
  }

  auto until_interrupted() {
    return [this](const message& next, std::stop_token stop) {
      seen.add(next);
      wait_for_interruption(stop);
    };
  }

  /// Waits for the consumer to have gone round a few more times.
  [[nodiscard]] bool goes_round() { return jobs.sees_exchanges(3); }

  memory_queue jobs;
  journal seen;
  gate busy;
};

TEST_F(a_consumer, refuses_what_it_cannot_work_with_by_name) {
  const auto names = [](const char* what) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(what));
  };
  thread_pool pool(1);
  thread_pool endless({.queue_capacity = unbounded});
  EXPECT_THAT([&] { consumer(pool, jobs, ignore, {.max_attempts = 0}); }, names("max_attempts"));
  EXPECT_THAT([&] { consumer(pool, jobs, consumer::handler{}); }, names("handler"));
  EXPECT_THAT([&] { consumer(pool, jobs, std::function<void(const message&)>{}); },
              names("handler"));
  EXPECT_THAT([&] { consumer(endless, jobs, ignore); }, names("unbounded"));
}

TEST_F(a_consumer, runs_once) {
  thread_pool pool(1);
  consumer worker(pool, jobs, ignore, {.until_empty = true});
  worker.run();
  EXPECT_THROW(worker.run(), std::logic_error);
}

TEST_F(a_consumer, refuses_to_run_on_a_thread_of_its_own_pool) {
  thread_pool pool(places(1, 1));
  consumer worker(pool, jobs, ignore, {.until_empty = true});
  EXPECT_THAT([&] { pool.submit([&] { worker.run(); }).get(); },
              ThrowsMessage<std::logic_error>(HasSubstr("its own pool")));
}

TEST_F(a_consumer, that_was_stopped_before_it_ran_takes_nothing) {
  jobs.push("job");
  thread_pool pool(1);
  const std::stop_source stop;
  stop.request_stop();
  consumer(pool, jobs, ignore).run(stop.get_token());
  EXPECT_EQ(jobs.snapshot().most_lent, 0);
}

TEST_F(a_consumer, can_be_stopped_by_its_own_handler) {
  push_numbered(jobs, "job", 5);
  thread_pool pool(places(1, 4));
  const std::stop_source stop;
  const consumer_stats stats =
      consumer(pool, jobs, [&](const message&) { stop.request_stop(); }).run(stop.get_token());
  EXPECT_EQ(stats.done, 1);
  EXPECT_EQ(jobs.snapshot().ready.size(), 4);
}

TEST_F(a_consumer, skips_the_grace_on_a_second_request) {
  jobs.push("job");
  running_consumer a(jobs, places(1), until_interrupted(), {.grace = interval::forever()});
  EXPECT_TRUE(seen.reaches(1));
  a.worker.stop();
  EXPECT_TRUE(goes_round());
  EXPECT_EQ(a.worker.stats().running, 1);
  a.worker.stop_now();
  EXPECT_EQ(a.finish().given_back, 1);
}

TEST_F(a_consumer, keeps_the_work_of_a_handler_that_it_could_not_interrupt) {
  jobs.push("job");
  running_consumer a(jobs, places(1), held_up());
  EXPECT_TRUE(busy.holds(1));
  a.worker.stop_now();
  busy.open();
  EXPECT_EQ(a.finish().done, 1);
}

TEST_F(a_consumer, tells_its_queue_of_each_window_and_closes_it) {
  running_consumer a(jobs, places(2, 1), ignore);
  EXPECT_TRUE(goes_round());
  a.pool.resize({.queue_capacity = 5});
  EXPECT_TRUE(eventually([&] { return jobs.snapshot().windows.size() == 2; }));
  a.stop();
  EXPECT_THAT(jobs.snapshot().windows, ElementsAre(3, 7, 0));
  EXPECT_TRUE(jobs.snapshot().closed);
}

TEST_F(a_consumer, holds_exactly_its_places_at_most_however_fast_jobs_end) {
  push_numbered(jobs, "job", 10'000);
  EXPECT_EQ(drain(jobs, ignore, {}, places(3, 2)).done, 10'000);
  EXPECT_EQ(jobs.snapshot().most_lent, 5);
}

TEST_F(a_consumer, accounts_for_every_message_while_its_pool_is_resized) {
  push_numbered(jobs, "job", 3000);
  const auto fail_once = [](const message& next) {
    if (next.body.ends_with('7') && next.attempt == 1) {
      throw std::runtime_error("no");
    }
  };
  running_consumer a(jobs, places(8, 8), fail_once, {.until_empty = true});
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  EXPECT_TRUE(eventually([&] {
    a.pool.resize(
        {.core_threads = 1, .max_threads = 1 + random() % 8, .queue_capacity = random() % 9});
    return jobs.with([](auto& now) { return now.closed; });
  }));
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.done, 3000);
  EXPECT_EQ(stats.retried, 300);
  EXPECT_LE(jobs.snapshot().most_lent, 16);
}

TEST_F(a_consumer, takes_no_message_while_other_work_fills_the_pool) {
  running_consumer a(jobs, places(1), seen.recorder());
  a.pool.post(busy.holder());
  jobs.push("job");
  EXPECT_TRUE(goes_round());
  EXPECT_EQ(jobs.snapshot().most_lent, 0);
  busy.open();
  EXPECT_TRUE(seen.reaches(1));
}

TEST_F(a_consumer, can_stop_while_it_waits_for_a_place_and_keeps_none) {
  running_consumer a(jobs, places(1), ignore);
  a.pool.post(busy.holder());
  EXPECT_TRUE(goes_round());
  a.stop();
  busy.open();
  a.pool.wait_idle();
  EXPECT_EQ(a.pool.stats().reserved, 0);
}

TEST_F(a_consumer, leaves_the_pool_to_others_while_the_queue_is_empty) {
  const running_consumer a(jobs, places(4, 100), ignore);
  EXPECT_TRUE(goes_round());
  EXPECT_EQ(jobs.snapshot().rooms.back(), 1);
  EXPECT_TRUE(eventually([&] { return a.pool.stats().reserved == 0; }));
}

TEST_F(a_consumer, gives_back_a_message_whose_task_the_pool_drops) {
  push_numbered(jobs, "job", 2);
  running_consumer a(jobs,
                     {.max_threads = 1, .queue_capacity = 1, .when_full = overflow::drop_oldest{}},
                     held_up(), {.until_empty = true});
  EXPECT_TRUE(eventually([&] {
    const pool_stats pool = a.pool.stats();
    return pool.running == 1 && pool.queued == 1;
  }));
  a.pool.post([] {});
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.given_back, 1);
  EXPECT_EQ(stats.done, 2);
}

TEST_F(a_consumer, keeps_its_messages_in_order_when_the_pool_drops_a_task) {
  const auto bodies = push_numbered(jobs, "job", 4);
  running_consumer a(jobs,
                     {.max_threads = 1, .queue_capacity = 3, .when_full = overflow::drop_oldest{}},
                     recorded_and_held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(goes_round());
  a.pool.post([] {});
  busy.open();
  EXPECT_EQ(a.finish().given_back, 1);
  EXPECT_EQ(seen.bodies(), bodies);
}

class newest_first final : public work_queue {
 public:
  void push(const ticket& arrived) override { tickets_.push_back(arrived); }
  ticket pop() noexcept override {
    const ticket newest = tickets_.back();
    tickets_.pop_back();
    return newest;
  }
  void erase(const ticket& gone) noexcept override {
    std::erase_if(tickets_, [&](const ticket& each) { return each.sequence == gone.sequence; });
  }

 private:
  std::vector<ticket> tickets_;
};

TEST_F(a_consumer, starts_the_oldest_message_whatever_the_order_of_the_pools_queue) {
  const auto bodies = push_numbered(jobs, "job", 20);
  pool_options sizes = places(1, 3);
  sizes.make_queue = [] { return std::make_unique<newest_first>(); };
  running_consumer a(jobs, sizes, recorded_and_held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(goes_round());
  busy.open();
  EXPECT_EQ(a.finish().given_back, 0);
  EXPECT_EQ(seen.bodies(), bodies);
}

TEST_F(a_consumer, frees_the_right_places_after_the_pool_has_run_its_tasks_out_of_order) {
  push_numbered(jobs, "job", 4);
  pool_options sizes = places(1, 4);
  sizes.make_queue = [] { return std::make_unique<newest_first>(); };
  gate other_work;
  sizes.hooks.before_task = other_work.holder();
  running_consumer a(jobs, sizes, recorded_and_held_up());
  EXPECT_TRUE(other_work.holds(1));
  EXPECT_TRUE(goes_round());
  other_work.open();
  EXPECT_TRUE(busy.holds(1));
  jobs.cancel("job 3");
  jobs.cancel("job 2");
  EXPECT_TRUE(a.holds(2));
  EXPECT_EQ(a.pool.stats().queued, 1);
  busy.open();
  EXPECT_TRUE(a.holds(0));
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0", "job 1"));
}

// A sanitizer is what sees this fail.
TEST_F(a_consumer, may_be_destroyed_once_run_returns_though_stop_now_has_not) {
  jobs.push("job");
  thread_pool pool(places(1));
  std::optional<std::stop_callback<std::function<void()>>> on_stop;
  auto worker = std::make_unique<consumer>(
      pool, jobs,
      [&](const message& job, const std::stop_token& stop) {
        on_stop.emplace(stop, busy.holder());
        seen.add(job);
        EXPECT_TRUE(busy.holds(1));
      },
      consumer_options{.grace = interval::forever()});
  const std::jthread stopper([this, running = worker.get()] {
    EXPECT_TRUE(seen.reaches(1));
    running->stop_now();
  });
  EXPECT_EQ(worker->run().given_back, 1);
  pool.wait_idle();
  worker.reset();
  busy.open();
}

TEST_F(a_consumer, stops_when_its_pool_shuts_down) {
  push_numbered(jobs, "job", 3);
  running_consumer a(jobs, places(1), held_up(), {.grace = 1h});
  EXPECT_TRUE(busy.holds(1));
  a.pool.shutdown();
  busy.open();
  EXPECT_EQ(a.finish().done, 1);
  EXPECT_EQ(jobs.snapshot().ready.size(), 2);
}

TEST_F(a_consumer, interrupts_its_handlers_when_its_pool_shuts_down_at_once) {
  push_numbered(jobs, "job", 3);
  running_consumer a(jobs, places(1, 2), until_interrupted(), {.grace = 1h});
  EXPECT_TRUE(seen.reaches(1));
  const std::vector<task> kept = a.pool.shutdown_now();
  EXPECT_EQ(a.finish().given_back, 3);
}

TEST_F(a_consumer, whose_queue_fails_waits_for_its_handlers_and_throws) {
  jobs.push("job");
  running_consumer a(jobs, places(1), held_up(), {.grace = 1h});
  EXPECT_TRUE(busy.holds(1));
  jobs.with([](auto& now) { now.failing = true; });
  EXPECT_TRUE(eventually([&] { return jobs.snapshot().windows.back() == 0; }));
  jobs.with([](auto& now) { now.failing = false; });
  busy.open();
  EXPECT_THAT([&] { a.finish(); }, ThrowsMessage<queue_error>("out of order"));
  EXPECT_EQ(a.worker.stats().done, 1);
}

TEST_F(a_consumer, reports_each_failure_with_its_message_whatever_was_thrown) {
  jobs.push("job");
  std::vector<settlement> told;
  const auto record = [&](const message& failed, const settlement& result) {
    seen.add(failed);
    told.push_back(result);
  };
  drain(jobs, [](const message&) { throw 42; }, {.max_attempts = 2, .on_failure = record});
  EXPECT_THAT(seen.bodies(), ElementsAre("job", "job"));
  EXPECT_EQ(told.at(0).outcome, verdict::retry);
  EXPECT_GE(told.at(0).delay.length(), 1s);
  EXPECT_EQ(told.at(1).outcome, verdict::dead_letter);
  EXPECT_THAT(told.at(1).reason, HasSubstr("not a std::exception"));
}

TEST_F(a_consumer, stops_if_on_failure_throws_and_leaves_nothing_unsettled) {
  push_numbered(jobs, "job", 20);
  const auto object = [](const message&, const settlement&) { throw std::range_error("no"); };
  EXPECT_THROW(drain(jobs, [](const message&) { throw give_up("no"); }, {.on_failure = object}),
               std::range_error);
  EXPECT_THAT(jobs.snapshot().lent, testing::IsEmpty());
}

TEST_F(a_consumer, runs_a_suspect_alone_on_its_last_attempt) {
  jobs.push("earlier");
  jobs.add({.content = {.body = "suspect", .attempt = 3}, .suspect = true});
  gate earlier;
  const auto handle = [&](const message& next) {
    seen.add(next);
    (next.body == "earlier" ? earlier : busy).pass();
  };
  running_consumer a(jobs, places(4), handle, {.max_attempts = 3, .until_empty = true});
  EXPECT_TRUE(earlier.holds(1));
  jobs.push("later");
  EXPECT_TRUE(goes_round());
  EXPECT_THAT(seen.bodies(), ElementsAre("earlier"));
  earlier.open();
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(goes_round());
  EXPECT_THAT(seen.bodies(), ElementsAre("earlier", "suspect"));
  busy.open();
  EXPECT_EQ(a.finish().done, 3);
}

TEST_F(a_consumer, runs_suspects_side_by_side_while_they_have_attempts_left) {
  for (int i = 0; i < 3; ++i) {
    jobs.add({.content = {.attempt = 2}, .suspect = true});
  }
  const running_consumer a(jobs, places(3), held_up(), {.max_attempts = 3});
  EXPECT_TRUE(busy.holds(3));
  busy.open();
}

TEST_F(a_consumer, gives_back_a_parked_suspect_when_it_stops) {
  jobs.push("earlier");
  jobs.add({.content = {.attempt = 9}, .suspect = true});
  running_consumer a(jobs, places(2), held_up(), {.grace = 1h});
  EXPECT_TRUE(busy.holds(1));
  a.worker.stop();
  busy.open();
  EXPECT_EQ(a.finish().given_back, 1);
  EXPECT_EQ(a.pool.stats().reserved, 0);
}

TEST_F(a_consumer, does_not_run_a_suspect_whose_receipt_has_gone_stale) {
  jobs.add({.content = {.attempt = 9}, .suspect = true});
  jobs.with([](auto& now) { now.refuses_isolation = true; });
  EXPECT_EQ(drain(jobs, seen.recorder()).given_back, 1);
  EXPECT_EQ(seen.messages().size(), 1);
}

TEST_F(a_consumer, retries_a_message_whose_handler_ended_its_thread_and_tells_on_error) {
  jobs.push("job");
  const auto exit_at_first = [](const message& job) {
    if (job.attempt == 1) {
      pthread_exit(nullptr);
    }
  };
  tally errors;
  pool_options sizes = places(2);
  sizes.hooks.on_error = [&](const std::exception_ptr&) { errors.add(); };
  const consumer_stats totals = drain(jobs, exit_at_first, {.backoff = interval{}}, sizes);
  EXPECT_EQ(errors.count(), 1);
  EXPECT_EQ(totals.retried, 1);
  EXPECT_EQ(totals.done, 1);
}

TEST_F(a_consumer, spreads_the_retries_of_messages_that_failed_together) {
  push_numbered(jobs, "job", 20);
  drain(jobs, [](const message&) { throw std::runtime_error("no"); }, {.max_attempts = 2});
  std::set<std::chrono::nanoseconds> delays;
  for (const settlement& each : jobs.snapshot().settled) {
    delays.insert(each.delay.length());
  }
  EXPECT_GT(delays.size(), 15);
}

}  // namespace
}  // namespace millrace::test
