#include "pool/scheduler.hpp"

#include <chrono>
#include <deque>
#include <string>

#include <gtest/gtest.h>

#include "pool/posted_state.hpp"

namespace millrace::detail {
namespace {

using namespace std::chrono_literals;

// A scheduler and its run queue, with tasks that are named by letters and never run.
class a_scheduler : public testing::Test {
 protected:
  scheduled_task& add(const task_key& key, port::time_point due = {}) {
    scheduled_task& added = records_.emplace_back();
    added.held.work.reset(new posted_state([] {}, runner_, {.has_future = false}));
    added.held.metadata.weight = records_.size() - 1;
    added.key = key ? &tasks.keys.find_or_add(key) : nullptr;
    added.due = due;
    tasks.reserve();
    tasks.add(added);
    return added;
  }

  std::string released() {
    std::string names;
    for (entry next; queue_.try_pop(next); next = {}) {
      names += static_cast<char>('a' + next.metadata.weight);
    }
    return names;
  }

 private:
  const pool_options options_;
  const task_runner runner_{options_};
  cursors cursors_;
  run_queue queue_{cursors_, 0, nullptr};
  std::deque<scheduled_task> records_;

 protected:
  scheduler tasks{queue_, false};
};

TEST_F(a_scheduler, releases_the_next_task_of_a_key_when_the_one_before_is_gone) {
  scheduled_task& a = add(1);
  scheduled_task& b = add(1);
  add(1);
  add(2);
  EXPECT_EQ(released(), "ad");
  tasks.remove(b);
  EXPECT_EQ(released(), "");
  EXPECT_EQ(tasks.waiting(), 1);
  tasks.remove(a);
  EXPECT_EQ(released(), "c");
}

TEST_F(a_scheduler, releases_one_more_at_each_start_up_to_the_concurrency) {
  tasks.set_limits({}, {.concurrency = 2, .places = unbounded});
  scheduled_task& a = add(1);
  scheduled_task& b = add(1);
  add(1);
  EXPECT_EQ(released(), "a");
  tasks.start(a);
  EXPECT_EQ(released(), "b");
  tasks.start(b);
  EXPECT_EQ(released(), "");
  tasks.remove(a);
  EXPECT_EQ(released(), "c");
}

TEST_F(a_scheduler, holds_a_task_for_its_time_or_its_keys_rate_and_says_until_when) {
  const port::time_point now = port::now();
  tasks.set_limits({}, {.concurrency = 2, .places = unbounded, .rate = {.starts = 1, .per = 1h}});
  add({}, now + 2h);
  add({}, now);
  tasks.release_due();
  EXPECT_EQ(released(), "b");
  EXPECT_EQ(tasks.next_due(), now + 2h);

  scheduled_task& c = add(1);
  add(1);
  tasks.start(c);
  EXPECT_EQ(released(), "c");
  EXPECT_GE(tasks.next_due(), now + 1h);
  EXPECT_LT(tasks.next_due(), now + 2h);
}

TEST_F(a_scheduler, once_stopped_releases_nothing_and_gives_up_what_waits_in_order) {
  scheduled_task& a = add(1);
  add({}, port::now() + 1h);
  add(1);
  add(1);
  tasks.stop();
  tasks.remove(a);
  EXPECT_EQ(released(), "a");
  std::string names;
  for (entry next; tasks.take_waiting(next); next = {}) {
    names += static_cast<char>('a' + next.metadata.weight);
  }
  EXPECT_EQ(names, "cdb");
}

}  // namespace
}  // namespace millrace::detail
