// Files of every format, and programs of release 1.0 that are running while theirs is upgraded.

#include <chrono>
#include <filesystem>

#include <millrace/queue_admin.hpp>

#include "queues/contract/loans.hpp"
#include "queues/queue_file.hpp"
#include "queues/sqlite/vfs/file_handle.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::sqlite::database;
using testing::ElementsAre;

class a_stored_queue_file : public a_queue_file {
 protected:
  void restore(int format) const {
    for (const char* suffix : {"", "-wal", "-shm"}) {
      std::filesystem::remove(path + suffix);
    }
    std::filesystem::copy_file(source_path("tests/queues/format-" + std::to_string(format) + ".db"),
                               path);
  }

  std::string schema() const {
    return raw().bytes(
        "SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)");
  }

  static constexpr queue_counts in_format_1{.ready = 3, .in_flight = 0, .delayed = 1, .dead = 1};
};

/// What can be seen of such a worker: a connection, and a lock on the directory.
class worker_of_release_1 {
 public:
  static constexpr std::int64_t id = 4242;

  explicit worker_of_release_1(const std::filesystem::path& file)
      : db(file, false), directory_(file.parent_path(), O_RDONLY | O_DIRECTORY) {
    EXPECT_EQ(db.number("PRAGMA user_version"), 1);
  }

  void take_lock() {
    EXPECT_TRUE(directory_.try_lock(detail::sqlite::lock_type::shared, {.start = id}));
  }

  void claim_all() {
    db.run("INSERT INTO in_flight SELECT id, attempt, suspicion, ?, 0 FROM ready", id);
    db.run("DELETE FROM ready");
  }

  database db;

 private:
  detail::sqlite::file_handle directory_;
};

TEST_F(a_stored_queue_file, of_format_1_opens_with_its_waiting_delayed_and_dead_messages) {
  restore(1);
  const auto jobs = open_queue(path, {.create = false});
  EXPECT_EQ(jobs->counts(), in_format_1);
  EXPECT_TRUE(jobs->admin().status().oldest_ready_age);

  const dead_letter letter = dead_letters(*jobs).at(0);
  EXPECT_EQ(letter.content.body, "dead");
  EXPECT_EQ(letter.reason, "exit status 3");

  jobs->push("new");
  running_consumer a(*jobs, places(1), seen.recorder());
  EXPECT_TRUE(seen.reaches(4));
  a.stop();
  EXPECT_THAT(seen.bodies(), ElementsAre("held by a dead worker", "waiting",
                                         std::string("\0\xff binary", 9), "new"));
  EXPECT_THAT(seen.attempts(), ElementsAre(2, 1, 1, 1));
  EXPECT_EQ(seen.messages().at(1).headers, (header_map{{"city", "Zürich"}, {"tenant", "7"}}));
  EXPECT_EQ(seen.messages().at(3).id, "6");
}

TEST_F(a_stored_queue_file, of_format_2_opens_with_its_controls) {
  restore(2);
  const auto jobs = open_queue(path, {.create = false});
  queue_admin& admin = jobs->admin();
  const queue_status status = admin.status();
  EXPECT_EQ(status.counts, (queue_counts{.ready = 5, .in_flight = 0, .delayed = 2, .dead = 1}));
  EXPECT_TRUE(status.paused);
  EXPECT_EQ(status.limits.concurrency, 1);
  EXPECT_EQ(status.limits.rate.starts, 6000);
  EXPECT_EQ(status.limits.rate.per, 1min);
  EXPECT_THAT(status.workers, testing::IsEmpty());
  EXPECT_EQ(admin.show("2").last_error, "busy");
  EXPECT_FALSE(jobs->push({.body = "twice", .unique = "once"}));

  admin.promote({"2", "8"});
  EXPECT_EQ(jobs->retry_dead(), 1);
  admin.limit({.rate = {.starts = unbounded}});
  admin.resume();
  drain(*jobs, seen.recorder(), {}, places(1));
  EXPECT_THAT(seen.bodies(), ElementsAre("urgent", "dead", "deferred", "held by a dead worker",
                                         "behind it", "plain", "scheduled", "lazy"));
}

// A change to the schema needs a new format.
TEST_F(a_stored_queue_file, has_the_schema_of_format_2_whether_it_is_new_or_upgraded) {
  open_queue(path)->push("job");
  const std::string made = schema();
  restore(2);
  EXPECT_EQ(schema(), made);
  restore(1);
  open_queue(path)->push("job");
  EXPECT_EQ(schema(), made);
}

