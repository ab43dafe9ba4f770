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

/// A key that has had so many turns that it has a floor, above what the test pushed before.
class a_keys_floor : public postgres_queue_test {
 protected:
  /// Ends with "holder" in flight.
  void raise() {
    ASSERT_TRUE(eventually([&] {
      jobs->push({.body = "passing", .key = "k"});
      EXPECT_TRUE(worker.gets({"passing"}));
      worker.finish("passing");
      return user.run("SELECT count(*) FROM millrace.floors WHERE queue = $1", {name}) == "1";
    }));
    jobs->push({.body = "holder", .key = "k"});
    ASSERT_TRUE(worker.gets({"holder"}));
  }

  void expect_in_turn(const std::vector<std::string>& bodies) {
    worker.finish("holder");
    for (const std::string& body : bodies) {
      ASSERT_THAT(worker.take(), ElementsAre(body));
      worker.finish(body);
    }
  }

  borrower worker{*jobs};
  sql_session slow{postgres_address(shared_postgres_port())};
};

TEST_F(a_keys_floor, hides_no_push_that_commits_late_whether_or_not_it_has_been_admitted) {
  for (const bool is_admitted : {false, true}) {
    slow.run("BEGIN");
    push_in(slow, "'late 1', key => 'k'");
    push_in(slow, "'late 2', key => 'k'");
    user.run("DELETE FROM millrace.floors WHERE queue = $1", {name});
    raise();
    push_in(slow, "'late 3', key => 'k'");
    slow.run("COMMIT");
    EXPECT_TRUE(!is_admitted || worker.gets_nothing());
    expect_in_turn({"late 1", "late 2", "late 3"});
  }
}

TEST_F(a_keys_floor, hides_no_message_that_falls_due) {
  const std::string id = push_in(user, "'older', key => 'k', delay => '1 hour'");
  raise();
  jobs->push({.body = "younger", .key = "k"});
  jobs->admin().promote({id});
  expect_in_turn({"older", "younger"});
}

/// The parameter is what the table holds when it is analysed.
class stale_statistics : public testing::TestWithParam<const char*> {
 protected:
  /// How many rows and index entries the server has read, in sessions that have ended.
  std::size_t rows_read() {
    sql_session observer(database.address());
    EXPECT_TRUE(eventually([&] {
      return observer.run(
                 "SELECT count(*) FROM pg_stat_activity WHERE datname = $1"
                 " AND application_name = 'millrace'",
                 {database.name}) == "0";
    }));
    return std::stoul(observer.run(
        "SELECT sum(seq_tup_read) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"
        " FROM pg_stat_user_tables"));
  }

  const fresh_database database;
};

// A scan from the start at each claim, turn or count would read ten times as much. A scan that is
// steered wrong reads no more, but it goes through every page of its index.
TEST_P(stale_statistics, and_open_transactions_leave_an_exchange_as_cheap_as_ever) {
  constexpr std::size_t count = 4000;
  auto jobs = open_queue(database.address() + "?queue=q");
  sql_session holder(database.address());
  holder.run("ALTER TABLE millrace.messages SET (autovacuum_enabled = off)");
  holder.run(GetParam());
  holder.run("VACUUM ANALYZE");
  holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_current_xact_id()");
  const auto began = std::chrono::steady_clock::now();
  {
    jobs->admin().limit({.concurrency = 10});
    tally done;
    const running_consumer worker(*jobs, places(10), [&](const message&) { done.add(); });
    jobs->push({.body = "the worker has its plans", .key = "k"});
    ASSERT_TRUE(done.reaches(1));
    holder.run(
        "SELECT millrace.push('q', '', key => nullif(i % 2, 0)::text, priority => 1)"
        " FROM generate_series(1, 2000) AS i");
    std::vector<message> batch(count, {.body = "job"});
    for (std::size_t i = 0; i < count; ++i) {
      batch[i].key = i % 10 == 0 ? "" : std::to_string(i % 10);
    }
    jobs->push_all(batch);
    ASSERT_TRUE(eventually([&] { return done.count() > count; }, 120s));
  }
  jobs.reset();
  const auto fresh_starts =
      static_cast<std::size_t>((std::chrono::steady_clock::now() - began) / 1s);
  const std::size_t read = rows_read();
  EXPECT_GT(read, count);
  EXPECT_LT(read, (60 + 5 * fresh_starts) * count);
  holder.run("ROLLBACK");
  EXPECT_LT(std::stoul(holder.run("SELECT idx_blks_hit + idx_blks_read FROM pg_statio_user_indexes "
                                  "WHERE indexrelname = 'messages_by_state'")),
            20 * count);
}

INSTANTIATE_TEST_SUITE_P(
    postgres, stale_statistics,
    testing::Values("SELECT", "SELECT millrace.push('q', '')",
                    "SELECT millrace.push('other', '', 'k') FROM generate_series(1, 1000)"));

}  // namespace
}  // namespace millrace::test
