// What an operator sees: list, show and status.

#include <unistd.h>

#include "queues/contract/control_contract.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_P(control_contract, a_list_is_in_the_order_pushed_and_can_be_narrowed_by_state_and_key) {
  push_dead({.body = "dead", .key = "k"});
  push({{.body = "delayed", .delay = long_delay},
        {.body = "running", .key = "k"},
        {.body = "waiting", .key = "k"}});
  ASSERT_TRUE(worker.gets({"running"}));
  push({{.body = "plain"}, {.body = "urgent", .key = "j", .priority = 9}});

  using enum message_state;
  EXPECT_THAT(listed(), ElementsAre("dead", "delayed", "running", "waiting", "plain", "urgent"));
  EXPECT_THAT(listed({.state = ready}), ElementsAre("waiting", "plain", "urgent"));
  EXPECT_THAT(listed({.state = in_flight}), ElementsAre("running"));
  EXPECT_THAT(listed({.state = delayed}), ElementsAre("delayed"));
  EXPECT_THAT(listed({.state = dead}), ElementsAre("dead"));
  EXPECT_THAT(listed({.key = "k"}), ElementsAre("dead", "running", "waiting"));
  EXPECT_THAT(listed({.state = ready, .key = "k"}), ElementsAre("waiting"));
  EXPECT_THAT(listed({.key = "nobody's"}), IsEmpty());
  EXPECT_EQ(jobs->counts(), counts(3, 1, 1, 1));
}

TEST_P(control_contract, a_list_by_key_and_state_finds_the_message_that_has_the_turn) {
  using enum message_state;
  push_dead({.body = "older", .key = "k"});
  push_dead({.body = "dead", .key = "k"});
  push({{.body = "holder", .key = "k"},
        {.body = "behind", .key = "k"},
        {.body = "later", .key = "k", .delay = long_delay},
        {.body = "other", .key = "j", .delay = long_delay}});
  ASSERT_TRUE(worker.gets({"holder"}));
  admin.retry_dead({id("older")});
  EXPECT_THAT(listed({.state = in_flight, .key = "k"}), ElementsAre("holder"));
  EXPECT_THAT(listed({.state = in_flight, .key = "k", .after = id("holder")}), IsEmpty());
  EXPECT_THAT(listed({.state = delayed, .key = "k"}), ElementsAre("later"));

  worker.settle("holder", verdict::retry, long_delay);
  EXPECT_THAT(listed({.state = in_flight, .key = "k"}), IsEmpty());
  EXPECT_THAT(listed({.state = delayed, .key = "k"}), ElementsAre("holder", "later"));
  EXPECT_THAT(listed({.state = ready, .key = "k"}), ElementsAre("older", "behind"));
  EXPECT_THAT(listed({.state = dead, .key = "k"}), ElementsAre("dead"));
}

TEST_P(control_contract, a_list_may_cut_bodies_short_and_gives_their_whole_size) {
  const std::string large = std::string("\0\xff", 2) + std::string(1 << 20, 'x');
  push({{.body = ""}, {.body = "abc"}, {.body = "abcd"}, {.body = large, .headers = {{"a", "b"}}}});
  const auto cut_to = [&](std::size_t most) {
    std::vector<std::pair<std::string, std::size_t>> found;
    admin.list({.max_body_size = most}, [&](const message_info& each) {
      found.emplace_back(each.content.body, each.body_size);
      EXPECT_EQ(each.content.headers.size(), each.body_size == large.size() ? 1 : 0);
    });
    return found;
  };
  using testing::Pair;
  EXPECT_THAT(cut_to(3), ElementsAre(Pair("", 0), Pair("abc", 3), Pair("abc", 4),
                                     Pair(large.substr(0, 3), large.size())));
  EXPECT_THAT(cut_to(0),
              ElementsAre(Pair("", 0), Pair("", 3), Pair("", 4), Pair("", large.size())));
  EXPECT_TRUE(cut_to(unbounded).at(3) == std::pair(large, large.size()));
  EXPECT_EQ(show(large).body_size, large.size());
}

