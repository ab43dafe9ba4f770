// What a consumer does on an operator's notice.

#include <atomic>
#include <chrono>
#include <optional>

#include <gmock/gmock.h>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class an_operator : public testing::Test {
 protected:
  auto held_up() {
    return [this](const message& job) {
      seen.add(job);
      busy.pass();
    };
  }

  static bool has_cancelled(const running_consumer& a, std::size_t messages) {
    return eventually([&] { return a.worker.stats().cancelled == messages; });
  }

  memory_queue jobs;
  journal seen;
  gate busy;
};

TEST_F(an_operator, cancels_one_running_message_and_no_other) {
  push_numbered(jobs, "job", 2);
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    seen.add(job);
    if (job.body == "job 0") {
      wait_for_interruption(stop);
      throw std::runtime_error("cut short");
    }
    busy.pass();
    EXPECT_FALSE(stop.stop_requested());
  };
  const auto unexpected = [](const message&, const settlement&) { ADD_FAILURE(); };
  running_consumer a(jobs, places(2), handle, {.until_empty = true, .on_failure = unexpected});
  EXPECT_TRUE(seen.reaches(2));
  jobs.cancel("job 0");
  EXPECT_TRUE(has_cancelled(a, 1));
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_THAT((std::vector{stats.done, stats.retried, stats.given_back}), ElementsAre(1, 0, 0));
  EXPECT_EQ(jobs.snapshot().settled.at(0).outcome, verdict::give_back);
}

TEST_F(an_operator, cancels_a_message_whose_handler_takes_no_token_once_that_ends) {
  jobs.push("job");
  running_consumer a(jobs, places(1), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  jobs.cancel("job");
  EXPECT_TRUE(jobs.sees_exchanges(2));
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.cancelled, 1);
  EXPECT_EQ(stats.done, 0);
}

TEST_F(an_operator, cancels_unstarted_messages_and_their_places_are_free_at_once) {
  push_numbered(jobs, "job", 3);
  jobs.add({.content = {.body = "suspect", .attempt = 9}, .suspect = true});
  running_consumer a(jobs, places(1, 3), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  jobs.cancel("job 1");
  jobs.cancel("suspect");
  EXPECT_TRUE(has_cancelled(a, 2));
  EXPECT_EQ(a.pool.stats().queued, 1);
  busy.open();
  EXPECT_EQ(a.finish().done, 2);
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0", "job 2"));
}

TEST_F(an_operator, cancels_a_message_in_the_exchange_that_lends_it) {
  jobs.push("job");
  jobs.with([](auto& now) {
    now.on_loan = [](auto& then, const delivery& loan) {
      then.notice.cancelled = {999, loan.receipt, loan.receipt};
      then.cancelled.insert(loan.receipt);
    };
  });
  EXPECT_EQ(drain(jobs, seen.recorder()).cancelled, 1);
  EXPECT_THAT(seen.bodies(), testing::IsEmpty());
}

TEST_F(an_operator, cancels_a_pending_future_of_a_consumer_that_is_stopping) {
  jobs.push("job");
  thread_pool io(1);
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    seen.add(job);
    return io.submit([stop] { wait_for_interruption(stop); });
  };
  running_consumer a(jobs, places(1), handle, {.grace = interval::forever()});
  EXPECT_TRUE(seen.reaches(1));
  a.worker.stop();
  EXPECT_TRUE(jobs.sees_exchanges(2));
  jobs.cancel("job");
  EXPECT_EQ(a.finish().cancelled, 1);
}

TEST_F(an_operator, recalls_what_has_not_started_and_its_places_are_free_at_once) {
  push_numbered(jobs, "job", 4);
  running_consumer a(jobs, places(1, 3), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  jobs.with([](auto& now) { now.notice = {.recall = true, .limited = true}; });
  EXPECT_TRUE(a.holds(1));
  EXPECT_EQ(a.pool.stats().queued, 0);
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.given_back, 3);
  EXPECT_EQ(stats.done, 4);
}

TEST_F(an_operator, recalls_earlier_loans_but_not_the_batch_that_comes_with_the_notice) {
  push_numbered(jobs, "job", 2);
  running_consumer a(jobs, places(1, 3), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1));
  jobs.with([](auto& now) {
    now.ready.push_back({.content = {.body = "new"}});
    now.on_loan = [](auto& then, const delivery& loan) {
      then.notice.recall = loan.content.body == "new";
    };
  });
  EXPECT_TRUE(eventually([&] { return a.worker.stats().given_back == 1; }));
  busy.open();
  EXPECT_EQ(a.finish().given_back, 1);
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0", "new", "job 1"));
}

