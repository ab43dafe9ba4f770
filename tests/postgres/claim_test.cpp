// A worker resumes where its last claim ended, and still misses nothing.

#include "postgres/queue_fixture.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

using a_claim = postgres_queue_test;

TEST_F(a_claim, finds_a_push_that_commits_after_later_ones_have_been_taken) {
  borrower worker(*jobs);
  user.run("BEGIN");
  push_in(user, "'late'");
  push_numbered(*jobs, "job", 3);
  EXPECT_THAT(worker.take(1), ElementsAre("job 0"));
  EXPECT_THAT(worker.take(1), ElementsAre("job 1"));
  user.run("COMMIT");
  EXPECT_THAT(worker.take(), ElementsAre("late", "job 2"));
}

TEST_F(a_claim, keeps_the_order_of_few_or_many_urgent_messages_that_come_behind_it) {
  borrower worker(*jobs);
  push_numbered(*jobs, "plain", 3);
  EXPECT_THAT(worker.take(1), ElementsAre("plain 0"));
  for (const int count : {100, 600}) {
    std::vector<message> urgent;
    std::vector<std::string> wanted;
    urgent.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) {
      urgent.push_back({.body = wanted.emplace_back(std::to_string(i)), .priority = 1});
    }
    jobs->push_all(urgent);
    std::vector<std::string> got;
    for (int i = 0; i < count / 25; ++i) {
      std::ranges::copy(worker.take(25), std::back_inserter(got));
    }
    EXPECT_EQ(got, wanted);
  }
  EXPECT_THAT(worker.take(), ElementsAre("plain 1", "plain 2"));
}

TEST_F(a_claim, comes_back_for_a_message_that_was_locked_and_not_taken) {
  borrower worker(*jobs);
  const std::string id = push_in(user, "'locked'");
  jobs->push("next");
  user.run("BEGIN; SELECT FROM millrace.messages WHERE id = " + id + " FOR UPDATE");
  EXPECT_THAT(worker.take(), ElementsAre("next"));
  user.run("ROLLBACK");
  EXPECT_TRUE(worker.gets({"locked"}));
}

TEST_F(a_claim, reaches_every_key_of_a_push_with_thousands) {
  user.run("SELECT millrace.push($1, 'job', key => i::text) FROM generate_series(1, 5000) AS i",
           {name});
  EXPECT_EQ(drain(*jobs, [](const message&) {}, {}, places(2, 500)).done, 5000);
}

/// How many rows and index entries the server has read of `messages`, in sessions that have ended.
std::size_t rows_read(const fresh_database& database, sql_session& observer) {
  EXPECT_TRUE(eventually([&] {
    return observer.run(
               "SELECT count(*) FROM pg_stat_activity WHERE datname = $1"
               " AND application_name = 'millrace'",
               {database.name}) == "0";
  }));
  return std::stoul(observer.run(
      "SELECT seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes"
      " WHERE relname = 'messages') FROM pg_stat_user_tables WHERE relname = 'messages'"));
}

/// The parameter is what the table holds when it is analysed.
class stale_statistics : public testing::TestWithParam<const char*> {};

// A scan from the start at each claim would read a hundred times as much.
TEST_P(stale_statistics, and_an_open_snapshot_leave_a_claim_as_cheap_as_ever) {
  constexpr std::size_t count = 6000;
  const fresh_database database;
  const std::string address = database.address() + "?queue=q";
  static_cast<void>(open_queue(address));
  sql_session holder(database.address());
  holder.run("ALTER TABLE millrace.messages SET (autovacuum_enabled = off)");
  holder.run(GetParam());
  holder.run("VACUUM ANALYZE");
  holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
  const auto began = std::chrono::steady_clock::now();
  {
    const auto jobs = open_queue(address);
    std::vector<message> batch(count, {.body = "job"});
    for (std::size_t i = 0; i < count; i += 2) {
      batch[i].key = std::to_string(i / 4);
    }
    jobs->push_all(batch);
    EXPECT_GE(drain(*jobs, [](const message&) {}, {}, places(1, 9)).done, count);
  }
  const auto fresh_starts =
      static_cast<std::size_t>((std::chrono::steady_clock::now() - began) / 1s);
  sql_session observer(database.address());
  EXPECT_THAT(rows_read(database, observer),
              testing::AllOf(testing::Gt(count), testing::Lt((40 + fresh_starts) * count)));
}

INSTANTIATE_TEST_SUITE_P(
    postgres, stale_statistics,
    testing::Values("SELECT", "SELECT millrace.push('q', '') FROM generate_series(1, 100)",
                    "SELECT millrace.push('other', '', 'k') FROM generate_series(1, 1000)"));

}  // namespace
}  // namespace millrace::test
