// Several processes on one file, and how they tell the living from the dead.

#include <chrono>
#include <filesystem>
#include <future>
#include <list>
#include <set>

#include "queues/contract/timing.hpp"
#include "queues/queue_file.hpp"
#include "queues/sqlite/vfs/file_handle.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

using a_queue_file_timing = a_queue_file;

/// What a new worker gets from its first exchange, which begins by looking for dead workers.
std::vector<delivery> newcomer_takes(const std::string& address) {
  return open_queue(address)->subscribe(10, [] {})->exchange({}, 10);
}

TEST_F(a_queue_file, shared_by_pushers_and_workers_runs_each_message_once) {
  // None of them waits for the file to exist, so they also race to create it. The workers push
  // too, one message for each of ours.
  std::list<worker_process> workers;
  for (int i = 0; i < 3; ++i) {
    workers.emplace_back(path, worker_settings{.threads = 2, .queue_capacity = 4});
  }
  std::vector<std::future<void>> pushers;
  pushers.reserve(3);
  for (std::size_t i = 0; i < 3; ++i) {
    pushers.push_back(std::async(std::launch::async, [this, i] {
      const auto jobs = open_queue(path);
      for (std::size_t batch = 0; batch < 20; ++batch) {
        push_numbered(*jobs, "relay job", 5, i * 100 + batch * 5);
      }
    }));
  }
  for (auto& each : pushers) {
    each.get();
  }
  const auto jobs = open_queue(path);
  ASSERT_TRUE(eventually([&] { return jobs->counts() == queue_counts{0, 0, 0, 0}; }));

  std::set<std::string> started;
  for (worker_process& each : workers) {
    EXPECT_TRUE(each.running()) << each.errors();
    for (const std::string& body : each.said("start")) {
      EXPECT_EQ(started.count(body), 0) << body;
      started.insert(body);
    }
  }
  EXPECT_EQ(started.size(), 600);
}

TEST_F(a_queue_file, that_many_create_at_once_keeps_all_their_messages) {
  for (int round = 0; round < 10; ++round) {
    const std::string file = path + std::to_string(round);
    std::vector<std::future<void>> creators(4);
    for (auto& each : creators) {
      each = std::async(std::launch::async, [&] { open_queue(file)->push("job"); });
    }
    for (auto& each : creators) {
      each.get();
    }
    EXPECT_EQ(open_queue(file)->counts().ready, 4);
  }
}

// Each push comes just after the worker has looked and found nothing, which is the worst moment.
TEST_F(a_queue_file_timing, shows_a_push_to_an_idle_worker_in_another_process_within_100_ms) {
  const auto jobs = open_queue(path, {.sync = false});
  const worker_process worker(path);
  EXPECT_TRUE(can_take_under(100ms, [&] {
    EXPECT_TRUE(eventually([&] { return jobs->counts() == queue_counts{0, 0, 0, 0}; }));
    const std::size_t before = worker.said("start").size();
    jobs->push("job");
    return time_of(
        [&] { return eventually([&] { return worker.said("start").size() > before; }); });
  }));
}

TEST_F(a_queue_file_timing, hands_a_killed_workers_message_to_one_that_waits_within_2_s) {
  const auto jobs = open_queue(path);
  EXPECT_TRUE(can_take_under(2s, [&] {
    jobs->push("hold");
    worker_process victim(path);
    EXPECT_TRUE(eventually([&] { return !victim.said("start").empty(); }));
    journal taken;
    const running_consumer heir(*jobs, places(1), taken.recorder());
    jobs->push("the heir is up");
    EXPECT_TRUE(taken.reaches(1));
    victim.kill();
    return time_of([&] { return taken.reaches(2); });
  }));
}

TEST_F(a_queue_file, leaves_a_frozen_worker_its_messages_and_takes_them_once_it_is_killed) {
  open_queue(path)->push("hold");
  worker_process holder(path);
  ASSERT_TRUE(eventually([&] { return !holder.said("start").empty(); }));
  holder.signal(SIGSTOP);
  EXPECT_THAT(newcomer_takes(path), IsEmpty());
  EXPECT_EQ(open_queue(path)->counts().in_flight, 1);

  holder.kill();
  std::vector<std::string> log;
  const auto jobs =
      open_queue(path, {.log = [&](std::string_view line) { log.emplace_back(line); }});
  EXPECT_EQ(jobs->subscribe(1, [] {})->exchange({}, 1).size(), 1);
  EXPECT_THAT(log, testing::ElementsAre("recovered 1 message from a worker that died"));
}

