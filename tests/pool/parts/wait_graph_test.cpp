#include "pool/wait_graph.hpp"

#include <future>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "pool/key_table.hpp"
#include "pool/scheduled_task.hpp"
#include "support/signals.hpp"

namespace millrace::detail {
namespace {

class a_wait_graph : public testing::Test {
 protected:
  void TearDown() override { ended_.open(); }

  // That of a thread which runs a task of one key, and is to wait for a turn in another.
  task_waiter& waiter(key_state& own, const key_state& awaited) {
    std::promise<task_waiter*> made;
    std::future<task_waiter*> result = made.get_future();
    threads_.emplace_back([&, promise = std::move(made)]() mutable {
      scheduled_task running;
      running.key = &own;
      running.stage = scheduled_task::stages::started;
      const task_scope holding(&running, nullptr);
      task_waiter self;
      self.key = &awaited;
      promise.set_value(&self);
      ended_.pass();
    });
    return *result.get();
  }

  bool add(task_waiter& added, std::size_t concurrency = 1) {
    waking_lock lock(mutex_);
    return graph_.add(lock, added, concurrency);
  }

  key_state a{1};
  key_state b{2};
  key_state c{3};

 private:
  port::mutex mutex_;
  wait_graph graph_;
  test::gate ended_;
  std::vector<std::jthread> threads_;
};

TEST_F(a_wait_graph, takes_a_chain_and_refuses_the_wait_that_would_close_it) {
  EXPECT_TRUE(add(waiter(b, c)));
  EXPECT_TRUE(add(waiter(a, b)));
  EXPECT_FALSE(add(waiter(c, a)));
  EXPECT_FALSE(add(waiter(c, c)));
}

TEST_F(a_wait_graph, has_a_submitter_give_up_rather_than_a_task_that_chose_to_wait) {
  task_waiter& submitter = waiter(a, b);
  submitter.is_submitter = true;
  EXPECT_TRUE(add(submitter));
  EXPECT_TRUE(add(waiter(b, a)));
  EXPECT_TRUE(submitter.must_give_up);
  EXPECT_FALSE(submitter.is_linked());
}

TEST_F(a_wait_graph, finds_no_cycle_while_any_of_a_keys_tasks_can_end) {
  EXPECT_TRUE(add(waiter(a, b), 3));
  EXPECT_TRUE(add(waiter(a, a), 3));
  EXPECT_TRUE(add(waiter(a, a), 3));

  EXPECT_TRUE(add(waiter(c, c), 2));
  EXPECT_FALSE(add(waiter(c, c), 2));
}

TEST_F(a_wait_graph, finds_no_cycle_through_a_thread_that_time_will_wake) {
  task_waiter& timed = waiter(a, b);
  timed.has_deadline = true;
  EXPECT_TRUE(add(timed));
  EXPECT_TRUE(add(waiter(b, a)));
}

}  // namespace
}  // namespace millrace::detail
