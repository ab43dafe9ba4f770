#include "pool/run_queue.hpp"

#include <algorithm>
#include <memory>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/detail/task_factory.hpp>

namespace millrace::detail {
namespace {

constexpr int ring_slots = port::least_ring_size;

// A queue of numbered tasks, with the places counted as a capacity would.
struct numbered_queue {
  explicit numbered_queue(std::unique_ptr<work_queue> order = nullptr)
      : queue(shared, 0, std::move(order)) {}

  run_queue::ticket claim() {
    shared.tail.add_places(1);
    return queue.claim(0).value();
  }

  void publish(run_queue::ticket claimed, int number, int priority = 0) {
    task work = [this, number] { ran.push_back(number); };
    if (claimed.in_ring) {
      queue.task_at(claimed) = std::move(work);
      queue.publish(claimed, {});
    } else {
      queue.push(work, {}, priority);
    }
  }

  void add(int count) {
    for (int i = 0; i < count; ++i) {
      publish(claim(), added++);
    }
  }

  const std::vector<int>& run_all() {
    for (entry next; queue.try_pop(next);) {
      next.work();
    }
    return ran;
  }

  cursors shared;
  run_queue queue;
  int added = 0;
  std::vector<int> ran;
};

TEST(run_queue, keeps_the_order_through_the_ring_and_the_backlog_and_reopens_the_ring) {
  numbered_queue tasks;
  tasks.add(3 * ring_slots);
  EXPECT_EQ(tasks.queue.count().unfinished, 3 * ring_slots);
  EXPECT_EQ(tasks.run_all().size(), 3 * ring_slots);
  EXPECT_TRUE(std::ranges::is_sorted(tasks.ran));
  EXPECT_TRUE(tasks.queue.empty());
  EXPECT_EQ(tasks.queue.count().accepted, 3 * ring_slots);
  EXPECT_TRUE(tasks.claim().in_ring);
}

TEST(run_queue, is_not_empty_while_a_ticket_is_owed) {
  numbered_queue in_ring;
  numbered_queue overflowing;
  overflowing.add(ring_slots);
  numbered_queue ordered(make_priority_queue());
  for (numbered_queue* tasks : {&in_ring, &overflowing, &ordered}) {
    const run_queue::ticket owed = tasks->claim();
    tasks->run_all();
    EXPECT_FALSE(tasks->queue.empty());
    EXPECT_FALSE(tasks->queue.can_pop());
    tasks->publish(owed, -1);
    EXPECT_TRUE(tasks->queue.can_pop());
    EXPECT_EQ(tasks->run_all().back(), -1);
    EXPECT_TRUE(tasks->queue.empty());
  }
}

TEST(run_queue, a_skipped_ticket_leaves_it_empty) {
  numbered_queue tasks(make_priority_queue());
  tasks.claim();
  tasks.queue.skip();
  EXPECT_TRUE(tasks.queue.empty());
}

TEST(run_queue, tells_reservations_from_tasks) {
  numbered_queue tasks;
  tasks.add(2);
  tasks.shared.tail.add_places(3);
  tasks.shared.tail.set_flag(cursors::slow_path, true);
  EXPECT_FALSE(tasks.queue.claim(cursors::slow_path));
  EXPECT_EQ(tasks.queue.count().reserved, 3);
  EXPECT_EQ(tasks.queue.count().unfinished, 2);
  EXPECT_EQ(tasks.queue.estimate_unfinished(), 2);
}

TEST(run_queue, a_pop_releases_a_place_only_if_it_gets_a_task_and_nobody_watches) {
  numbered_queue tasks;
  tasks.add(2);
  entry first;
  entry second;
  ASSERT_TRUE(tasks.queue.try_pop(first));
  tasks.shared.head.set_flag(cursors::watched, true);
  EXPECT_FALSE(tasks.queue.try_pop_and_release(second));
  tasks.shared.head.set_flag(cursors::watched, false);
  EXPECT_EQ(tasks.queue.count().unfinished, 2);
  EXPECT_TRUE(tasks.queue.try_pop_and_release(second));
  EXPECT_FALSE(tasks.queue.try_pop_and_release(first));
  EXPECT_EQ(tasks.queue.count().unfinished, 1);
}

TEST(backlog, stays_small_however_many_tasks_are_cancelled) {
  backlog queued(make_priority_queue());
  for (int i = 0; i < 10'000; ++i) {
    future<void> result;
    const auto nothing = [] {};
    task work = task_factory(submit_builder(nothing, result)).build();
    std::vector<task> tombstones;
    queued.push(work, {}, i % 7, tombstones);
    ASSERT_TRUE(result.cancel());
    ASSERT_LT(queued.size(), 100);
  }
}

TEST(backlog, finds_a_task_that_thousands_have_overtaken) {
  numbered_queue tasks(make_priority_queue());
  tasks.publish(tasks.claim(), -1, -2);
  tasks.publish(tasks.claim(), -2, -1);
  for (int i = 0; i < 5000; ++i) {
    tasks.add(1);
    entry next;
    ASSERT_TRUE(tasks.queue.try_pop(next));
    next.work();
    ASSERT_EQ(tasks.ran.back(), i);
  }
  tasks.ran.clear();
  EXPECT_THAT(tasks.run_all(), testing::ElementsAre(-2, -1));
}

TEST(priority_order, agrees_with_a_sorted_set_under_random_use) {
  for (const unsigned priorities : {1U, 8U, 100'000U}) {
    const auto order = make_priority_queue();
    std::set<std::pair<int, std::uint64_t>> model;  // Minus the priority, and the sequence.
    std::minstd_rand random(priorities);
    for (std::uint64_t step = 0; step < 30'000; ++step) {
      const bool is_growing = step % 3000 < 1500;
      if (model.empty() || random() % 3 < (is_growing ? 2U : 1U)) {
        const auto priority = static_cast<int>(random() % priorities);
        order->push({.sequence = step, .priority = priority, .weight = step + 1});
        model.emplace(-priority, step);
      } else if (random() % 2 == 0) {
        const work_queue::ticket next = order->pop();
        ASSERT_EQ(std::pair(-next.priority, next.sequence), *model.begin());
        ASSERT_EQ(next.weight, next.sequence + 1);
        model.erase(model.begin());
      } else {
        const auto gone = std::next(model.begin(), static_cast<int>(random() % model.size()));
        order->erase({.sequence = gone->second, .priority = -gone->first, .weight = 0});
        model.erase(gone);
      }
    }
  }
}

}  // namespace
}  // namespace millrace::detail