TEST_F(a_queue_file, does_not_take_a_forked_child_for_its_dead_parent) {
  open_queue(path)->push("fork");
  worker_process parent(path);
  ASSERT_TRUE(eventually([&] { return !parent.said("child").empty(); }));
  const pid_t child = std::stoi(parent.said("child").front());
  EXPECT_THAT(newcomer_takes(path), IsEmpty());
  parent.kill();
  EXPECT_TRUE(eventually([&] { return !newcomer_takes(path).empty(); }));
  ASSERT_GT(child, 0);
  EXPECT_EQ(::kill(child, SIGKILL), 0);
}

TEST_F(a_queue_file, knows_its_workers_by_whatever_path_they_came) {
  const scratch_directory elsewhere;
  std::filesystem::create_symlink(path, elsewhere / "link.db");
  open_queue(path)->push("job");

  const auto before = std::filesystem::current_path();
  std::filesystem::current_path(elsewhere.path());
  const auto jobs = open_queue("link.db");
  std::filesystem::current_path(before);

  const auto loans = jobs->subscribe(1, [] {});
  EXPECT_EQ(loans->exchange({}, 1).size(), 1);
  EXPECT_THAT(newcomer_takes(path), IsEmpty());
  EXPECT_THAT(newcomer_takes(elsewhere / "link.db"), IsEmpty());
}

TEST_F(a_queue_file, shares_no_workers_with_a_copy_beside_it) {
  const auto jobs = open_queue(path);
  jobs->push("job");
  const auto loans = jobs->subscribe(1, [] {});
  EXPECT_EQ(loans->exchange({}, 1).size(), 1);
  raw().run("VACUUM INTO ?", home / "copy.db");
  EXPECT_EQ(newcomer_takes(home / "copy.db").size(), 1);
  EXPECT_THAT(newcomer_takes(path), IsEmpty());
}

TEST_F(a_queue_file, is_shared_with_workers_of_release_1_0_which_lock_its_directory) {
  using detail::sqlite::lock_type;
  const auto jobs = open_queue(path);
  jobs->push("job");
  raw().run_script("DELETE FROM ready; INSERT INTO in_flight VALUES (1, 1, 0, 1 << 62, 0)");
  detail::sqlite::file_handle directory(home.path(), O_RDONLY);
  ASSERT_TRUE(directory.try_lock(lock_type::shared, {.start = std::int64_t{1} << 62}));
  EXPECT_THAT(newcomer_takes(path), IsEmpty());

  directory.unlock({.start = std::int64_t{1} << 62});
  const auto loans = jobs->subscribe(1, [] {});
  EXPECT_EQ(loans->exchange({}, 1).size(), 1);
  EXPECT_EQ(directory.locked_by_others({.start = raw().number("SELECT worker FROM in_flight")}),
            lock_type::shared);
}

TEST_F(a_queue_file, ignores_a_settlement_of_what_has_passed_to_another_worker) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 4);
  const auto loans = jobs->subscribe(4, [] {});
  const auto held = loans->exchange({}, 4);
  raw().run_script("UPDATE in_flight SET worker = 1");
  const std::vector<settlement> late{{held.at(0).receipt, verdict::acknowledge},
                                     {held.at(1).receipt, verdict::retry},
                                     {held.at(2).receipt, verdict::dead_letter},
                                     {held.at(3).receipt, verdict::give_back}};
  EXPECT_THAT(loans->exchange(late, 0), IsEmpty());
  EXPECT_EQ(jobs->counts(), (queue_counts{4, 0, 0, 0}));
  EXPECT_EQ(newcomer_takes(path).size(), 4);
}

TEST_F(a_queue_file, is_not_written_by_an_idle_worker) {
  const auto jobs = open_queue(path);
  const auto loans = jobs->subscribe(1, [] {});
  auto shell = raw();
  const std::int64_t version = shell.number("PRAGMA data_version");
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(loans->exchange({}, 1), IsEmpty());
  }
  EXPECT_EQ(shell.number("PRAGMA data_version"), version);
}

TEST_F(a_queue_file, ends_a_delay_when_the_clock_is_set_back_past_its_start) {
  const auto jobs = open_queue(path);
  jobs->push("job");
  const auto loans = jobs->subscribe(1, [] {});
  const std::vector<settlement> failed{
      {loans->exchange({}, 1).at(0).receipt, verdict::retry, interval::forever()}};
  EXPECT_THAT(loans->exchange(failed, 1), IsEmpty());
  EXPECT_FALSE(loans->drained());

  raw().run_script("UPDATE delayed SET since = since + 86400000, due = due + 86400000");
  EXPECT_EQ(jobs->counts(), (queue_counts{1, 0, 0, 0}));
  EXPECT_EQ(loans->exchange({}, 1).at(0).content.attempt, 2);
}

}  // namespace
}  // namespace millrace::test
