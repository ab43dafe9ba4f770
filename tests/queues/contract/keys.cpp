// Messages with one key run one at a time, in order.

#include <map>
#include <mutex>
#include <set>

#include "queues/contract/control_contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

TEST_P(control_contract, only_the_oldest_message_of_a_key_runs_and_other_keys_go_on) {
  push({{.body = "a1", .key = "a"},
        {.body = "a2", .key = "a"},
        {.body = "b1", .key = "b"},
        {.body = "plain 1"},
        {.body = "a3", .key = "a"},
        {.body = "plain 2"}});
  ASSERT_TRUE(worker.gets({"a1", "b1", "plain 1", "plain 2"}));
  EXPECT_EQ(worker["a1"].content.key, "a");
  worker.finish("b1");
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("a1");
  ASSERT_TRUE(worker.gets({"a2"}));
  worker.finish("a2");
  EXPECT_TRUE(worker.gets({"a3"}));
}

TEST_P(control_contract, a_key_is_held_across_workers) {
  borrower other(*jobs);
  push({{.body = "1", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  push({{.body = "2", .key = "k"}});
  EXPECT_TRUE(other.gets_nothing());
  worker.finish("1");
  EXPECT_TRUE(other.gets({"2"}));
}

TEST_P(control_contract, one_exchange_can_finish_a_message_and_bring_the_next_of_its_key) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  const settlement done{worker["1"].receipt};
  EXPECT_EQ(worker->exchange({&done, 1}, 5).at(0).content.body, "2");
}

TEST_P(control_contract, a_key_that_has_emptied_can_be_used_again) {
  for (const char* body : {"1", "2", "3"}) {
    push({{.body = body, .key = "k"}});
    ASSERT_TRUE(worker.gets({body}));
    worker.finish(body);
  }
  EXPECT_TRUE(worker->drained());
}

TEST_P(control_contract, a_message_that_waits_for_its_key_counts_as_ready) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}, {.body = "3", .key = "k"}});
  EXPECT_EQ(jobs->counts(), counts(3, 0, 0, 0));
  EXPECT_FALSE(show("1").waits_for_key);
  ASSERT_TRUE(worker.gets({"1"}));
  EXPECT_EQ(jobs->counts(), counts(2, 1, 0, 0));
  EXPECT_TRUE(show("2").waits_for_key);
  EXPECT_THAT(listed({.state = message_state::ready}), ElementsAre("2", "3"));
  worker.finish("1");
  EXPECT_FALSE(show("2").waits_for_key);
  EXPECT_TRUE(show("3").waits_for_key);
}

TEST_P(control_contract, a_message_keeps_its_turn_through_a_retry) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.settle("1", verdict::retry, 20ms);
  ASSERT_TRUE(worker.gets({"1"}));
  worker.settle("1", verdict::retry, long_delay);
  push({{.body = "3", .key = "k"}});
  EXPECT_TRUE(worker.gets_nothing());
  EXPECT_FALSE(worker->drained());
  admin.promote({id("1")});
  ASSERT_TRUE(worker.gets({"1"}));
  EXPECT_EQ(worker["1"].content.attempt, 3);
  EXPECT_EQ(worker["1"].content.key, "k");
  worker.finish("1");
  EXPECT_TRUE(worker.gets({"2"}));
}

TEST_P(control_contract, a_message_keeps_its_turn_through_a_deferral) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.settle("1", verdict::give_back, long_delay, "busy");
  EXPECT_TRUE(worker.gets_nothing());
  admin.promote({id("1")});
  EXPECT_TRUE(worker.gets({"1"}));
}

TEST_P(control_contract, a_message_keeps_its_turn_when_it_is_given_back) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.settle("1", verdict::give_back);
  worker->close();
  EXPECT_TRUE(borrower(*jobs).gets({"1"}));
}

TEST_P(control_contract, a_message_keeps_its_turn_when_its_worker_vanishes) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.vanish();
  borrower heir(*jobs);
  ASSERT_TRUE(heir.gets({"1"}));
  EXPECT_TRUE(heir["1"].suspect);
  EXPECT_EQ(heir["1"].content.attempt, 2);
  heir.finish("1");
  ASSERT_TRUE(heir.gets({"2"}));
  EXPECT_FALSE(heir["2"].suspect);
}

