// The figures about a whole queue, and lists of a few messages among many.

#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/contract/statistics_contract.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using detail::message_group;
using detail::settlement_totals;
using testing::ElementsAre;
using testing::IsEmpty;

/// Adds a dead letter for each reason, and returns their ids.
std::vector<std::string> bury(queue& jobs, const std::vector<std::string>& reasons) {
  jobs.push_all(std::vector<message>(reasons.size()));
  const auto loans = jobs.subscribe(reasons.size(), [] {});
  std::vector<std::string> ids;
  std::vector<settlement> settled;
  for (const delivery& each : take(*loans, reasons.size())) {
    settled.push_back({each.receipt, verdict::dead_letter, {}, reasons[ids.size()]});
    ids.push_back(each.content.id);
  }
  EXPECT_THAT(loans->exchange(settled, 0), IsEmpty());
  return ids;
}

TEST_P(statistics_contract, a_new_queue_has_no_totals_keys_or_reasons) {
  EXPECT_EQ(detail::statistics_of(admin), &statistics);
  EXPECT_EQ(statistics.activity().totals, settlement_totals());
  EXPECT_THAT(statistics.longest_keys(5), IsEmpty());
  EXPECT_THAT(statistics.commonest_reasons(5), IsEmpty());
  const detail::search_step step = statistics.find_dead("", "", 5);
  EXPECT_THAT(step.ids, IsEmpty());
  EXPECT_EQ(step.resume_after, "");
}

TEST_P(statistics_contract, the_activity_is_the_status_without_its_counts) {
  push({{.body = "running"}, {.body = "ready"}});
  ASSERT_EQ(worker.take(1).size(), 1);
  admin.pause();
  admin.limit({.concurrency = 3});
  const queue_status status = statistics.activity().status;
  EXPECT_EQ(status.counts, queue_counts());
  EXPECT_TRUE(status.paused);
  EXPECT_TRUE(status.oldest_ready_age);
  EXPECT_EQ(status.limits.concurrency, 3);
  ASSERT_EQ(status.workers.size(), 1);
  EXPECT_EQ(status.workers[0].held, 1);
}

TEST_P(statistics_contract, the_totals_have_what_all_workers_finished_or_failed_and_no_more) {
  borrower second(*jobs);
  push({{.body = "done"}, {.body = "retried"}, {.body = "returned"}, {.body = "deferred"}});
  ASSERT_TRUE(worker.gets({"done", "retried", "returned", "deferred"}));
  push({{.body = "also done"}, {.body = "dead"}, {.body = "done last"}});
  ASSERT_TRUE(second.gets({"also done", "dead", "done last"}));
  worker.settle("returned", verdict::give_back);
  worker.settle("deferred", verdict::give_back, long_delay);
  worker.finish("done");
  worker.finish("done");  // The receipt is stale by now.
  worker.settle("retried", verdict::retry, long_delay);
  second.finish("also done");
  second.settle("dead", verdict::dead_letter);
  const auto come_to = [&](settlement_totals wanted) {
    return eventually([&] {
      return worker.take(0).empty() && second.take(0).empty() &&
             statistics.activity().totals == wanted;
    });
  };
  EXPECT_TRUE(come_to({.done = 2, .failed = 2}));
  second.finish("done last");
  EXPECT_TRUE(come_to({.done = 3, .failed = 2}));
}

TEST_P(statistics_contract, the_totals_rise_while_a_worker_is_never_idle) {
  std::uint64_t finished = 0;
  EXPECT_TRUE(eventually([&] {
    push({{.body = "job"}});
    EXPECT_TRUE(worker.gets({"job"}));
    worker.finish("job");
    ++finished;
    return statistics.activity().totals.done > 0;
  }));
  EXPECT_LE(statistics.activity().totals.done, finished);
}

TEST_P(statistics_contract, the_totals_have_the_last_work_of_a_worker_that_has_ended) {
  push_numbered(*jobs, "job", 20);
  ASSERT_EQ(drain(*jobs, [](const message&) {}).done, 20);
  EXPECT_TRUE(eventually([&] { return statistics.activity().totals.done == 20; }));
}

TEST_P(statistics_contract, the_longest_keys_come_by_length_and_then_by_their_bytes) {
  const std::string binary = "a\0\xfe"s;
  push({{.body = "1", .key = "\xff"},
        {.body = "2", .key = "z"},
        {.body = "3", .key = binary},
        {.body = "4", .key = "a"},
        {.body = "5", .key = "z"},
        {.body = "no key"}});
  const std::vector<message_group> all{
      {"z", 2, id("2")}, {"a", 1, id("4")}, {binary, 1, id("3")}, {"\xff", 1, id("1")}};
  EXPECT_EQ(statistics.longest_keys(unbounded), all);
  EXPECT_THAT(statistics.longest_keys(2), ElementsAre(all[0], all[1]));
  EXPECT_THAT(statistics.longest_keys(0), IsEmpty());
}

TEST_P(statistics_contract, a_keys_length_leaves_out_the_finished_the_dead_and_the_scheduled) {
  push_dead({.body = "dead", .key = "shrunk"});
  for (const char* body : {"1", "2", "3", "4", "5"}) {
    push({{.body = body, .key = "shrunk"}});
  }
  push({{.body = "scheduled", .key = "shrunk", .delay = long_delay}});
  for (const char* body : {"1", "2", "3"}) {
    ASSERT_TRUE(worker.gets({body}));
    worker.finish(body);
  }
  push({{.body = "x", .key = "a"}, {.body = "y", .key = "a"}, {.body = "z", .key = "a"}});
  ASSERT_TRUE(worker.gets({"4", "x"}));
  worker.settle("4", verdict::retry, long_delay);
  const message_group longest{"a", 3, id("x")};
  EXPECT_THAT(statistics.longest_keys(5),
              ElementsAre(longest, message_group{"shrunk", 2, id("4")}));
  EXPECT_THAT(statistics.longest_keys(1), ElementsAre(longest));
}

