#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;

// Programs written before there were keys make constants of options, and copy them freely.
constexpr task_options constant_options{.weight = 1, .priority = 2, .key = "acme", .delay = 1s};
static_assert(constant_options.key == task_key("acme"));
static_assert(std::is_trivially_copyable_v<task_options> && sizeof(task_options) <= 64);

TEST(keys, are_equal_only_if_their_values_are) {
  const std::string prefix(1000, 'x');
  const std::string first = prefix + "a";
  const std::string second = prefix + "b";
  const std::vector<task_key> distinct{0,
                                       "",
                                       7,
                                       "7",
                                       -1,
                                       std::numeric_limits<std::uint64_t>::max(),
                                       std::string("\7\0\0\0\0\0\0\0", 8),
                                       std::string_view(prefix).substr(0, 40),
                                       std::string_view(prefix).substr(0, 41),
                                       first,
                                       second};
  gate held;
  thread_pool pool(distinct.size() + 1);
  for (const task_key& key : distinct) {
    pool.post(held.holder(), {.key = key});
  }
  ASSERT_TRUE(held.holds(distinct.size()));
  pool.post(nothing, {.key = std::uint8_t{7}});
  pool.post(nothing, {.key = std::int64_t{-1}});
  pool.post(nothing, {.key = prefix + "a"});
  EXPECT_EQ(pool.stats().waiting_for_key, 3);
  EXPECT_EQ(pool.stats().keys, distinct.size());
  held.open();
  EXPECT_EQ(at_rest(pool).keys, 0);
}

TEST(keys, outlast_the_strings_that_they_were_made_from) {
  gate held;
  std::vector<permit> given;
  thread_pool pool({.max_threads = 2, .per_key = {.places = 2}});
  const auto long_name = [] { return std::string(100, 'k'); };
  pool.post(held.holder(), {.key = long_name()});
  permit place = pool.reserve({.key = long_name()});
  pool.async_reserve([&](permit late) { given.push_back(std::move(late)); }, {},
                     {.key = long_name()});
  place = {};
  ASSERT_EQ(given.size(), 1);
  std::move(given.front()).post(nothing);
  EXPECT_EQ(pool.stats().waiting_for_key, 1);

  const task_options kept{.key = std::string(36, 'u')};
  EXPECT_EQ(kept.key, task_key(std::string(36, 'u')));
  held.open();
}

TEST(keys, a_null_pointer_is_refused) {
  const char* const missing = nullptr;
  EXPECT_THAT([&] { std::ignore = task_key(missing); },
              throws_naming<std::invalid_argument>("key"));
}

TEST(keys, keep_their_order_under_every_verb_policy_and_queue) {
  constexpr int keys = 7;
  constexpr int each_key = 600;
  for (const overflow::policy& policy :
       {overflow::policy(overflow::block{}), overflow::policy(overflow::caller_runs{}),
        overflow::policy(overflow::retry{.every = 0s})}) {
    for (const bool prioritised : {false, true}) {
      std::vector<std::vector<int>> seen(keys);  // Only the key guards them.
      thread_pool pool({.max_threads = 4,
                        .queue_capacity = 12,
                        .when_full = policy,
                        .make_queue = prioritised ? make_priority_queue : nullptr,
                        .per_key = {.places = prioritised ? unbounded : 4}});
      for (int i = 0; i < keys * each_key; ++i) {
        const auto key = static_cast<std::size_t>(i / 5 % keys);
        const task_options options{.weight = key, .priority = i % 11, .key = key};
        const auto note = [&seen, key, i] { seen[key].push_back(i); };
        if (i % 4 == 0) {
          pool.post(note, options);
        } else if (i % 4 == 1) {
          std::ignore = pool.submit(note, options);
        } else if (i % 4 == 2) {
          ASSERT_EQ(pool.try_post(note, timeout, options), admission::accepted);
        } else {
          pool.try_reserve(timeout, options).post(note);
        }
      }
      EXPECT_EQ(at_rest(pool).keys, 0);
      for (const std::vector<int>& order : seen) {
        EXPECT_EQ(order.size(), each_key);
        EXPECT_TRUE(std::ranges::is_sorted(order));
      }
    }
  }
}

TEST(keys, a_task_that_waits_for_its_key_costs_no_thread) {
  gate held;
  thread_pool pool(8);
  for (int i = 0; i < 100; ++i) {
    pool.post(held.holder(), {.key = "busy"});
  }
  ASSERT_TRUE(held.holds(1));
  const pool_stats now = pool.stats();
  EXPECT_EQ(now.threads, 1);
  EXPECT_EQ(now.queued, 99);
  EXPECT_EQ(now.waiting_for_key, 99);
  EXPECT_TRUE(pool.submit(nothing, {.key = "other"}).wait_for(timeout));
  held.open();
}

