// A queue's three files, when somebody deletes, moves, links, copies or restores one of them. No
// confirmed push is lost in silence, and nothing that is legitimate is refused.

#include <atomic>
#include <filesystem>
#include <future>

#include "queues/queue_file.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

namespace fs = std::filesystem;

class a_queue_files_log : public a_queue_file {
 protected:
  /// Leaves `count` confirmed pushes in the log alone.
  void crash_after_pushing(std::size_t count) const {
    ASSERT_TRUE(forked_child([&] {
                  const auto jobs = open_queue(path);
                  push_numbered(*jobs, "confirmed", count);
                  ::_exit(0);
                }).succeeds());
  }

  /// As cp does: into the same inode, if there is one.
  static void copy(const std::string& from, const std::string& to) {
    fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  }

  /// Makes a queue of 3, and backups of it and of another by each usual means.
  std::vector<std::string> make_backups() const {
    push_numbered(*open_queue(path), "saved", 3);
    push_numbered(*open_queue(home / "other.db"), "other", 3);
    copy(path, home / "copied.db");
    sqlite3_shell(path, "VACUUM INTO '" + home / "vacuumed.db" + "'");
    sqlite3_shell(path, ".backup " + home / "backed-up.db");
    return {home / "other.db", home / "copied.db", home / "vacuumed.db", home / "backed-up.db"};
  }

  static void expect_whole(const std::string& file, std::size_t ready) {
    EXPECT_EQ(open_queue(file, {.create = false})->counts(), (queue_counts{ready, 0, 0, 0}));
    EXPECT_EQ(sqlite3_shell(file, "PRAGMA integrity_check"), "ok\n");
  }

  const std::string wal = path + "-wal";
  const std::string shm = path + "-shm";
  const std::string elsewhere = home / "elsewhere.db";
};

TEST_F(a_queue_files_log, is_not_laid_over_a_backup_that_was_restored_after_a_crash) {
  for (const std::string& backup : make_backups()) {
    SCOPED_TRACE(backup);
    crash_after_pushing(100);
    copy(backup, path);
    const std::string restored = contents();
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("belongs to the earlier one"));
    EXPECT_TRUE(contents() == restored);
    fs::remove(wal);
    expect_whole(path, 3);
  }
}

TEST_F(a_queue_files_log, is_not_laid_over_a_backup_that_was_copied_over_a_queue_in_use) {
  for (const std::string& backup : make_backups()) {
    SCOPED_TRACE(backup);
    {
      const auto jobs = open_queue(path);
      const auto loans = jobs->subscribe(1, [] {});
      push_numbered(*jobs, "job", 100);
      copy(backup, path);
      EXPECT_THAT([&] { jobs->push("job"); }, fails_with("overwritten"));
      EXPECT_THAT([&] { return jobs->counts(); }, fails_with("overwritten"));
      EXPECT_THAT([&] { return loans->exchange({}, 1); }, fails_with("overwritten"));
    }
    fs::remove(wal);
    expect_whole(path, 3);
  }
}

TEST_F(a_queue_files_log, is_not_laid_over_a_backup_that_was_made_while_it_was_being_written) {
  for (const std::string& backup : {".backup " + elsewhere, "VACUUM INTO '" + elsewhere + "'"}) {
    ASSERT_TRUE(forked_child([&] {
                  const auto jobs = open_queue(path);
                  jobs->push("saved");
                  sqlite3_shell(path, backup);
                  jobs->push("later");
                  ::_exit(0);
                }).succeeds());
    fs::rename(elsewhere, path);
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("belongs to the earlier one"));
    fs::remove(wal);
    expect_whole(path, 1);
    fs::remove(path);
  }
}

TEST_F(a_queue_files_log, need_not_hold_anything_for_an_overwritten_file_to_be_noticed) {
  const std::string backup = make_backups().front();
  {
    const auto jobs = open_queue(path);
    EXPECT_EQ(jobs->counts().ready, 3);
    copy(backup, path);
    EXPECT_THAT([&] { jobs->push("job"); }, fails_with("overwritten"));
  }
  expect_whole(path, 3);
}

TEST_F(a_queue_files_log, goes_with_its_own_file_when_a_backup_is_moved_over_a_queue_in_use) {
  const std::string backup = make_backups().front();
  {
    const auto jobs = open_queue(path);
    push_numbered(*jobs, "job", 100);
    fs::rename(path, elsewhere);
    fs::rename(backup, path);
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("replaced"));
    EXPECT_THAT([&] { jobs->push("job"); }, fails_with("replaced while in use"));
    EXPECT_THAT([&] { return open_queue(path); }, fails_with("replaced while in use"));
    EXPECT_THAT([&] { return open_queue(elsewhere); }, fails_with("under another name"));
  }
  expect_whole(path, 3);
  expect_whole(elsewhere, 103);
}