TEST_P(statistics_contract, a_very_long_key_is_counted_whole) {
  push({{.body = "before", .key = "a"},
        {.body = "first", .key = "b"},
        {.body = "after", .key = "c"}});
  const std::vector<message_group> wanted{
      {"b", 17001, id("first")}, {"a", 1, id("before")}, {"c", 1, id("after")}};
  push(std::vector<message>(17000, {.key = "b"}));
  EXPECT_EQ(statistics.longest_keys(3), wanted);
}

TEST_P(statistics_contract, reasons_are_grouped_by_the_start_of_their_first_line) {
  const std::string binary = "\xff\0\xc3"s;
  const std::string full(detail::reason_summary_size, 'x');
  const std::vector<std::string> ids =
      bury(*jobs, {binary, "exit 1\nthis", full + "a", "exit 1", full + "b\nc", "exit 1\nthat", "",
                   "\n", "exit 10"});
  const std::vector<message_group> all{{"exit 1", 3, ids[1]},
                                       {"", 2, ids[6]},
                                       {full, 2, ids[2]},
                                       {"exit 10", 1, ids[8]},
                                       {binary, 1, ids[0]}};
  EXPECT_EQ(statistics.commonest_reasons(unbounded), all);
  EXPECT_THAT(statistics.commonest_reasons(2), ElementsAre(all[0], all[1]));
  for (const message_group& each : all) {
    const detail::search_step step = statistics.find_dead(each.name, "", 10);
    ASSERT_EQ(step.ids.size(), each.messages);
    EXPECT_EQ(step.ids[0], each.first_id);
    EXPECT_EQ(step.resume_after, "");
  }
}

TEST_P(statistics_contract, a_search_for_a_reason_goes_in_bounded_steps_and_misses_none) {
  std::vector<std::string> reasons(4200, "common");
  reasons[0] = reasons[1] = reasons[2] = reasons[4190] = "rare";
  const std::vector<std::string> ids = bury(*jobs, reasons);
  detail::search_step step = statistics.find_dead("rare", "", 2);
  EXPECT_THAT(step.ids, ElementsAre(ids[0], ids[1]));
  step = statistics.find_dead("rare", step.resume_after, 2);
  EXPECT_THAT(step.ids, ElementsAre(ids[2]));
  step = statistics.find_dead("rare", step.resume_after, 2);
  EXPECT_THAT(step.ids, ElementsAre(ids[4190]));
  EXPECT_EQ(step.resume_after, "");
  EXPECT_THAT([&] { return statistics.find_dead("rare", "nonsense", 1); },
              is_refused_for("nonsense"));
}

TEST_P(statistics_contract, a_list_finds_the_few_that_are_due_among_many_that_are_not) {
  push(std::vector<message>(9000, {.key = "k", .delay = long_delay}));
  push({{.body = "1", .key = "k", .delay = 1ms}, {.body = "2", .key = "j", .delay = 1ms}});
  ASSERT_TRUE(eventually([&] { return jobs->counts().ready == 2U; }));
  using enum message_state;
  EXPECT_THAT(listed({.state = ready}), ElementsAre("1", "2"));
  EXPECT_THAT(listed({.state = ready, .key = "k"}), ElementsAre("1"));
  EXPECT_THAT(listed({.state = dead, .key = "k"}), IsEmpty());
  EXPECT_EQ(listed({.state = delayed, .key = "k"}).size(), 9000);
}

TEST_P(statistics_contract, a_list_has_each_in_order_when_many_are_due_behind_many_that_are_not) {
  push(std::vector<message>(17000, {.delay = long_delay}));
  std::vector<message> due;
  std::vector<std::string> bodies;
  for (int i = 0; i < 9000; ++i) {
    bodies.push_back(std::to_string(i));
    due.push_back({.body = bodies.back(), .delay = 1ms * (1 + i % 7)});
  }
  push(due);
  ASSERT_TRUE(eventually([&] { return jobs->counts().ready == due.size(); }));
  EXPECT_EQ(listed({.state = message_state::ready}), bodies);
}

TEST_P(statistics_contract, a_list_finds_the_few_that_are_not_due_among_many_that_are) {
  push({{.body = "1", .key = "k", .delay = long_delay}});
  push(std::vector<message>(9000, {.key = "k", .delay = 1ms}));
  push({{.body = "2", .key = "j", .delay = long_delay},
        {.body = "3", .key = "k", .delay = long_delay}});
  ASSERT_TRUE(eventually([&] { return jobs->counts().delayed == 3U; }));
  using enum message_state;
  EXPECT_THAT(listed({.state = delayed}), ElementsAre("1", "2", "3"));
  EXPECT_THAT(listed({.state = delayed, .key = "k"}), ElementsAre("1", "3"));
  EXPECT_THAT(listed({.state = delayed, .limit = 2}), ElementsAre("1", "2"));
  EXPECT_EQ(listed({.state = ready}).size(), 9000);
}

}  // namespace
}  // namespace millrace::test
