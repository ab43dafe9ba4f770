// A server that restarts or crashes, and commits whose outcome is unknown.

#include <future>

#include "postgres/queue_fixture.hpp"
#include "postgres/rig/pgbouncer.hpp"
#include "queues/rig/keyed_storm.hpp"
#include "support/captured_log.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class a_server : public testing::Test {
 protected:
  postgres_server server;
  captured_log log;
  const std::string address = postgres_address(server.port()) + "?queue=q";
  const std::unique_ptr<queue> jobs = open_queue(address, log.options());
};

class a_server_timing : public a_server {
 protected:
  void expect_no_interruption_by(void (postgres_server::*end)()) {
    jobs->push_all(std::vector<message>{{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
    gate busy;
    journal seen;
    const auto handle = [&](const message& job, const std::stop_token&) {
      seen.add(job);
      busy.pass();
    };
    running_consumer a(*jobs, places(1), handle, {.until_empty = true});
    running_consumer b(*jobs, places(1), handle, {.until_empty = true});
    ASSERT_TRUE(busy.holds(1));
    ASSERT_TRUE(eventually([&] { return jobs->admin().status().workers.size() == 2; }));
    (server.*end)();
    std::this_thread::sleep_for(1500ms);  // The outage is longer than a lost session is allowed.
    server.start();
    EXPECT_TRUE(log.says("reconnected", 2));
    busy.open();
    EXPECT_EQ(a.finish().done + b.finish().done, 2);
    EXPECT_THAT(seen.bodies(), ElementsAre("1", "2"));
    EXPECT_THAT(seen.attempts(), ElementsAre(1, 1));
  }
};

TEST_F(a_server_timing, that_restarts_within_the_lease_interrupts_no_handler) {
  expect_no_interruption_by(&postgres_server::stop);
}

TEST_F(a_server_timing, that_crashes_and_recovers_within_the_lease_interrupts_no_handler) {
  expect_no_interruption_by(&postgres_server::crash);
}

TEST_F(a_server, that_is_down_refuses_pushes_and_gets_the_settlements_afterwards) {
  push_numbered(*jobs, "job", 2);
  borrower worker(*jobs);
  ASSERT_TRUE(worker.gets({"job 0", "job 1"}));
  server.crash();
  EXPECT_THAT([&] { jobs->push("refused"); }, fails_with("PostgreSQL"));
  worker.finish("job 0");
  EXPECT_FALSE(worker->drained());
  EXPECT_FALSE(worker->isolate(worker["job 1"].receipt));
  server.start();
  jobs->push("next");
  EXPECT_TRUE(worker.gets({"next"}));
  EXPECT_EQ(jobs->counts(), (queue_counts{0, 2, 0, 0}));
}

TEST_F(a_server, that_has_restarted_takes_the_next_push_with_no_error) {
  jobs->push("before");
  server.stop();
  server.start();
  jobs->push("after");
  EXPECT_EQ(jobs->counts().ready, 2U);
}

TEST_F(a_server, that_stays_down_lets_a_worker_stop_and_loses_nothing) {
  jobs->push("job");
  gate busy;
  {
    running_consumer a(*jobs, places(1), [&](const message&) { busy.pass(); });
    ASSERT_TRUE(busy.holds(1));
    server.stop();
    busy.open();
    a.stop();
  }
  EXPECT_TRUE(log.says("1 of this worker's messages may run again"));
  server.start();
  EXPECT_EQ(
      sql_session(postgres_address(server.port())).run("SELECT count(*) FROM millrace.messages"),
      "1");
}

TEST(a_fault_that_ends_every_exchange, is_outlasted_with_growing_pauses) {
  const fresh_database database;
  captured_log log;
  const auto jobs = open_queue(database.address() + "?queue=q", log.options());
  jobs->push("job");
  sql_session owner(database.address());
  owner.run(R"(
      CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
      CREATE TRIGGER failing BEFORE UPDATE ON millrace.messages FOR EACH ROW EXECUTE FUNCTION fail())");
  const auto began = std::chrono::steady_clock::now();
  running_consumer a(*jobs, places(1), [](const message&) {}, {.until_empty = true});
  EXPECT_TRUE(log.says("disk_full", 7));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 1s);
  owner.run("DROP TRIGGER failing ON millrace.messages");
  EXPECT_EQ(a.finish().done, 1);
}

TEST(a_server_that_does_not_flush_commits, loses_no_push_acknowledgement_or_pause_in_a_crash) {
  postgres_server server({"synchronous_commit = off", "wal_writer_delay = 10s"});
  const auto jobs = open_queue(postgres_address(server.port()) + "?queue=q");
  push_numbered(*jobs, "job", 3);
  borrower worker(*jobs);
  ASSERT_THAT(worker.take(1), ElementsAre("job 0"));
  worker.finish("job 0");
  server.crash();
  server.start();
  EXPECT_EQ(jobs->counts(), (queue_counts{2, 0, 0, 0}));

  worker.vanish();
  const pgbouncer pooler(server.port(), "transaction");
  const auto pooled = open_queue(postgres_address(pooler.port()) + "?queue=q");
  pooled->push("through a pooler");
  server.crash();
  server.start();
  EXPECT_EQ(jobs->counts().ready, 3U);
  const pgbouncer another(server.port(), "transaction");
  open_queue(postgres_address(another.port()) + "?queue=q")->admin().pause();
  server.crash();
  server.start();
  EXPECT_TRUE(jobs->admin().status().paused);
}

TEST_F(a_server, that_crashes_while_workers_are_killed_loses_nothing_and_keeps_keys_and_limit) {
  const unsigned seed = std::random_device{}();
  SCOPED_TRACE("seed " + std::to_string(seed));
  keyed_storm storm({.address = address, .worker = build_path("bin/short_lease_worker")}, seed);
  const auto crash_now_and_then = [&](int kills) {
    if (kills % 4 == 0) {
      storm.await_traffic();
      server.crash();
      server.start();
    }
  };
  const trace_damage damage = storm.run(9, {.mean_pause = 200ms, .after_kill = crash_now_and_then});
  EXPECT_GT(damage.failed, 0);
  EXPECT_EQ(damage.lost, 0);
  EXPECT_EQ(damage.out_of_order, 0);
  EXPECT_EQ(damage.overlaps, 0);
  EXPECT_EQ(damage.over_limit, 0);
}

class an_unknown_outcome : public postgres_queue_test {
 protected:
  /// Runs `call`, and breaks the connection once the server has these counts.
  template <class Call>
  auto break_after(const queue_counts& committed, Call call) {
    link.drop_answers();
    auto result = std::async(std::launch::async, call);
    EXPECT_TRUE(eventually([&] { return jobs->counts() == committed; }));
    link.cut();
    link.mend();
    return result.get();
  }

  proxy link{shared_postgres_port()};
  const std::unique_ptr<queue> remote = open_queue(address(link.port()));
};

TEST_F(an_unknown_outcome, of_an_exchange_settles_once_and_costs_what_it_took_no_attempt) {
  push_numbered(*jobs, "job", 5);
  borrower worker(*remote);
  ASSERT_THAT(worker.take(3), ElementsAre("job 0", "job 1", "job 2"));
  const std::vector<settlement> settled{{worker["job 0"].receipt, verdict::acknowledge},
                                        {worker["job 1"].receipt, verdict::retry}};
  EXPECT_TRUE(break_after({0, 4, 0, 0}, [&] { return worker->exchange(settled, 10); }).empty());

  ASSERT_TRUE(worker.gets({"job 1", "job 3", "job 4"}));
  EXPECT_EQ(worker["job 1"].content.attempt, 2);
  EXPECT_EQ(worker["job 3"].content.attempt, 1);
  EXPECT_FALSE(worker["job 3"].suspect);
  worker.finish("job 2");
  EXPECT_EQ(jobs->counts(), (queue_counts{0, 3, 0, 0}));
}

TEST_F(an_unknown_outcome, of_a_push_is_an_error_that_says_so_and_is_not_repeated) {
  EXPECT_THAT([&] { break_after({1, 0, 0, 0}, [&] { remote->push("job"); }); },
              fails_with("may or may not have been stored"));
  remote->push("next");
  EXPECT_EQ(jobs->counts().ready, 2U);
}

}  // namespace
}  // namespace millrace::test