TEST(keys, take_turns) {
  gate held;
  std::string order;
  thread_pool pool(1);
  occupy(pool, held);
  for (const char key : std::string("aaaabbc")) {
    pool.post([&order, key] { order += key; }, {.key = key});
  }
  held.open();
  pool.wait_idle();
  EXPECT_EQ(order, "abcabaa");
}

TEST(keys, go_on_after_a_task_throws_expires_or_is_cancelled) {
  gate held;
  tally errors;
  thread_pool pool({.max_threads = 2,
                    .max_queue_wait = 1ns,
                    .hooks = {.on_error = [&](const std::exception_ptr&) { errors.add(); }}});
  auto expired = pool.submit(nothing, {.key = 1});
  auto also_expired = pool.submit(nothing, {.key = 1});
  EXPECT_EQ(fate_of(expired), discard_reason::expired);
  EXPECT_EQ(fate_of(also_expired), discard_reason::expired);

  thread_pool patient(
      {.max_threads = 1, .hooks = {.on_error = [&](const auto&) { errors.add(); }}});
  occupy(patient, held);
  auto first = patient.submit(nothing, {.key = 1});
  patient.post([] { throw std::runtime_error("posted"); }, {.key = 1});
  auto middle = patient.submit(nothing, {.key = 1});
  auto last = patient.submit([] { return 4; }, {.key = 1});
  EXPECT_TRUE(middle.cancel());
  EXPECT_TRUE(first.cancel());
  EXPECT_EQ(patient.stats().queued, 2);
  held.open();
  EXPECT_EQ(last.get(), 4);
  EXPECT_EQ(errors.count(), 1);
  EXPECT_EQ(at_rest(patient).failed, 1);
}

TEST(keys, run_as_many_at_once_as_their_concurrency_which_resize_can_change) {
  gate held;
  thread_pool pool(8);
  for (int i = 0; i < 6; ++i) {
    pool.post(held.holder(), {.key = 1});
  }
  ASSERT_TRUE(held.holds(1));
  pool.resize({.per_key = {.concurrency = 3}});
  ASSERT_TRUE(held.holds(3));
  EXPECT_EQ(pool.stats().waiting_for_key, 3);
  pool.resize({.per_key = {.concurrency = unbounded}});
  EXPECT_TRUE(held.holds(6));
  held.open();
}

TEST(keys, a_work_queue_that_throws_loses_no_task_that_was_accepted) {
  struct refusing_queue : work_queue {
    void push(const ticket& /*arrived*/) override { throw std::runtime_error("no room"); }
    ticket pop() noexcept override { return {}; }
    void erase(const ticket& /*gone*/) noexcept override {}
  };
  gate held;
  std::vector<int> order;
  thread_pool pool(
      {.max_threads = 1, .make_queue = [] { return std::make_unique<refusing_queue>(); }});
  pool.post(held.holder(), {.key = 1});
  ASSERT_TRUE(held.holds(1));
  EXPECT_TRUE(pool.submit(nothing, {.key = 2}).cancel());
  for (int i = 0; i < 3; ++i) {
    pool.post([&order, i] { order.push_back(i); }, {.key = 1});
  }
  held.open();
  at_rest(pool);
  EXPECT_THAT(order, ElementsAre(0, 1, 2));
}

TEST(keys, shutdown_finishes_them_and_shutdown_now_hands_them_back_in_order) {
  for (const bool at_once : {false, true}) {
    gate held;
    std::vector<int> order;
    thread_pool pool(2);
    pool.post(held.holder(), {.key = 1});
    ASSERT_TRUE(held.holds(1));
    pool.post([&] { order.push_back(0); }, {.key = 1});
    auto middle = pool.submit([&] { order.push_back(1); }, {.key = 1});
    pool.post([&] { order.push_back(2); }, {.key = 1});
    std::vector<task> unstarted;
    at_once ? void(unstarted = pool.shutdown_now()) : pool.shutdown();
    EXPECT_EQ(refusal_of([&] { pool.post(nothing, {.key = 1}); }), admission::shut_down);
    held.open();
    ASSERT_TRUE(pool.await_termination(timeout));
    EXPECT_EQ(unstarted.size(), at_once ? 3 : 0);

    thread_pool other(2);
    for (task& each : unstarted) {
      other.post(std::move(each), {.key = 9});
    }
    other.wait_idle();
    EXPECT_THAT(order, ElementsAre(0, 1, 2));
    EXPECT_EQ(fate_of(middle), std::nullopt);
    EXPECT_EQ(at_rest(pool).keys, 0);
  }
}

class a_full_key : public testing::Test {
 protected:
  // One task runs and one waits.
  thread_pool& pool_with(overflow::policy when_full) {
    pool_.emplace(pool_options{
        .max_threads = 2, .when_full = std::move(when_full), .per_key = {.places = 2}});
    pool_->post(held.holder(), full);
    EXPECT_TRUE(held.holds(1));
    waiting = pool_->submit(nothing, full);
    return *pool_;
  }