TEST_P(control_contract, a_list_refuses_an_empty_key_and_a_page_after_what_is_no_id) {
  EXPECT_THROW(listed({.key = ""}), std::invalid_argument);
  EXPECT_THAT([&] { listed({.after = "nonsense"}); }, is_refused_for("nonsense"));
}

TEST_P(control_contract, pages_of_a_list_make_up_the_whole) {
  const std::vector<std::string> bodies = push_numbered(*jobs, "job", 1100);
  EXPECT_EQ(listed(), bodies);
  std::vector<std::string> paged;
  std::vector<std::size_t> sizes;
  for (message_filter page{.limit = 400}; sizes.size() < 4;) {
    std::size_t& size = sizes.emplace_back();
    admin.list(message_filter(page), [&](const message_info& each) {
      paged.push_back(each.content.body);
      page.after = each.content.id;
      ++size;
    });
  }
  EXPECT_THAT(sizes, ElementsAre(400, 400, 300, 0));
  EXPECT_EQ(paged, bodies);
  EXPECT_THAT(listed({.limit = 0}), IsEmpty());
}

TEST_P(control_contract, a_page_may_follow_a_message_that_is_gone_and_counts_only_matches) {
  push({{.body = "1", .key = "k"},
        {.body = "2", .key = "k"},
        {.body = "other"},
        {.body = "3", .key = "k"},
        {.body = "4", .key = "k"}});
  const std::string gone = id("2");
  admin.cancel({gone});
  EXPECT_THAT(listed({.key = "k", .after = gone, .limit = 1}), ElementsAre("3"));
}

TEST_P(control_contract, a_visitor_may_use_the_queue_and_is_shown_nothing_twice_or_newly_pushed) {
  push({{.body = "1", .delay = long_delay}, {.body = "2"}, {.body = "3", .delay = long_delay}});
  std::vector<std::string> shown;
  admin.list({.limit = 10}, [&](const message_info& each) {
    shown.push_back(each.content.body);
    admin.promote({each.content.id});
    jobs->push("new");
  });
  EXPECT_THAT(shown, ElementsAre("1", "2", "3"));
  EXPECT_EQ(jobs->counts(), counts(6, 0, 0, 0));
}

TEST_P(control_contract, a_visitor_that_throws_ends_the_list_and_leaves_the_queue_usable) {
  push({{.body = "1"}, {.body = "2"}});
  EXPECT_THROW(admin.list({}, [](const message_info&) { throw std::range_error("enough"); }),
               std::range_error);
  push({{.body = "3"}});
  EXPECT_THAT(listed(), ElementsAre("1", "2", "3"));
}

TEST_P(control_contract, a_ready_message_is_shown_with_its_content_and_the_time_of_its_push) {
  const header_map headers{{"city", "Oslo"}};
  const auto before = wall_clock::now();
  push({{.body = "job", .headers = headers, .key = "k", .priority = -2, .unique = "u"}});
  const auto after = wall_clock::now();
  const message_info info = show("job");
  EXPECT_EQ(info.content.headers, headers);
  EXPECT_EQ(info.content.attempt, 1);
  EXPECT_EQ(info.content.key, "k");
  EXPECT_EQ(info.content.priority, -2);
  EXPECT_EQ(info.content.unique, "u");
  EXPECT_EQ(info.state, message_state::ready);
  EXPECT_THAT(info.pushed, is_between(before, after));
  EXPECT_FALSE(info.waits_for_key || info.cancelled || info.started || info.due || info.worker);
  EXPECT_EQ(info.last_error, "");
}

