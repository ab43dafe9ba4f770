// Wrong addresses, wrong files and failing disks: the error names the cause, and nothing is lost.

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <linux/magic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queues/queue_file.hpp"

namespace millrace::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

/// Root may write anything, so while this lives the process is nobody instead.
class without_privilege {
 public:
  without_privilege() { EXPECT_TRUE(!root_ || ::seteuid(65534) == 0); }
  ~without_privilege() { EXPECT_TRUE(!root_ || ::seteuid(0) == 0); }

 private:
  bool root_ = ::geteuid() == 0;
};

TEST(an_address, with_an_unknown_scheme_is_refused_without_showing_its_password) {
  EXPECT_THAT([] { return open_queue("Redis://user:secret@localhost/0"); },
              testing::ThrowsMessage<queue_error>(
                  testing::AllOf(testing::HasSubstr("unknown scheme 'redis'"),
                                 testing::Not(testing::HasSubstr("secret")))));
  EXPECT_THROW(static_cast<void>(open_queue("")), queue_error);
}

TEST_F(a_queue_file, is_not_made_of_a_file_that_holds_anything_else) {
  for (const std::string& text : {std::string("\n"), std::string("a\n"), std::string(9000, 'x')}) {
    std::ofstream(path) << text;
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("not a millrace queue"));
    EXPECT_EQ(contents(), text);
  }
}

TEST_F(a_queue_file, is_not_made_of_somebody_elses_database) {
  raw().run_script("CREATE TABLE messages (text); INSERT INTO messages VALUES ('mine')");
  const std::string before = contents();
  EXPECT_THAT([&] { return open_queue(path); }, fails_with("not a millrace queue"));
  EXPECT_TRUE(contents() == before);
}

TEST_F(a_queue_file, of_a_newer_format_is_refused_and_left_alone) {
  open_queue(path)->push("job");
  raw().run_script("PRAGMA user_version = 3");
  const std::string before = contents();
  EXPECT_THAT([&] { return open_queue(path); }, fails_with("newer format (version 3)"));
  EXPECT_TRUE(contents() == before);
}

TEST_F(a_queue_file, cannot_be_a_directory_or_a_pipe_or_lack_a_directory) {
  EXPECT_THAT([&] { return open_queue(home / ""); }, fails_with("is a directory"));
  EXPECT_THAT([&] { return open_queue(home / "a/b.db"); }, fails_with("directory does not exist"));
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  EXPECT_THAT([&] { return open_queue(path); }, fails_with("not a millrace queue"));
}

TEST_F(a_queue_file, is_created_only_if_that_is_allowed) {
  EXPECT_THAT([&] { return open_queue(path, {.create = false}); }, fails_with("no such file"));
  EXPECT_FALSE(fs::exists(path));
  std::ofstream(path).close();
  EXPECT_THAT([&] { return open_queue(path, {.create = false}); }, fails_with("empty"));
  EXPECT_EQ(open_queue(path)->counts().ready, 0);
}

TEST_F(a_queue_file, is_not_made_under_a_name_that_sqlite_reads_otherwise_but_opens_under_one) {
  const fs::path before = fs::current_path();
  fs::current_path(home.path());
  for (const std::string name : {":memory:", "file:x?mode=memory"}) {
    EXPECT_THAT([&] { return open_queue(name); }, fails_with("never in memory"));
    EXPECT_FALSE(fs::exists(name));
    open_queue("./" + name)->push("job");
    open_queue(name)->push("job");
    EXPECT_EQ(open_queue(home / name)->counts().ready, 2);
  }
  fs::current_path(before);
}

TEST_F(a_queue_file, is_refused_on_a_network_file_system) {
  open_queue(path)->push("job");
  file_system_type = NFS_SUPER_MAGIC;
  EXPECT_THAT([&] { return open_queue(path); }, fails_with("it is on NFS"));
  file_system_type = SMB2_SUPER_MAGIC;
  EXPECT_THAT([&] { return open_queue(home / "new.db"); }, fails_with("it is on SMB"));
  EXPECT_FALSE(fs::exists(home / "new.db"));
}

TEST_F(a_queue_file, shares_its_log_and_index_as_widely_as_itself_whatever_the_umask) {
  open_queue(path)->push("job");
  ::chmod(path.c_str(), 0666);
  const mode_t before = ::umask(077);
  const auto jobs = open_queue(path);
  ::umask(before);
  for (const char* suffix : {"-wal", "-shm"}) {
    EXPECT_EQ(fs::status(path + suffix).permissions(), fs::perms{0666}) << suffix;
  }
}

TEST_F(a_queue_file, that_is_read_only_is_refused_and_gains_no_log) {
  open_queue(path)->push("job");
  ::chmod(home.path().c_str(), 0777);
  ::chmod(path.c_str(), 0444);
  const without_privilege nobody;
  EXPECT_THAT([&] { return open_queue(path); }, fails_with("the file is read-only"));
  EXPECT_FALSE(fs::exists(path + "-wal"));
}

