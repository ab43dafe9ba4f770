// What is particular to the file's way of keeping controls. The contract has their meaning.

#include <chrono>

#include <millrace/queue_admin.hpp>

#include "queues/contract/loans.hpp"
#include "queues/contract/timing.hpp"
#include "queues/queue_file.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

class a_file_with_controls : public a_queue_file {
 protected:
  /// Makes the file look as it does once the wall clock has been set forward by this much.
  void step_clock(std::chrono::milliseconds step) const {
    raw().run("UPDATE millrace_scheduled SET due = due - ?", step.count());
    raw().run("UPDATE millrace_settings SET earned_wall = earned_wall - ?",
              std::chrono::nanoseconds(step).count());
  }

  std::int64_t rows_in(const std::string& table) const {
    return raw().number(("SELECT count(*) FROM millrace_" + table).c_str());
  }

  const std::unique_ptr<queue> jobs = open_queue(path, {.sync = false});
  const std::unique_ptr<subscription> loans = jobs->subscribe(100, [] {});
};

TEST_F(a_file_with_controls, ends_no_delay_early_when_the_clock_steps_either_way) {
  jobs->push({.body = "in an hour", .delay = 1h});
  for (const auto step : {2h, -48h}) {
    step_clock(step);
    EXPECT_EQ(jobs->counts().delayed, 1);
    EXPECT_GT(jobs->admin().show("1").due, std::chrono::system_clock::now() + 59min);
    EXPECT_THAT(loans->exchange({}, 1), IsEmpty());
  }
}

TEST_F(a_file_with_controls, ends_a_delay_on_time_when_the_clock_is_set_back) {
  jobs->push({.body = "soon", .delay = 20ms});
  step_clock(-24h);
  EXPECT_TRUE(eventually([&] { return jobs->counts().ready == 1; }));
  int listed = 0;
  jobs->admin().list({.state = message_state::ready}, [&](const message_info&) { ++listed; });
  EXPECT_EQ(listed, 1);
  EXPECT_EQ(take(*loans, 1)[0].content.body, "soon");
}

TEST_F(a_file_with_controls, keeps_a_keys_order_however_many_messages_fall_due_together) {
  jobs->push_all(std::vector<message>(1000, {.key = "other", .delay = 1ms}));
  jobs->push({.body = "first", .key = "k", .delay = 1ms});
  ASSERT_TRUE(eventually([&] { return jobs->counts().delayed == 0; }));
  jobs->push({.body = "second", .key = "k"});
  EXPECT_EQ(take(*loans, 2)[1].content.body, "first");
}

