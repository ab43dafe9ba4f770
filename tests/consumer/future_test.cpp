// Handlers that return futures.

#include <atomic>
#include <functional>
#include <future>
#include <optional>

#include <gmock/gmock.h>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class a_handler_with_a_future : public testing::Test {
 protected:
  auto uploads() {
    return [this](const message& job) {
      return io.submit([&] {
        slow.pass();
        seen.add(job);
      });
    };
  }

  /// How a message with one attempt ends.
  template <class Handler>
  settlement verdict_of(Handler handle) {
    jobs.push("job");
    drain(jobs, std::move(handle), {.max_attempts = 1});
    return jobs.snapshot().settled.back();
  }

  future<void> failing() {
    return io.submit([] { throw give_up("late"); });
  }

  memory_queue jobs;
  journal seen;
  gate slow;
  thread_pool io{8};
};

TEST_F(a_handler_with_a_future, frees_its_thread_and_keeps_its_place_and_its_message) {
  const auto bodies = push_numbered(jobs, std::string(100, 'x'), 5);
  running_consumer a(jobs, places(1, 2), uploads(), {.until_empty = true});
  EXPECT_TRUE(slow.holds(3));
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_THAT(jobs.snapshot().settled, IsEmpty());
  EXPECT_EQ(a.worker.stats().running, 3);
  slow.open();
  EXPECT_EQ(a.finish().done, 5);
  EXPECT_EQ(jobs.snapshot().most_lent, 3);
  EXPECT_THAT(seen.bodies(), testing::UnorderedElementsAreArray(bodies));
}

TEST_F(a_handler_with_a_future, keeps_its_share_of_the_byte_budget) {
  push_numbered(jobs, std::string(38, 'x'), 5);
  running_consumer a(jobs, {.max_threads = 1, .queue_capacity = 9, .byte_budget = 100}, uploads(),
                     {.until_empty = true});
  EXPECT_TRUE(slow.holds(2));
  EXPECT_TRUE(jobs.sees_exchanges(5));
  EXPECT_EQ(a.worker.stats().running, 2);
  slow.open();
  EXPECT_EQ(a.finish().done, 5);
  EXPECT_EQ(jobs.snapshot().most_lent_bytes, 120);
}

TEST_F(a_handler_with_a_future, ends_as_if_it_had_thrown_what_the_future_does) {
  jobs.push("job");
  jobs.with([](auto& now) { now.defers = true; });
  int calls = 0;
  const consumer_stats stats = drain(jobs, [&](const message&) {
    return io.submit([call = ++calls] {
      if (call == 1) {
        throw retry_after(1ms);
      }
      if (call == 2) {
        throw std::range_error("again");
      }
      throw give_up("never");
    });
  });
  EXPECT_THAT((std::vector{stats.done, stats.deferred, stats.retried, stats.dead}),
              ElementsAre(0, 1, 1, 1));
}

TEST_F(a_handler_with_a_future, stops_the_consumer_if_the_future_says_the_worker_is_broken) {
  jobs.push("job");
  const auto handle = [&](const message&) { return io.submit([] { throw worker_broken("no"); }); };
  EXPECT_THROW(drain(jobs, handle), worker_broken);
  EXPECT_EQ(jobs.snapshot().settled.at(0).outcome, verdict::give_back);
}

TEST_F(a_handler_with_a_future, fails_if_the_other_pool_never_runs_its_task) {
  jobs.push("job");
  const auto handle = [&](const message&) { return io.submit([] {}, {.delay = 1h}); };
  running_consumer a(jobs, places(1), handle, {.max_attempts = 1, .until_empty = true});
  EXPECT_TRUE(eventually([&] { return io.stats().delayed == 1; }));
  io.shutdown();
  EXPECT_EQ(a.finish().dead, 1);
}

TEST_F(a_handler_with_a_future, fails_by_name_if_the_future_is_not_valid) {
  EXPECT_THAT(verdict_of([](const message&) { return future<void>(); }).reason,
              HasSubstr("not valid"));
  EXPECT_THAT(verdict_of([](const message&) { return std::future<int>(); }).reason,
              HasSubstr("not valid"));
}

TEST_F(a_handler_with_a_future, is_waited_for_past_a_stop_and_counts_if_it_took_no_token) {
  jobs.push("job");
  running_consumer a(jobs, places(1), uploads());
  EXPECT_TRUE(slow.holds(1));
  a.worker.stop_now();
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_FALSE(jobs.snapshot().closed);
  slow.open();
  EXPECT_EQ(a.finish().done, 1);
}