TEST_F(a_queue_files_log, or_its_index_may_be_deleted_while_in_use_at_no_loss) {
  std::size_t pushed = 0;
  for (const auto& victims : {std::vector{wal}, std::vector{shm}, std::vector{wal, shm}}) {
    SCOPED_TRACE(testing::PrintToString(victims));
    {
      const auto jobs = open_queue(path);
      pushed += push_numbered(*jobs, "job", 10).size();
      for (const std::string& each : victims) {
        fs::remove(each);
      }
      EXPECT_THROW(static_cast<void>(open_queue(path)), queue_error);
      EXPECT_THAT([&] { jobs->push("job"); }, fails_with(victims.front().substr(path.size())));
      EXPECT_THAT([&] { return open_queue(path); }, fails_with("deleted while in use"));
    }
    expect_whole(path, pushed);
  }
}

TEST_F(a_queue_files_log, that_was_deleted_is_saved_by_a_program_that_only_closes_the_queue) {
  {
    const auto jobs = open_queue(path);
    push_numbered(*jobs, "job", 10);
    fs::remove(wal);
  }
  expect_whole(path, 10);
}

TEST_F(a_queue_files_log, loses_nothing_when_its_index_is_emptied_while_in_use) {
  {
    const auto jobs = open_queue(path);
    jobs->push("job");
    fs::resize_file(shm, 0);
    EXPECT_THAT([&] { jobs->push("job"); }, fails_with("-shm file was emptied"));
  }
  expect_whole(path, 1);
}

TEST_F(a_queue_files_log, or_its_file_that_is_emptied_while_in_use_takes_no_more_pushes) {
  for (const char* suffix : {"", "-wal"}) {
    const std::string file = path + "." + suffix + ".db";
    const auto jobs = open_queue(file);
    jobs->push("job");
    fs::resize_file(file + suffix, 0);
    EXPECT_THAT([&] { jobs->push("job"); }, fails_with("the -wal file"));
  }
}

TEST_F(a_queue_files_log, is_missed_after_a_crash_until_it_is_back_or_given_up) {
  push_numbered(*open_queue(path), "older", 3);
  crash_after_pushing(100);
  copy(path, elsewhere);
  fs::rename(wal, home / "kept");
  for (const std::string& file : {path, elsewhere}) {
    EXPECT_THAT([&] { return open_queue(file); }, fails_with("a log that is missing"));
  }
  fs::rename(home / "kept", wal);
  expect_whole(path, 103);
  sqlite3_shell(elsewhere, "VACUUM");
  expect_whole(elsewhere, 3);
}

TEST_F(a_queue_files_log, is_missed_however_often_it_has_started_over) {
  const auto jobs = open_queue(path, {.sync = false});
  for (int i = 0; i < 3; ++i) {
    jobs->push(std::string(5 << 20, 'x'));
    jobs->push("confirmed");
    copy(path, elsewhere);
    EXPECT_THAT([&] { return open_queue(elsewhere); }, fails_with("a log that is missing"));
  }
}

TEST_F(a_queue_files_log, is_missed_after_a_checkpoint_that_a_reader_cut_short) {
  const auto jobs = open_queue(path);
  auto reader = raw();
  auto reading = reader.query("SELECT * FROM sqlite_schema");
  reading.next();
  jobs->push("job");
  sqlite3_shell(path, "PRAGMA wal_checkpoint");
  jobs->push("confirmed");
  ASSERT_EQ(process({"cp", path, elsewhere}).wait(),
            0);  // Here, it would cost the reader its lock.
  EXPECT_THAT([&] { return open_queue(elsewhere); }, fails_with("a log that is missing"));
}

TEST_F(a_queue_files_log, is_set_aside_when_a_new_queue_takes_the_name_of_its_file) {
  crash_after_pushing(100);
  fs::rename(path, elsewhere);
  std::string said;
  EXPECT_EQ(open_queue(path, {.log = [&](auto line) { said = line; }})->counts().ready, 0);

  const std::size_t start = said.find(wal + '.');
  ASSERT_NE(start, std::string::npos) << said;
  const std::string aside = said.substr(start, said.find(';') - start);
  EXPECT_THAT([&] { return open_queue(elsewhere); }, fails_with(aside.substr(path.size())));
  fs::rename(aside, elsewhere + "-wal");
  expect_whole(elsewhere, 100);
}

TEST_F(a_queue_files_log, is_not_shared_with_a_new_queue_in_the_place_of_a_deleted_one) {
  auto deleted = open_queue(path);
  push_numbered(*deleted, "old", 100);
  fs::remove(path);
  const auto jobs = open_queue(path);
  jobs->push("new");
  EXPECT_THAT([&] { deleted->push("job"); }, fails_with("deleted"));
  deleted.reset();
  jobs->push("new");
  expect_whole(path, 2);
}

TEST_F(a_queue_files_log, is_not_doubled_by_a_hard_link) {
  open_queue(path)->push("job");
  fs::create_hard_link(path, elsewhere);
  {
    const auto jobs = open_queue(path);
    EXPECT_THAT([&] { return open_queue(elsewhere); }, fails_with("under another name"));
    jobs->push("job");
    EXPECT_THROW(static_cast<void>(open_queue(elsewhere)), queue_error);
  }
  open_queue(elsewhere)->push("job");
  expect_whole(path, 3);
}

