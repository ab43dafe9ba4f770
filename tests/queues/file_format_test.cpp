// What is on the disk, and when.

#include <filesystem>

#include "queues/queue_file.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;

TEST_F(a_queue_file, is_flushed_once_for_a_push_and_once_for_a_group_of_settlements_and_claims) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 100);
  const auto loans = jobs->subscribe(100, [] {});
  std::vector<settlement> done;
  for (const delivery& each : loans->exchange({}, 100)) {
    done.push_back({each.receipt});
  }
  flushes = 0;
  push_numbered(*jobs, "job", 100);
  EXPECT_EQ(flushes, 1);
  EXPECT_EQ(loans->exchange(done, 100).size(), 100);
  EXPECT_EQ(flushes, 2);
}

TEST_F(a_queue_file, is_not_flushed_by_a_push_without_sync) {
  const auto jobs = open_queue(path, {.sync = false});
  flushes = 0;
  jobs->push("job");
  EXPECT_EQ(flushes, 0);
}

TEST_F(a_queue_file, says_what_it_is_in_its_header) {
  open_queue(path)->push("job");
  const std::string header = contents();
  EXPECT_EQ(header.substr(18, 2), "\2\2");  // A write-ahead log.
  EXPECT_EQ(header.substr(60, 4), std::string("\0\0\0\2", 4));
  EXPECT_EQ(header.substr(68, 4), "MlrQ");
}

TEST_F(a_queue_file, does_not_grow_with_throughput) {
  const auto size_after = [&](int rounds) {
    {
      const auto jobs = open_queue(path, {.sync = false});
      for (int i = 0; i < rounds; ++i) {
        push_numbered(*jobs, std::string(1000, 'x'), 500);
        drain(*jobs, [](const message&) { throw give_up("no"); }, {}, places(1, 99));
        jobs->purge_dead();
        push_numbered(*jobs, std::string(1000, 'x'), 500);
        drain(*jobs, [](const message&) {}, {}, places(1, 99));
        EXPECT_LT(std::filesystem::file_size(path + "-wal"), 8 << 20);
      }
    }
    return std::filesystem::file_size(path);
  };
  const auto at_first = size_after(1);
  EXPECT_LT(size_after(10), at_first + at_first / 10);
}

// Up to 3.51.2, SQLite can lose commits if anybody writes during a checkpoint.
TEST_F(a_queue_file, keeps_a_short_log_and_lets_no_rival_write_during_a_checkpoint) {
  const auto jobs = open_queue(path, {.sync = false});  // So commits do not flush.
  auto rival = raw();
  rival.run_script("PRAGMA synchronous = OFF");
  int refusals = 0;
  during_flush = [&] {
    EXPECT_THROW(detail::sqlite::transaction(rival, {}), detail::sqlite::busy_error);
    ++refusals;
  };
  std::uintmax_t longest = 0;
  for (int i = 0; i < 20; ++i) {
    EXPECT_NO_THROW(jobs->push(std::string(1 << 20, 'x')));
    longest = std::max(longest, std::filesystem::file_size(path + "-wal"));
  }
  during_flush = nullptr;
  EXPECT_GT(refusals, 0);
  EXPECT_LT(longest, 10 << 20);
}