TEST_F(a_handler_with_a_future, is_interrupted_after_the_grace_and_its_message_goes_back) {
  jobs.push("job");
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    return io.submit([&, stop] {
      seen.add(job);
      wait_for_interruption(stop);
    });
  };
  running_consumer a(jobs, places(1), handle, {.grace = 1ms});
  EXPECT_TRUE(seen.reaches(1));
  const consumer_stats stats = a.stop();
  EXPECT_EQ(stats.given_back, 1);
  EXPECT_EQ(stats.done, 0);
}

TEST_F(a_handler_with_a_future, is_interrupted_by_shutdown_now_though_it_has_left_the_pool) {
  jobs.push("job");
  const auto handle = [&](const message&, const std::stop_token& stop) {
    return io.submit([stop] { wait_for_interruption(stop); });
  };
  running_consumer a(jobs, places(1), handle, {.grace = interval::forever()});
  EXPECT_TRUE(eventually([&] { return a.pool.stats().completed == 1; }));
  a.pool.shutdown_now();
  EXPECT_EQ(a.finish().given_back, 1);
}

TEST_F(a_handler_with_a_future, keeps_a_suspect_alone_until_the_future_is_ready) {
  jobs.add({.content = {.attempt = 9}, .suspect = true});
  running_consumer a(jobs, places(4), uploads(), {.until_empty = true});
  EXPECT_TRUE(slow.holds(1));
  jobs.push("later");
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(jobs.snapshot().most_lent, 1);
  slow.open();
  EXPECT_EQ(a.finish().done, 2);
}

TEST_F(a_handler_with_a_future, accounts_for_every_message_however_soon_futures_are_ready) {
  push_numbered(jobs, "job", 5000);
  std::atomic<int> ran = 0;
  const auto handle = [&](const message&) { return io.submit([&] { return ++ran; }); };
  EXPECT_EQ(drain(jobs, handle, {}, places(2, 30)).done, 5000);
  EXPECT_EQ(ran, 5000);
}

std::future<void> gives_up_when_asked(const message&) {
  return std::async(std::launch::deferred, [] { throw give_up("late"); });
}

TEST_F(a_handler_with_a_future, is_recognised_in_every_form) {
  future<void> kept;
  const std::function<future<void>(const message&, std::stop_token)> wrapped =
      [this](const message&, const std::stop_token&) { return failing(); };
  const settlement verdicts[] = {
      verdict_of(wrapped),
      verdict_of(&gives_up_when_asked),
      verdict_of(std::bind(wrapped, std::placeholders::_1, std::placeholders::_2)),  // NOLINT
      verdict_of([this](const auto&) mutable { return failing(); }),
      verdict_of([&](const message&) -> future<void>& { return kept = failing(); }),
      verdict_of([](const message& job) { return gives_up_when_asked(job).share(); }),
      verdict_of([this](const message&) { return std::optional(failing()); }),
      verdict_of([this](const message&) { return io.submit([this] { return failing(); }); }),
  };
  EXPECT_THAT(verdicts, testing::Each(testing::Field(&settlement::reason, "late")));
  EXPECT_EQ(jobs.snapshot().settled.size(), std::size(verdicts));
}

TEST_F(a_handler_with_a_future, may_return_an_empty_optional_when_it_has_nothing_to_wait_for) {
  EXPECT_EQ(verdict_of([](const message&) { return std::optional<future<void>>(); }).outcome,
            verdict::acknowledge);
}

TEST_F(a_handler_with_a_future, is_refused_if_it_is_empty) {
  const auto is_refused = testing::ThrowsMessage<std::invalid_argument>(HasSubstr("handler"));
  future<void> (*const null)(const message&) = nullptr;
  EXPECT_THAT([&] { consumer(io, jobs, null); }, is_refused);
  EXPECT_THAT([&] { consumer(io, jobs, std::function<future<void>(const message&)>()); },
              is_refused);
}

TEST_F(a_handler_with_a_future, leaves_other_handlers_as_they_were) {
  const auto two = [](const message&, const std::stop_token&) { return 1; };
  const settlement verdicts[] = {
      verdict_of(two),
      verdict_of(std::bind(two, std::placeholders::_1, std::placeholders::_2)),  // NOLINT
      verdict_of(std::cref(two)),
      verdict_of([](const auto& job) { return job.body; }),
      verdict_of([](const auto&, auto stop) { return std::optional(stop.stop_requested()); }),
  };
  EXPECT_THAT(verdicts, testing::Each(testing::Field(&settlement::outcome, verdict::acknowledge)));
  EXPECT_EQ(consumer(io, jobs, {two}, {.until_empty = true}).run().done, 0);
}

}  // namespace
}  // namespace millrace::test