TEST_F(a_file_with_controls, lists_a_ready_message_beyond_thousands_that_are_not_due) {
  jobs->push_all(std::vector<message>(10'000, {.delay = 1h}));
  jobs->push({.body = "due", .delay = 1ms});
  ASSERT_TRUE(eventually([&] { return jobs->counts().ready == 1; }));
  jobs->admin().list({.state = message_state::ready},
                     [&](const message_info& each) { seen.add(each.content); });
  EXPECT_THAT(seen.bodies(), testing::ElementsAre("due"));
}

TEST_F(a_file_with_controls, tells_a_worker_of_a_pause_while_another_process_has_the_lock) {
  jobs->push("job");
  const std::vector<settlement> done{{take(*loans, 1)[0].receipt}};
  jobs->admin().pause();
  auto shell = raw();
  const detail::sqlite::transaction lock(shell);
  EXPECT_TRUE(
      eventually([&] { return loans->exchange(done, 0).empty() && loans->take_notice().recall; }));
}

TEST_F(a_file_with_controls, goes_by_the_wall_clock_for_a_time_and_after_a_boot) {
  jobs->push({.body = "at a time", .at = std::chrono::system_clock::now() + 1h});
  jobs->push({.body = "delayed", .delay = 1h});
  step_clock(2h);
  EXPECT_EQ(take(*loans, 1)[0].content.body, "at a time");
  raw().run_script("UPDATE millrace_scheduled SET boot = boot + 1");
  EXPECT_THAT(loans->exchange({}, 1), IsEmpty());  // The step was noticed before the boot.
  step_clock(2h);
  EXPECT_EQ(take(*loans, 1)[0].content.body, "delayed");
}

TEST_F(a_file_with_controls, keeps_a_rate_through_a_step_of_the_clock_and_a_new_worker) {
  jobs->admin().limit({.rate = {.starts = 1, .per = 1h}});
  push_numbered(*jobs, "job", 2);
  EXPECT_EQ(loans->exchange({}, 2).size(), 1);
  step_clock(2h);
  EXPECT_THAT(jobs->subscribe(1, [] {})->exchange({}, 1), IsEmpty());
}

TEST_F(a_file_with_controls, is_not_written_by_a_worker_that_a_control_holds_back) {
  jobs->push({.key = "k"});
  jobs->push({.key = "k"});
  jobs->push({.delay = 1h});
  take(*loans, 1);
  auto shell = raw();
  const auto expect_no_write = [&] {
    const detail::sqlite::transaction lock(shell);
    EXPECT_TRUE(can_take_under(
        100ms, [&] { return time_of([&] { return loans->exchange({}, 1).empty(); }); }));
  };
  expect_no_write();
  jobs->push("plain");
  jobs->admin().limit({.concurrency = 1});
  expect_no_write();
  jobs->admin().limit({.concurrency = unbounded});
  jobs->admin().pause();
  expect_no_write();
}

TEST_F(a_file_with_controls, knows_when_a_message_was_pushed_in_plain_sql) {
  jobs->push("earlier");
  raw().run_script("UPDATE millrace_pushes SET at = at - 3600000");
  const auto before = std::chrono::system_clock::now();
  sqlite3_shell(path,
                "INSERT INTO messages (headers, body) VALUES (x'', 'later');"
                "INSERT INTO ready VALUES (last_insert_rowid(), 1, 0)");
  EXPECT_GE(jobs->admin().show("2").pushed, before - 10ms);
  EXPECT_LE(jobs->admin().show("2").pushed, std::chrono::system_clock::now());
  EXPECT_GE(jobs->admin().status().oldest_ready_age.value_or(0s).length(), 1h);
}

TEST_F(a_file_with_controls, keeps_the_start_of_a_message_while_its_worker_takes_others) {
  push_numbered(*jobs, "job", 2);
  take(*loans, 1);
  raw().run_script(
      "UPDATE millrace_workers SET claimed = claimed - 60000;"
      "UPDATE millrace_pushes SET at = at - 60000");
  const auto started = jobs->admin().show("1").started;
  take(*loans, 1);
  EXPECT_EQ(jobs->admin().show("1").started, started);
  EXPECT_GT(jobs->admin().show("2").started, std::chrono::system_clock::now() - 59s);
}

TEST_F(a_file_with_controls, keeps_nothing_of_messages_that_are_gone_though_an_old_one_stays) {
  jobs->push("stays");
  settle(*loans, {take(*loans, 1)[0].receipt, verdict::dead_letter});
  for (int round = 0; round < 20; ++round) {
    raw().run_script("UPDATE millrace_pushes SET at = at - 1000");
    for (int i = 0; i < 9; ++i) {
      jobs->push({.key = std::to_string(i % 3), .priority = i % 2, .unique = std::to_string(i)});
    }
    drain(*jobs,
          [](const message& job) {
            if (job.attempt == 1 && job.key == "0") {
              throw std::runtime_error("again");
            }
          },
          {.backoff = 0s});
  }
  EXPECT_EQ(rows_in("pushes"), 1);
  EXPECT_EQ(rows_in("workers"), 2);  // Ours, and the last that ended.
  for (const char* table : {"details", "keys", "blocked", "ranked", "claims"}) {
    EXPECT_EQ(rows_in(table), 0) << table;
  }
}

TEST_F(a_file_with_controls, drops_the_finished_messages_of_a_key_that_is_never_empty) {
  jobs->push_all(std::vector<message>(2000, {.key = "k"}));
  for (int id = 1; id < 2000; ++id) {
    const delivery next = take(*loans, 1)[0];
    ASSERT_EQ(next.content.id, std::to_string(id));
    settle(*loans, {next.receipt});
  }
  EXPECT_LT(rows_in("keys"), 500);
}

TEST_F(a_file_with_controls, lets_a_dead_workers_jobs_end_before_their_keys_run_again) {
  jobs->push({.key = "k"});
  take_and_vanish(*jobs);
  const auto died = std::chrono::steady_clock::now();
  EXPECT_TRUE(take(*loans, 1)[0].suspect);
  EXPECT_GE(std::chrono::steady_clock::now() - died, 250ms);
}

}  // namespace
}  // namespace millrace::test