TEST_F(a_queue_file, in_a_read_only_directory_is_refused) {
  open_queue(path)->push("job");
  ::chmod(path.c_str(), 0666);
  ::chmod(home.path().c_str(), 0555);
  {
    const without_privilege nobody;
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("directory is read-only"));
  }
  ::chmod(home.path().c_str(), 0700);
}

TEST_F(a_queue_file, that_is_cut_short_is_reported_as_damaged) {
  push_numbered(*open_queue(path), "job", 2000);
  fs::resize_file(path, fs::file_size(path) / 2);
  EXPECT_THAT([&] { drain(*open_queue(path), seen.recorder()); }, fails_with("damaged"));
}

TEST_F(a_queue_file, that_is_deleted_takes_no_more_pushes_and_stops_its_workers) {
  const auto jobs = open_queue(path);
  jobs->push("the worker is up");
  running_consumer a(*jobs, places(1), seen.recorder());
  ASSERT_TRUE(seen.reaches(1));
  fs::remove(path);
  EXPECT_THAT([&] { jobs->push("job"); }, fails_with("deleted"));
  EXPECT_THAT([&] { a.finish(); }, fails_with("deleted"));
}

TEST_F(a_queue_file, takes_all_of_a_push_or_none_wherever_the_disk_fills) {
  const auto jobs = open_queue(path);
  jobs->push("earlier");
  const std::vector<message> batch(10, {.body = std::string(3000, 'x')});
  int writes = 0;
  for (;; ++writes) {
    failing_disk::fill(writes);
    try {
      jobs->push_all(batch);
      break;
    } catch (const queue_error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("the disk is full"));
      ASSERT_EQ(jobs->counts().ready, 1);
    }
  }
  failing_disk::make_room();
  EXPECT_GT(writes, 10);
  EXPECT_EQ(drain(*jobs, seen.recorder()).done, 11);
}

TEST_F(a_queue_file, gives_the_systems_reason_for_a_commit_that_fails) {
  const auto jobs = open_queue(path);
  failing_disk::fill(0, EDQUOT);
  EXPECT_THAT([&] { jobs->push("job"); }, fails_with(std::generic_category().message(EDQUOT)));
  failing_disk::make_room();
  EXPECT_EQ(jobs->counts().ready, 0);
}

TEST_F(a_queue_file, on_a_disk_that_fills_stops_its_worker_and_loses_nothing) {
  const auto jobs = open_queue(path);
  const auto bodies = push_numbered(*jobs, "job", 5);
  EXPECT_THAT([&] { drain(*jobs, [](const message&) { failing_disk::fill(); }, {}, places(1)); },
              fails_with("the disk is full"));
  failing_disk::make_room();
  drain(*jobs, seen.recorder(), {}, places(1));
  EXPECT_EQ(seen.bodies(), bodies);
}

TEST_F(a_queue_file, that_somebody_keeps_locked_only_delays_an_acknowledgement) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  const auto loans = jobs->subscribe(1, [] {});
  const std::vector<settlement> done{{loans->exchange({}, 1).at(0).receipt}};
  {
    auto shell = raw();
    const detail::sqlite::transaction lock(shell);
    EXPECT_TRUE(loans->exchange(done, 1).empty());
  }
  loans->close();
  EXPECT_EQ(jobs->counts(), (queue_counts{1, 0, 0, 0}));
}

TEST_F(a_queue_file, that_stays_locked_is_reported_by_its_worker) {
  tally reports;
  const auto jobs = open_queue(path, {.log = [&](std::string_view line) {
                                 EXPECT_THAT(line, testing::HasSubstr("keeps the file locked"));
                                 reports.add();
                               }});
  jobs->push("job");
  auto shell = raw();
  const detail::sqlite::transaction lock(shell);
  const running_consumer a(*jobs, places(1), seen.recorder());
  EXPECT_TRUE(reports.reaches(1));
}

TEST_F(a_queue_file, isolates_nothing_while_it_is_locked_or_an_acknowledgement_is_delayed) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  const auto loans = jobs->subscribe(2, [] {});
  const std::vector<delivery> held = loans->exchange({}, 2);
  {
    auto shell = raw();
    const detail::sqlite::transaction lock(shell);
    EXPECT_FALSE(loans->isolate(held.at(0).receipt));
    EXPECT_TRUE(loans->exchange(std::vector<settlement>{{held.at(0).receipt}}, 0).empty());
  }
  EXPECT_FALSE(loans->isolate(held.at(1).receipt));
  EXPECT_TRUE(loans->exchange({}, 0).empty());
  EXPECT_TRUE(loans->isolate(held.at(1).receipt));
}

TEST_F(a_queue_file, sets_aside_a_message_whose_headers_are_damaged) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  raw().run_script("UPDATE messages SET headers = '99:short,' WHERE id = 1");
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("job 1"));
  EXPECT_THAT(dead_letters(*jobs).at(0).reason, testing::HasSubstr("damaged"));
}

}  // namespace
}  // namespace millrace::test