TEST_P(control_contract, a_running_message_is_shown_with_its_start_host_and_process) {
  push({{.body = "job"}});
  const auto before = wall_clock::now();
  ASSERT_TRUE(worker.gets({"job"}));
  const auto after = wall_clock::now();
  const message_info info = admin.show(worker["job"].content.id);
  EXPECT_EQ(info.state, message_state::in_flight);
  EXPECT_THAT(info.started, is_between(before, after));
  EXPECT_FALSE(info.due);
  ASSERT_TRUE(info.worker);
  std::string host(256, '\0');
  ASSERT_EQ(::gethostname(host.data(), host.size()), 0);
  EXPECT_STREQ(info.worker->host.c_str(), host.c_str());
  EXPECT_EQ(info.worker->process, ::getpid());
}

TEST_P(control_contract, a_retried_message_is_shown_with_its_last_error_and_next_time) {
  push({{.body = "job"}});
  ASSERT_TRUE(worker.gets({"job"}));
  const auto before = wall_clock::now();
  worker.settle("job", verdict::retry, long_delay, "no route");
  const message_info info = show("job");
  EXPECT_EQ(info.state, message_state::delayed);
  EXPECT_EQ(info.content.attempt, 2);
  EXPECT_EQ(info.last_error, "no route");
  EXPECT_THAT(info.due, is_between(before + long_delay, wall_clock::now() + long_delay));
  EXPECT_FALSE(info.started || info.worker);

  admin.promote({info.content.id});
  ASSERT_TRUE(worker.gets({"job"}));
  EXPECT_EQ(show("job").last_error, "no route");
  worker.settle("job", verdict::give_back);
  EXPECT_EQ(show("job").last_error, "no route");
}

TEST_P(control_contract, a_deferred_or_dead_message_is_shown_with_its_reason) {
  push({{.body = "deferred"}});
  ASSERT_TRUE(worker.gets({"deferred"}));
  worker.settle("deferred", verdict::give_back, long_delay, "busy");
  push_dead({.body = "dead", .key = "k", .priority = 4});
  EXPECT_EQ(show("deferred").state, message_state::delayed);
  EXPECT_EQ(show("deferred").last_error, "busy");
  EXPECT_EQ(show("dead").state, message_state::dead);
  EXPECT_EQ(show("dead").last_error, "hopeless");
  EXPECT_FALSE(show("dead").waits_for_key);

  message letter;
  jobs->list_dead([&](const dead_letter& each) { letter = each.content; });
  EXPECT_EQ(letter.key, "k");
  EXPECT_EQ(letter.priority, 4);
}

TEST_P(control_contract, a_message_whose_worker_vanished_is_shown_as_the_next_worker_finds_it) {
  push({{.body = "job"}});
  ASSERT_TRUE(worker.gets({"job"}));
  worker.vanish();
  ASSERT_TRUE(eventually([&] { return show("job").state == message_state::ready; }));
  EXPECT_EQ(show("job").content.attempt, 2);
  EXPECT_FALSE(show("job").worker);
  EXPECT_EQ(show("job").last_error, "its worker died");
  EXPECT_THAT(listed({.state = message_state::ready}), ElementsAre("job"));
  EXPECT_THAT(listed({.state = message_state::in_flight}), IsEmpty());
}

TEST_P(control_contract, showing_an_unknown_or_finished_message_is_an_error_that_names_it) {
  push({{.body = "done"}, {.body = "kept"}});
  ASSERT_TRUE(worker.gets({"done", "kept"}));
  worker.finish("done");
  for (const std::string& unknown :
       std::vector<std::string>{worker["done"].content.id, "999", "0", "-1", "", "x",
                                '0' + id("kept"), id("kept") + ' ', "99999999999999999999"}) {
    EXPECT_THAT([&] { return admin.show(unknown); }, is_refused_for("no message " + unknown + ':'));
  }
}

TEST_P(control_contract, the_status_of_a_new_queue_has_no_age_pause_or_limit) {
  const queue_status status = admin.status();
  EXPECT_EQ(status.counts, counts(0, 0, 0, 0));
  EXPECT_FALSE(status.oldest_ready_age || status.paused || status.limits.concurrency ||
               status.limits.rate.starts);
}

