// While a message with a unique value is unfinished, another push of it adds nothing.

#include <atomic>
#include <thread>

#include "queues/contract/control_contract.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;

TEST_P(control_contract, a_second_push_of_a_unique_value_adds_nothing_and_changes_nothing) {
  EXPECT_TRUE(jobs->push(message{.body = "first", .unique = "u"}));
  EXPECT_FALSE(jobs->push(message{.body = "second", .key = "k", .priority = 9, .unique = "u"}));
  EXPECT_TRUE(jobs->push(message{.body = "keyed", .key = "k"}));
  EXPECT_TRUE(worker.gets({"first", "keyed"}));
  EXPECT_EQ(worker["first"].content.priority, 0);
}

TEST_P(control_contract, within_a_batch_the_first_of_a_unique_value_is_added) {
  EXPECT_EQ(push({{.body = "1", .unique = "u"},
                  {.body = "2", .unique = "v"},
                  {.body = "3", .unique = "u"},
                  {.body = "4"},
                  {.body = "5"},
                  {.body = "6", .unique = "v"}}),
            4);
  EXPECT_TRUE(worker.gets({"1", "2", "4", "5"}));
}

TEST_P(control_contract, a_unique_value_is_taken_in_every_unfinished_state) {
  const auto is_taken = [&] { return !jobs->push(message{.body = "again", .unique = "u"}); };
  push({{.body = "head", .key = "k"},
        {.body = "job", .key = "k", .delay = long_delay, .unique = "u"}});
  EXPECT_TRUE(is_taken()) << "delayed";
  admin.promote({id("job")});
  ASSERT_TRUE(worker.gets({"head"}));
  EXPECT_TRUE(is_taken()) << "waiting for its key";
  worker.finish("head");
  EXPECT_TRUE(is_taken()) << "ready";
  ASSERT_TRUE(worker.gets({"job"}));
  EXPECT_TRUE(is_taken()) << "in flight";
  worker.settle("job", verdict::retry, long_delay);
  EXPECT_TRUE(is_taken()) << "waiting for a retry";
  admin.promote({id("job")});
  ASSERT_TRUE(worker.gets({"job"}));
  worker.vanish();
  EXPECT_TRUE(is_taken()) << "held by a worker that vanished";
}

TEST_P(control_contract, a_unique_value_is_free_once_its_message_is_done_dead_or_cancelled) {
  const auto adds = [&](const char* body) {
    return jobs->push(message{.body = body, .unique = "u"});
  };
  ASSERT_TRUE(adds("done"));
  ASSERT_TRUE(worker.gets({"done"}));
  worker.finish("done");
  ASSERT_TRUE(adds("dead"));
  ASSERT_TRUE(worker.gets({"dead"}));
  worker.settle("dead", verdict::dead_letter);
  ASSERT_TRUE(adds("cancelled"));
  admin.cancel({id("cancelled")});
  EXPECT_TRUE(adds("last"));
}

TEST_P(control_contract, a_cancel_frees_a_running_message_s_unique_value_at_once_and_only_once) {
  push({{.body = "first", .unique = "u"}});
  ASSERT_TRUE(worker.gets({"first"}));
  admin.cancel({id("first")});
  EXPECT_TRUE(jobs->push(message{.body = "second", .unique = "u"}));
  admin.cancel({id("first")});
  worker.finish("first");
  EXPECT_FALSE(jobs->push(message{.body = "third", .unique = "u"}));
}

TEST_P(control_contract, purging_a_dead_letter_leaves_its_unique_value_with_its_new_holder) {
  push_dead({.body = "dead 1", .unique = "u"});
  push_dead({.body = "dead 2", .unique = "u"});
  push({{.body = "holder", .unique = "u"}});
  admin.purge_dead({id("dead 1")});
  EXPECT_EQ(jobs->purge_dead(), 1);
  EXPECT_FALSE(jobs->push(message{.body = "again", .unique = "u"}));
}

TEST_P(control_contract, a_dead_letter_that_is_retried_takes_its_unique_value_again) {
  push_dead({.body = "by id", .unique = "u"});
  push_dead({.body = "with all", .unique = "v"});
  admin.retry_dead({id("by id")});
  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(push({{.unique = "u"}, {.unique = "v"}}), 0);
}

TEST_P(control_contract, retrying_all_leaves_dead_those_whose_unique_value_is_taken) {
  push_dead({.body = "taken", .unique = "u"});
  push_dead({.body = "older twin", .unique = "v"});
  push_dead({.body = "younger twin", .unique = "v"});
  push_dead({.body = "plain"});
  push({{.body = "holder", .unique = "u"}});
  EXPECT_EQ(jobs->retry_dead(), 2);
  EXPECT_THAT(listed({.state = message_state::dead}), ElementsAre("taken", "younger twin"));
}

TEST_P(control_contract, retrying_by_id_against_a_taken_unique_value_names_both_and_retries_none) {
  push_dead({.body = "plain"});
  push_dead({.body = "taken", .unique = "u"});
  push({{.body = "holder", .unique = "u"}});
  EXPECT_THAT([&] { admin.retry_dead({id("plain"), id("taken")}); },
              is_refused_for("message " + id("taken") + " stays dead: message " + id("holder")));
  EXPECT_EQ(jobs->counts(), counts(1, 0, 0, 2));
}

TEST_P(control_contract, two_dead_letters_with_one_unique_value_cannot_be_retried_together) {
  push_dead({.body = "1", .unique = "u"});
  push_dead({.body = "2", .unique = "u"});
  EXPECT_THAT([&] { admin.retry_dead({id("1"), id("2")}); }, is_refused_for("unique value"));
  EXPECT_EQ(jobs->counts(), counts(0, 0, 0, 2));
  EXPECT_TRUE(jobs->push(message{.unique = "u"}));
}

TEST_P(control_contract, unique_values_are_any_bytes_and_have_nothing_to_do_with_keys) {
  using namespace std::string_literals;
  std::vector<message> batch{{.key = "a"}};
  for (const std::string& value :
       {"a"s, "A"s, "a\0"s, "a\0b"s, "\0"s, "\xff"s, "1"s, "01"s, std::string(max_key_size, 'u')}) {
    batch.push_back({.body = value, .unique = value});
  }
  EXPECT_EQ(push(batch), batch.size());
  EXPECT_EQ(push(batch), 1);
  EXPECT_EQ(show("a\0b"s).content.unique, "a\0b"s);
}

TEST_P(control_contract, a_batch_with_a_unique_value_that_is_too_long_is_refused_whole) {
  const std::string too_long(max_key_size + 1, 'u');
  EXPECT_THAT([&] { push({{.unique = "u"}, {.unique = too_long}}); },
              is_refused_for("the unique value is too long"));
  EXPECT_TRUE(jobs->push(message{.unique = "u"}));
}

TEST_P(control_contract, of_threads_that_push_one_unique_value_just_one_adds_it) {
  constexpr int values = 10;
  std::atomic<int> added = 0;  // Read after the joins.
  {
    std::vector<std::jthread> pushers(4);
    for (std::jthread& each : pushers) {
      each = std::jthread([&] {
        for (int i = 0; i < values; ++i) {
          added += jobs->push(message{.unique = std::to_string(i)}) ? 1 : 0;
        }
      });
    }
  }
  EXPECT_EQ(added, values);
  EXPECT_EQ(jobs->counts(), counts(values, 0, 0, 0));
}

}  // namespace
}  // namespace millrace::test