TEST_F(a_queue_file, keeps_a_short_log_while_scattered_messages_are_purged_retried_or_fall_due) {
  const auto longest_log_during = [&](const char* setup, const auto& action) {
    raw().run_script(setup);
    const auto jobs = open_queue(path);
    std::uintmax_t longest = 0;
    during_flush = [&] { longest = std::max(longest, std::filesystem::file_size(path + "-wal")); };
    action(*jobs);
    during_flush = nullptr;
    return longest;
  };
  open_queue(path)->push("job");
  raw().run_script(
      "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 900000)"
      " INSERT INTO ready SELECT i, 1, 0 FROM n WHERE i % 200 != 0;"
      "INSERT INTO messages SELECT id, x'', zeroblob(1000) FROM ready WHERE id % 200 BETWEEN 197 "
      "AND 199;"
      "INSERT INTO messages SELECT id + 1, x'', zeroblob(1000) FROM ready WHERE id % 200 = 199");
  const char* const bury =
      "DELETE FROM ready WHERE id % 200 = 0; DELETE FROM delayed;"
      "INSERT INTO dead SELECT id, 1, 'why' FROM messages WHERE id % 200 = 0";
  const char* const delay =
      "DELETE FROM ready WHERE id % 200 = 0;"
      "INSERT INTO delayed SELECT id, 1, 0, 0 FROM messages WHERE id % 200 = 0";
  const auto retry = [](queue& jobs) { EXPECT_EQ(jobs.retry_dead(), 4500); };
  const auto purge = [](queue& jobs) { EXPECT_EQ(jobs.purge_dead(), 4500); };
  const auto take_one = [](queue& jobs) {
    EXPECT_EQ(jobs.subscribe(1, [] {})->exchange({}, 1).size(), 1);
  };
  EXPECT_LT(longest_log_during(bury, retry), 8 << 20);
  EXPECT_LT(longest_log_during(delay, take_one), 8 << 20);
  EXPECT_LT(longest_log_during(bury, purge), 8 << 20);
}

TEST_F(a_queue_file, in_use_gives_its_space_back_as_the_manual_says) {
  const auto jobs = open_queue(path, {.sync = false});
  push_numbered(*jobs, std::string(1 << 20, 'x'), 10);
  drain(*jobs, [](const message&) {});
  jobs->push("kept");
  sqlite3_shell(path, "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  open_queue(home / "new.db")->push("done, so that this file has totals too");
  drain(*open_queue(home / "new.db"), [](const message&) {});
  open_queue(home / "new.db")->push("kept");
  EXPECT_LE(std::filesystem::file_size(path) + std::filesystem::file_size(path + "-wal"),
            std::filesystem::file_size(home / "new.db"));
  jobs->push("later");
  EXPECT_EQ(drain(*jobs, seen.recorder()).done, 2);
}

TEST_F(a_queue_file, takes_pushes_during_a_long_read_and_shortens_its_log_afterwards) {
  const auto jobs = open_queue(path, {.sync = false});
  {
    auto backup = raw();
    auto reading = backup.query("SELECT * FROM sqlite_schema");
    reading.next();
    push_numbered(*jobs, std::string(1 << 20, 'x'), 10);
    push_numbered(*jobs, "job", 10);
    EXPECT_GT(std::filesystem::file_size(path + "-wal"), 10 << 20);
  }
  jobs->push("copies the log");
  jobs->push("starts it over");
  EXPECT_LE(std::filesystem::file_size(path + "-wal"), 8 << 20);
  EXPECT_EQ(jobs->counts().ready, 22);
}

TEST_F(a_queue_file, can_be_pushed_to_and_backed_up_in_plain_sql) {
  const auto jobs = open_queue(path);
  raw().run_script(
      "BEGIN IMMEDIATE;"
      "INSERT INTO messages (headers, body) VALUES (x'', CAST('invoice 17' AS BLOB));"
      "INSERT INTO ready VALUES (last_insert_rowid(), 1, 0);"
      "COMMIT");
  const std::string copy = home / "copy.db";
  raw().run("VACUUM INTO ?", copy);
  drain(*jobs, seen.recorder());
  drain(*open_queue(copy, {.create = false}), seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("invoice 17", "invoice 17"));
}

TEST(stored_headers, are_netstrings_and_anything_else_is_refused) {
  using detail::decode_headers;
  const header_map headers{{"", std::string("\0,", 2)}, {"a", "1:b,"}};
  const std::string encoded("0:,2:\0,,1:a,4:1:b,,", 19);
  EXPECT_EQ(detail::encode_headers(headers), encoded);
  EXPECT_EQ(decode_headers(encoded), headers);
  for (const char* bad :
       {"1:a,", "1:a,2:b,", "1:a,1:b", "1a,1:b,", ":,:,", "-1:,0:,", "18446744073709551615:,0:,"}) {
    EXPECT_EQ(decode_headers(bad), std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace millrace::test