TEST_P(control_contract, a_message_that_killed_its_worker_in_isolation_holds_its_key_until_dead) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  ASSERT_TRUE(worker->isolate(worker["1"].receipt));
  worker.vanish();
  borrower heir(*jobs);
  ASSERT_TRUE(heir.gets({"1"}));
  EXPECT_THAT(heir["1"].defect, testing::HasSubstr("ran alone"));
  EXPECT_EQ(heir["1"].content.attempt, 1);
  heir.settle("1", verdict::dead_letter, {}, heir["1"].defect);
  EXPECT_TRUE(heir.gets({"2"}));
}

TEST_P(control_contract, the_next_of_a_key_follows_a_dead_letter_and_a_purge_frees_no_other) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}, {.body = "3", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.settle("1", verdict::dead_letter);
  ASSERT_TRUE(worker.gets({"2"}));
  admin.purge_dead({id("1")});
  EXPECT_TRUE(worker.gets_nothing());
  worker.settle("2", verdict::dead_letter);
  ASSERT_TRUE(worker.gets({"3"}));
  push({{.body = "4", .key = "k"}});
  EXPECT_EQ(jobs->purge_dead(), 1);
  EXPECT_TRUE(worker.gets_nothing());
}

TEST_P(control_contract, the_next_of_a_key_follows_a_head_that_is_cancelled_ready_or_delayed) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}, {.body = "3", .key = "k"}});
  admin.cancel({id("1")});
  ASSERT_TRUE(worker.gets({"2"}));
  worker.settle("2", verdict::retry, long_delay);
  admin.cancel({id("2")});
  EXPECT_TRUE(worker.gets({"3"}));
}

TEST_P(control_contract, cancelling_a_message_behind_the_head_frees_no_other) {
  push({{.body = "1", .key = "k"},
        {.body = "2", .key = "k"},
        {.body = "later", .key = "k", .delay = long_delay},
        {.body = "3", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  admin.cancel({id("2"), id("later")});
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("1");
  EXPECT_TRUE(worker.gets({"3"}));
}

TEST_P(control_contract, a_head_and_its_follower_can_be_cancelled_in_one_call) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}, {.body = "3", .key = "k"}});
  admin.cancel({id("2"), id("1")});
  EXPECT_TRUE(worker.gets({"3"}));
}