TEST_F(an_operator, loses_nothing_among_futures_busy_answers_and_dropped_tasks) {
  constexpr std::size_t messages = 1500;
  push_numbered(jobs, "job", messages);
  jobs.with([](auto& now) {
    now.defers = true;
    now.on_loan = [](auto& then, delivery& loan) {
      then.notice.recall = then.notice.recall || loan.receipt % 97 == 0;
      if (loan.receipt % 7 == 0 && !then.lent.empty()) {
        then.notice.cancelled.push_back(then.lent.begin()->first);
        then.cancelled.insert(then.lent.begin()->first);
      }
      loan.start_at = loan.receipt % 11 == 0 ? std::optional(std::chrono::steady_clock::now() + 1ms)
                                             : std::nullopt;
    };
  });
  thread_pool io(3);
  std::atomic<unsigned> calls = 0;
  std::atomic<thread_pool*> own = nullptr;
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    return io.submit([&, stop, call = ++calls] {
      const std::stop_callback on_cancel(stop, [&] { seen.add(job); });
      if (thread_pool* const pool = own; pool != nullptr && call % 13 == 0) {
        pool->post([] {});
      }
      if (call % 101 == 0) {
        throw retry_after(1ms);
      }
    });
  };
  running_consumer a(jobs,
                     {.max_threads = 2, .queue_capacity = 14, .when_full = overflow::drop_oldest{}},
                     handle, {.until_empty = true});
  own = &a.pool;
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.done + stats.cancelled, messages);
  EXPECT_EQ(stats.cancelled, jobs.snapshot().cancelled.size());
  EXPECT_THAT(jobs.snapshot().lent, testing::IsEmpty());
}

TEST_F(an_operator, limits_a_consumer_to_its_threads_until_the_limit_is_lifted) {
  push_numbered(jobs, "job", 20);
  jobs.with([](auto& now) { now.notice.limited = true; });
  running_consumer a(jobs, places(2, 8), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(2));
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(jobs.snapshot().lent.size(), 2);
  jobs.with([](auto& now) { now.notice.limited = false; });
  EXPECT_TRUE(a.holds(10));
  busy.open();
  EXPECT_EQ(a.finish().done, 20);
}

TEST_F(an_operator, limits_no_consumer_for_the_futures_that_it_waits_for) {
  push_numbered(jobs, "job", 20);
  jobs.with([](auto& now) { now.notice.limited = true; });
  thread_pool io(8);
  const auto handle = [&](const message&) { return io.submit(busy.holder()); };
  running_consumer a(jobs, places(1, 4), handle, {.until_empty = true});
  EXPECT_TRUE(busy.holds(5));
  busy.open();
  EXPECT_EQ(a.finish().done, 20);
  EXPECT_EQ(jobs.snapshot().most_lent, 5);
}

using a_lease = an_operator;

TEST_F(a_lease, that_revokes_loans_interrupts_the_running_one_and_cancels_none) {
  push_numbered(jobs, "job", 2);
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    seen.add(job);
    if (seen.messages().size() == 1) {
      wait_for_interruption(stop);
    }
  };
  running_consumer a(jobs, places(1, 1), handle, {.until_empty = true});
  EXPECT_TRUE(seen.reaches(1) && a.holds(2));
  jobs.with([](auto& now) { now.notice.revoked = {2, 1}; });
  const consumer_stats stats = a.finish();
  EXPECT_THAT((std::vector{stats.done, stats.given_back, stats.cancelled}), ElementsAre(2, 2, 0));
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 1, 1));
}

TEST_F(a_lease, that_has_ended_lets_nothing_start_until_a_notice_renews_it) {
  push_numbered(jobs, "job", 2);
  running_consumer a(jobs, places(1, 1), held_up(), {.until_empty = true});
  EXPECT_TRUE(busy.holds(1) && a.holds(2));
  jobs.with([](auto& now) { now.notice.start_by = std::chrono::steady_clock::now(); });
  EXPECT_TRUE(jobs.sees_exchanges(2));
  busy.open();
  EXPECT_TRUE(eventually([&] { return a.worker.stats().given_back > 0; }));
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0"));
  jobs.with([](auto& now) { now.notice.start_by = std::chrono::steady_clock::now() + 1h; });
  EXPECT_EQ(a.finish().done, 2);
}

}  // namespace
}  // namespace millrace::test