  void TearDown() override {
    held.open();
    EXPECT_EQ(at_rest(*pool_).keys, 0);
  }

  const task_options full{.key = "full"};
  gate held;
  future<void> waiting;

 private:
  std::optional<thread_pool> pool_;
};

TEST_F(a_full_key, is_refused_by_name_while_other_keys_are_admitted) {
  thread_pool& pool = pool_with(overflow::reject{});
  auto work = [owned = std::make_unique<int>(7)] { return *owned; };
  EXPECT_THAT([&] { pool.post(std::move(work), full); }, throws_naming<rejected>("per_key.places"));
  EXPECT_THAT([&] { std::ignore = pool.reserve(full); }, throws_naming<rejected>("per_key.places"));
  EXPECT_EQ(pool.try_post(nothing, full), admission::full);
  EXPECT_EQ(pool.try_post(nothing, 1ms, full), admission::timed_out);
  EXPECT_EQ(pool.try_reserve(full).status(), admission::full);
  EXPECT_EQ(pool.submit(std::move(work), {.key = "other"}).get(), 7);
}

TEST_F(a_full_key, holds_up_its_submitter_and_nobody_else) {
  thread_pool& pool = pool_with(overflow::block{});
  std::jthread submitter([&] { pool.post(nothing, full); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  for (int i = 0; i < 2000; ++i) {
    ASSERT_EQ(pool.try_post(nothing, timeout, {.key = i}), admission::accepted);
  }
  EXPECT_TRUE(waiting.cancel());
  EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, 0));
}

TEST_F(a_full_key, lets_its_waiters_go_at_a_stop_a_resize_or_a_shutdown) {
  thread_pool& pool = pool_with(overflow::block{});
  std::vector<permit> answers;
  const auto note = [&](permit answer) { answers.push_back(std::move(answer)); };
  std::stop_source stop;
  pool.async_reserve(note, stop.get_token(), full);
  pool.async_reserve(note, {}, full);
  pool.async_reserve(note, {}, full);
  stop.request_stop();
  pool.resize({.per_key = {.places = 3}});
  pool.shutdown();
  ASSERT_EQ(answers.size(), 3);
  EXPECT_EQ(answers[0].status(), admission::cancelled);
  EXPECT_EQ(answers[1].status(), admission::accepted);
  EXPECT_EQ(answers[2].status(), admission::shut_down);
  EXPECT_EQ(refusal_of([&] { std::move(answers[1]).post(nothing); }), admission::shut_down);
}

TEST_F(a_full_key, loses_its_own_oldest_task_under_drop_oldest) {
  thread_pool& pool = pool_with(overflow::drop_oldest{});
  gate other_held;
  pool.post(other_held.holder(), {.key = "other"});
  auto bystander = pool.submit(nothing, {.key = "other"});
  auto newest = pool.submit(nothing, full);
  EXPECT_EQ(fate_of(waiting), discard_reason::dropped);
  other_held.open();
  held.open();
  EXPECT_EQ(fate_of(bystander), std::nullopt);
  EXPECT_EQ(fate_of(newest), std::nullopt);
}

TEST_F(a_full_key, loses_the_new_task_under_drop_newest) {
  auto newest = pool_with(overflow::drop_newest{}).submit(nothing, full);
  EXPECT_EQ(fate_of(newest), discard_reason::dropped);
}

TEST_F(a_full_key, gives_the_new_task_to_a_handler) {
  std::optional<admission> reason;
  pool_with([&](task /*diverted*/, admission why) { reason = why; }).post(nothing, full);
  EXPECT_EQ(reason, admission::full);
}

TEST_F(a_full_key, has_a_caller_run_its_task_only_in_its_turn) {
  thread_pool& pool = pool_with(overflow::caller_runs{});
  std::jthread submitter([&] {
    const auto own = std::this_thread::get_id();
    pool.post(
        [&] {
          EXPECT_TRUE(waiting.wait_for(0s));
          EXPECT_EQ(std::this_thread::get_id(), own);
        },
        full);
  });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  held.open();
  submitter.join();
  EXPECT_EQ(pool.stats().ran_in_caller, 1);
}

TEST(keys, fill_the_queue_of_a_pool_that_queues_first_and_so_make_it_grow) {
  gate held;
  thread_pool pool({.core_threads = 1,
                    .max_threads = 4,
                    .queue_capacity = 16,
                    .growth = growth_order::queue_first});
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(pool.stats().threads, std::clamp(i - 16, std::min(i, 1), 4));
    pool.post(held.holder(), {.key = i % 4});
  }
  EXPECT_TRUE(held.holds(4));
  held.open();
}

}  // namespace
}  // namespace millrace::test