TEST_F(a_queue_files_log, may_be_copied_with_its_file_after_a_crash) {
  crash_after_pushing(100);
  copy(path, elsewhere);
  copy(wal, elsewhere + "-wal");
  expect_whole(elsewhere, 100);
}

TEST_F(a_queue_files_log, may_be_recovered_by_another_program_after_a_crash) {
  crash_after_pushing(100);
  EXPECT_EQ(sqlite3_shell(path, "SELECT count(*) FROM ready"), "100\n");
  ASSERT_FALSE(fs::exists(wal));
  expect_whole(path, 100);
}

TEST_F(a_queue_files_log, may_come_from_a_program_that_knows_nothing_of_stamps) {
  fs::copy_file(source_path("tests/queues/format-1.db"), path);
  ASSERT_TRUE(forked_child([&] {
                auto other = raw();
                other.run_script(
                    "INSERT INTO messages VALUES (9, x'', zeroblob(9000));"
                    "INSERT INTO ready VALUES (9, 1, 0)");
                ::_exit(0);
              }).succeeds());
  open_queue(path)->push("job");
  EXPECT_EQ(open_queue(path)->counts().ready, 5);
}

TEST_F(a_queue_files_log, may_begin_with_another_programs_change_of_schema) {
  open_queue(path)->push("job");
  ASSERT_TRUE(forked_child([&] {
                auto other = raw();
                other.run_script("BEGIN; CREATE TABLE a (x); CREATE TABLE b (x); COMMIT");
                ::_exit(0);
              }).succeeds());
  expect_whole(path, 1);
}

TEST_F(a_queue_files_log, may_restore_loans_that_a_live_worker_has_long_settled) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  const auto loans = jobs->subscribe(2, [] {});
  const std::vector<delivery> held = loans->exchange({}, 2);
  sqlite3_shell(path, "VACUUM INTO '" + elsewhere + "'");
  EXPECT_TRUE(loans->exchange(std::vector<settlement>{{held.at(0).receipt}}, 0).empty());
  sqlite3_shell(path, ".restore " + elsewhere);
  EXPECT_TRUE(eventually([&] {
    return loans->exchange({}, 0).empty() && jobs->counts() == queue_counts{1, 1, 0, 0};
  }));
}

TEST_F(a_queue_files_log, may_carry_a_restore_by_sqlite_into_a_queue_in_use) {
  const std::vector<std::string> backups = make_backups();
  const auto jobs = open_queue(path);
  for (const std::string& backup : backups) {
    for (const char* before : {"SELECT 1", "PRAGMA wal_checkpoint(TRUNCATE)"}) {
      sqlite3_shell(path, before);
      sqlite3_shell(path, ".restore " + backup);
      expect_whole(path, 3);
      jobs->push("job");
      expect_whole(path, 4);
    }
  }
}

TEST_F(a_queue_files_log, opens_after_a_crash_at_any_flush) {
  std::size_t confirmed = 0;
  for (const bool sync : {true, false}) {
    bool finished = false;
    for (int fatal = 1; !finished; ++fatal) {
      forked_child pusher([&] {
        flushes = 0;
        during_flush = [&] { flushes == fatal ? ::_exit(2) : void(); };
        const auto jobs = open_queue(path, {.sync = sync});
        jobs->push(std::string(5 << 20, 'x'));  // Enough for the next to begin a new log.
        jobs->push("job");
      });
      finished = pusher.succeeds();
      ASSERT_LT(fatal, 30);
      const std::size_t ready = open_queue(path)->counts().ready.value_or(0);
      ASSERT_GE(ready, confirmed + (finished ? 2 : 0));
      confirmed = ready;
    }
  }
  expect_whole(path, confirmed);
}

TEST_F(a_queue_files_log, is_never_refused_while_others_open_checkpoint_and_vacuum) {
  const auto jobs = open_queue(path, {.sync = false});
  std::atomic<int> pushed = 0;  // Orders nothing else.
  const auto busy_with = [&](auto step) {
    return std::async(std::launch::async, [step] {
      for (int i = 0; i < 40; ++i) {
        step();
      }
    });
  };
  auto shell = raw();
  std::future<void> all[] = {
      busy_with([&] { jobs->push(std::string(1 << 16, 'x')), ++pushed; }),
      busy_with([&] { open_queue(path)->push("job"), ++pushed; }),
      busy_with([&] { static_cast<void>(open_queue(path)->counts()); }), busy_with([&] {
        shell.run_script(
            "PRAGMA wal_checkpoint(PASSIVE); VACUUM; PRAGMA wal_checkpoint(RESTART);"
            "UPDATE sqlite_sequence SET seq = seq + 1; PRAGMA wal_checkpoint(TRUNCATE)");
      })};
  for (std::future<void>& each : all) {
    EXPECT_NO_THROW(each.get());
  }
  EXPECT_EQ(pushed, 80);
  expect_whole(path, 80);
}

}  // namespace
}  // namespace millrace::test