TEST_P(control_contract, a_delayed_message_holds_up_no_key_and_then_takes_its_place_by_age) {
  push({{.body = "later", .key = "k", .delay = long_delay},
        {.body = "1", .key = "k"},
        {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  admin.promote({id("later")});
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("1");
  ASSERT_TRUE(worker.gets({"later"}));
  worker.finish("later");
  EXPECT_TRUE(worker.gets({"2"}));
}

TEST_P(control_contract, messages_of_a_key_that_fall_due_together_run_one_at_a_time) {
  const auto soon = wall_clock::now() + 30ms;
  push({{.body = "1", .key = "k", .at = soon}, {.body = "2", .key = "k", .at = soon}});
  ASSERT_TRUE(eventually([&] { return jobs->counts().ready == 2U; }));
  ASSERT_TRUE(worker.gets({"1"}));
  worker.finish("1");
  EXPECT_TRUE(worker.gets({"2"}));
}

TEST_P(control_contract, a_message_that_falls_due_goes_before_a_younger_one_that_is_untried) {
  push({{.body = "older", .key = "k", .delay = 20ms}, {.body = "younger", .key = "k"}});
  ASSERT_TRUE(eventually([&] { return jobs->counts().ready == 2U; }));
  ASSERT_TRUE(worker.gets({"older"}));
  worker.finish("older");
  EXPECT_TRUE(worker.gets({"younger"}));
}

TEST_P(control_contract, a_message_that_falls_due_waits_for_a_younger_one_that_has_been_tried) {
  push({{.body = "older", .key = "k", .delay = long_delay}, {.body = "younger", .key = "k"}});
  ASSERT_TRUE(worker.gets({"younger"}));
  worker.settle("younger", verdict::retry, long_delay);
  admin.promote({id("younger")});
  admin.promote({id("older")});
  ASSERT_TRUE(worker.gets({"younger"}));
  worker.finish("younger");
  EXPECT_TRUE(worker.gets({"older"}));
}

TEST_P(control_contract, a_message_that_falls_due_passes_neither_an_older_one_nor_its_head) {
  push({{.body = "1", .key = "k", .delay = long_delay},
        {.body = "2", .key = "k", .delay = long_delay},
        {.body = "3", .key = "k"}});
  ASSERT_TRUE(worker.gets({"3"}));
  admin.promote({id("1")});
  EXPECT_TRUE(worker.gets_nothing());
  worker.settle("3", verdict::give_back);
  admin.promote({id("2")});
  for (const char* body : {"3", "1", "2"}) {
    ASSERT_TRUE(worker.gets({body}));
    worker.finish(body);
  }
}

TEST_P(control_contract, dead_letters_that_are_retried_go_in_order_before_an_untried_message) {
  push_dead({.body = "1", .key = "k"});
  push_dead({.body = "2", .key = "k"});
  push({{.body = "3", .key = "k"}});
  EXPECT_EQ(jobs->retry_dead(), 2);
  for (const char* body : {"1", "2", "3"}) {
    ASSERT_TRUE(worker.gets({body}));
    worker.finish(body);
  }
}

TEST_P(control_contract, a_dead_letter_that_is_retried_waits_for_the_message_that_has_its_key) {
  push_dead({.body = "1", .key = "k"});
  push({{.body = "2", .key = "k"}, {.body = "3", .key = "k"}});
  ASSERT_TRUE(worker.gets({"2"}));
  admin.retry_dead({id("1")});
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("2");
  EXPECT_TRUE(worker.gets({"1"}));
}

TEST_P(control_contract, keys_are_any_bytes_and_are_compared_exactly) {
  using namespace std::string_literals;
  const std::vector<std::string> keys{"a",     "A",   "a ",   "a\0"s,
                                      "a\0b"s, "\0"s, "\xff", "1",
                                      "01",    "1.0", "'%",   std::string(max_key_size, 'k')};
  for (const char* round : {"first ", "second "}) {
    for (const std::string& key : keys) {
      push({{.body = round + key, .key = key}});
    }
  }
  EXPECT_EQ(worker.take().size(), keys.size());
  for (const std::string& key : keys) {
    EXPECT_EQ(worker["first " + key].content.key, key);
    EXPECT_THAT(listed({.key = key}), ElementsAre("first " + key, "second " + key));
    worker.finish("first " + key);
    EXPECT_TRUE(worker.gets({"second " + key}));
  }
}

TEST_P(control_contract, a_batch_with_a_key_that_is_too_long_is_refused_whole) {
  const std::vector<message> batch{{.body = "fits"}, {.key = std::string(max_key_size + 1, 'k')}};
  EXPECT_THAT([&] { push(batch); }, is_refused_for("the key is too long"));
  EXPECT_THAT([&] { jobs->push_all(std::span(batch)); }, is_refused_for("the key is too long"));
  EXPECT_EQ(jobs->counts(), counts(0, 0, 0, 0));
}

TEST_P(control_contract, a_push_through_the_virtual_push_all_keeps_its_controls) {
  const std::vector<message> batch{{.body = "1", .key = "k"}, {.body = "2", .key = "k"}};
  jobs->push_all(std::span<const message>(batch));
  EXPECT_TRUE(worker.gets({"1"}));
}

TEST_P(control_contract, two_consumers_run_each_key_in_order_and_alone_through_failures) {
  constexpr int keys = 5;
  constexpr int count = 100;
  std::vector<message> batch;
  std::map<std::string, std::vector<std::string>> pushed;
  for (int i = 0; i < count; ++i) {
    batch.push_back(
        {.body = std::to_string(i), .key = std::to_string(i % keys), .priority = i % 3});
    pushed[batch.back().key].push_back(batch.back().body);
  }
  push(batch);

  std::mutex mutex;  // Guards the next two.
  std::set<std::string> running;
  std::map<std::string, std::vector<std::string>> done;
  const auto handle = [&](const message& next) {
    std::unique_lock lock(mutex);
    EXPECT_TRUE(running.insert(next.key).second);
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
    running.erase(next.key);
    if (next.attempt == 1 && next.body.ends_with('7')) {
      throw std::runtime_error("once more");
    }
    done[next.key].push_back(next.body);
  };
  running_consumer a(*jobs, places(2, 1), handle, {.backoff = 1ms, .until_empty = true});
  running_consumer b(*jobs, places(2, 1), handle, {.backoff = 1ms, .until_empty = true});
  EXPECT_EQ(a.finish().done + b.finish().done, count);
  EXPECT_EQ(done, pushed);
}

}  // namespace
}  // namespace millrace::test