TEST_P(control_contract, the_status_has_the_live_workers_oldest_first_with_what_they_hold) {
  push({{.body = "1"}, {.body = "2"}, {.body = "3"}, {.body = "4"}});
  ASSERT_EQ(worker.take(1).size(), 1);
  const auto before = wall_clock::now() + rounding;
  ASSERT_TRUE(eventually([&] { return wall_clock::now() > before; }));
  borrower second(*jobs);
  ASSERT_EQ(second.take(2).size(), 2);

  const queue_status status = admin.status();
  EXPECT_EQ(status.counts, counts(1, 3, 0, 0));
  ASSERT_EQ(status.workers.size(), 2);
  EXPECT_EQ(status.workers[0].held, 1);
  EXPECT_EQ(status.workers[1].held, 2);
  EXPECT_EQ(status.workers[1].process, ::getpid());
  EXPECT_THAT(std::optional(status.workers[1].started), is_between(before, wall_clock::now()));

  second.vanish();
  EXPECT_TRUE(eventually([&] { return admin.status().workers.size() == 1; }));
}

TEST_P(control_contract, the_status_has_a_worker_that_has_never_had_a_message) {
  EXPECT_TRUE(eventually([&] { return worker.take().empty() && !admin.status().workers.empty(); }));
  EXPECT_EQ(admin.status().workers.at(0).held, 0);
}

TEST_P(control_contract, the_age_is_that_of_the_oldest_ready_message_even_if_it_waits_for_a_key) {
  const auto age = [&] { return admin.status().oldest_ready_age.value().length(); };
  push({{.body = "head", .key = "k"}, {.body = "old", .key = "k"}});
  const auto old_pushed = steady_clock::now();
  ASSERT_TRUE(worker.gets({"head"}));
  ASSERT_TRUE(eventually([&] { return age() >= 100ms; }));
  const auto before_young = steady_clock::now();
  push({{.body = "young", .priority = 9}});
  const auto least = steady_clock::now() - old_pushed - rounding;
  EXPECT_GE(age(), least);

  admin.cancel({id("old")});
  const auto of_young = age();
  EXPECT_LE(of_young, steady_clock::now() - before_young + rounding);
  ASSERT_TRUE(worker.gets({"young"}));
  EXPECT_FALSE(admin.status().oldest_ready_age);
}

TEST_P(control_contract, the_delay_of_a_push_is_no_part_of_the_age) {
  const auto before = steady_clock::now();
  push({{.body = "far", .delay = long_delay}});
  EXPECT_FALSE(admin.status().oldest_ready_age);
  push({{.body = "near", .delay = 100ms}});
  ASSERT_TRUE(eventually([&] { return admin.status().oldest_ready_age.has_value(); }));
  const auto of_near = admin.status().oldest_ready_age->length();
  EXPECT_LE(of_near, steady_clock::now() - before - 100ms + rounding);

  admin.cancel({id("near")});
  const auto promoted = steady_clock::now();
  admin.promote({id("far")});
  ASSERT_TRUE(
      eventually([&] { return admin.status().oldest_ready_age.value().length() > 2 * rounding; }));
  const auto of_far = admin.status().oldest_ready_age->length();
  EXPECT_LE(of_far, steady_clock::now() - promoted + rounding);
}

TEST_P(control_contract, a_retry_does_not_renew_the_age) {
  push({{.body = "job"}});
  const auto pushed = steady_clock::now();
  ASSERT_TRUE(worker.gets({"job"}));
  worker.settle("job", verdict::retry, 100ms);
  ASSERT_TRUE(eventually([&] { return admin.status().oldest_ready_age.has_value(); }));
  const auto least = steady_clock::now() - pushed - rounding;
  EXPECT_GE(admin.status().oldest_ready_age->length(), least);
}

}  // namespace
}  // namespace millrace::test