TEST_F(a_stored_queue_file, is_whole_wherever_a_kill_or_a_full_disk_ends_its_upgrade) {
  for (const bool killed : {true, false}) {
    int writes = 0;
    for (bool finished = false; !finished; ++writes) {
      restore(1);
      finished = forked_child([&] {
                   killed ? failing_disk::crash(writes) : failing_disk::fill(writes);
                   try {
                     open_queue(path).reset();
                   } catch (const queue_error&) {
                     ::_exit(2);
                   }
                 }).succeeds();
      ASSERT_EQ(open_queue(path, {.create = false})->counts(), in_format_1) << writes;
      ASSERT_EQ(raw().bytes("PRAGMA integrity_check"), "ok") << writes;
      ASSERT_LT(writes, 1000);
    }
    EXPECT_GT(writes, 20);
  }
}

TEST_F(a_stored_queue_file, is_upgraded_once_by_many_who_open_it_together) {
  restore(1);
  std::vector<std::jthread> openers(4);
  for (std::jthread& each : openers) {
    each = std::jthread([&] { EXPECT_NO_THROW(open_queue(path)->push({.key = "k"})); });
  }
  openers.clear();
  EXPECT_EQ(open_queue(path)->counts().ready, 7);
}

TEST_F(a_stored_queue_file, keeps_the_tables_and_triggers_of_its_user) {
  restore(1);
  database own = raw();
  own.run_script(
      "CREATE TABLE keys (a); CREATE TABLE settings (a); CREATE TABLE workers (a);"
      "INSERT INTO settings VALUES ('mine');"
      "CREATE TRIGGER audit AFTER INSERT ON messages BEGIN INSERT INTO keys VALUES (new.id); END");
  const auto jobs = open_queue(path);
  jobs->push_all(std::vector<message>(100, {.key = "k"}));
  EXPECT_EQ(own.bytes("SELECT a FROM settings"), "mine");
  EXPECT_EQ(own.number("SELECT count(*) FROM keys"), 100);
  EXPECT_EQ(jobs->admin().show("105").content.key, "k");
}

TEST_F(a_stored_queue_file, takes_plain_messages_and_no_control_beside_a_worker_of_release_1) {
  restore(1);
  std::optional<worker_of_release_1> old(path);
  old->take_lock();
  const auto jobs = open_queue(path);
  jobs->push("plain");
  old->claim_all();
  EXPECT_EQ(jobs->counts().in_flight, 3);

  queue_admin& admin = jobs->admin();
  const auto refused = fails_with("a worker of millrace 1.0 is running");
  for (const message& each :
       {message{.key = "k"}, {.priority = 1}, {.delay = 1h}, {.unique = "u"}}) {
    EXPECT_THAT([&] { jobs->push(each); }, refused);
  }
  EXPECT_THAT([&] { admin.pause(); }, refused);
  EXPECT_THAT([&] { admin.limit({.concurrency = 1}); }, refused);
  EXPECT_THAT([&] { admin.cancel({"6"}); }, refused);

  old.reset();
  EXPECT_TRUE(jobs->push({.key = "k"}));
}

TEST_F(a_stored_queue_file, lends_nothing_to_a_worker_of_release_1_that_was_just_starting) {
  restore(1);
  worker_of_release_1 old(path);
  const auto jobs = open_queue(path);
  jobs->push({.key = "k"});
  old.take_lock();
  EXPECT_THAT([&] { old.claim_all(); }, fails_with("upgrade this worker"));
  EXPECT_EQ(take(*jobs->subscribe(4, [] {}), 4).back().content.key, "k");
}

TEST_F(a_stored_queue_file, takes_controls_beside_a_worker_of_release_1_on_another_file) {
  restore(1);
  std::filesystem::copy_file(path, home / "other.db");
  worker_of_release_1 old(home / "other.db");
  old.take_lock();
  const auto first = open_queue(path);
  EXPECT_TRUE(open_queue(path)->push({.key = "k"}));
}

TEST_F(a_stored_queue_file, keeps_release_1_from_retrying_a_dead_letter_out_of_its_turn) {
  const auto jobs = open_queue(path);
  jobs->push({.key = "k"});
  drain(*jobs, [](const message&) { throw give_up("no"); });
  EXPECT_THAT(
      [&] {
        raw().run_script(
            "BEGIN; INSERT INTO ready SELECT id, 1, 0 FROM dead; DELETE FROM dead; COMMIT");
      },
      fails_with("retry it with a newer millrace"));
  EXPECT_EQ(jobs->retry_dead(), 1);
}

}  // namespace
}  // namespace millrace::test
