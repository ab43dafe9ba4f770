// Workers that are killed, frozen or cut off.

#include <atomic>

#include "postgres/queue_fixture.hpp"
#include "queues/contract/timing.hpp"
#include "support/captured_log.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;

using postgres_timing = postgres_queue_test;

TEST_F(postgres_timing, a_killed_workers_message_runs_again_within_two_seconds) {
  EXPECT_TRUE(can_take_under(2s, [&] {
    jobs->push("hold");
    worker_process victim(address());
    EXPECT_TRUE(eventually([&] { return !victim.said("start").empty(); }));
    journal seen;
    running_consumer heir(*jobs, places(1), seen.recorder(), {.until_empty = true});
    victim.kill();
    const auto waited = time_of([&] { return seen.reaches(1); });
    heir.finish();
    return waited;
  }));
}

TEST_F(postgres_timing, a_worker_that_never_calls_the_queue_keeps_its_messages_past_its_lease) {
  const auto brief = open_queue(address(), {.lease = 1s});
  brief->push("long");
  borrower worker(*brief);
  ASSERT_TRUE(worker.gets({"long"}));
  borrower other(*jobs);
  const auto end = steady_clock::now() + 3s;
  EXPECT_TRUE(eventually([&] { return other.take().empty() && steady_clock::now() > end; }));
  EXPECT_TRUE(worker->take_notice().revoked.empty());
  EXPECT_EQ(jobs->counts().in_flight, 1U);
  worker.finish("long");
  EXPECT_TRUE(worker->drained());
}

TEST_F(postgres_timing, a_worker_whose_session_is_ended_comes_back_with_its_handler_undisturbed) {
  captured_log log;
  const auto own = open_queue(address() + "&application_name=" + name, log.options());
  own->push("job");
  gate busy;
  running_consumer a(*own, places(1), [&](const message&, const std::stop_token&) { busy.pass(); },
                     {.until_empty = true});
  ASSERT_TRUE(busy.holds(1));
  borrower other(*jobs);
  user.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1",
           {name});
  EXPECT_TRUE(log.says("reconnected"));
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_THAT((std::vector{stats.done, stats.given_back}), ElementsAre(1, 0));
}

TEST_F(postgres_timing, a_worker_renews_at_once_when_the_servers_clock_has_jumped_past_its_lease) {
  const auto lasting = open_queue(address(), {.lease = 24h});
  lasting->push("job");
  borrower worker(*lasting);
  ASSERT_TRUE(worker.gets({"job"}));
  borrower other(*jobs);
  user.run("UPDATE millrace.workers SET expires = now() WHERE queue = $1", {name});
  EXPECT_TRUE(eventually([&] { return jobs->admin().status().workers.size() == 2; }));
  EXPECT_EQ(jobs->counts().in_flight, 1U);
  EXPECT_TRUE(other.gets_nothing());
}

/// A worker behind a proxy, and another beside the server.
class a_worker_that_is_cut_off : public postgres_queue_test {
 protected:
  /// Expects that the handler is interrupted before its message runs elsewhere, that the next of
  /// its key does not start, and that the worker then goes on.
  void expect_a_clean_handover(void (proxy::*fault)()) {
    jobs->push_all(std::vector<message>{{.body = "1", .key = "k"}, {.body = "unstarted"}});
    journal near;
    journal far;
    std::atomic<bool> is_interrupted = false;
    const running_consumer a(*remote, places(1, 1), [&](const message& job, std::stop_token stop) {
      far.add(job);
      if (job.body == "1") {
        wait_for_interruption(stop);
        is_interrupted = true;
      }
    });
    ASSERT_TRUE(far.reaches(1) && a.holds(2));
    (link.*fault)();
    drain(*jobs, [&](const message& job) {
      EXPECT_TRUE(is_interrupted);
      near.add(job);
    });
    EXPECT_THAT(near.attempts(), ElementsAre(2, 2));
    EXPECT_TRUE(log.says("gives up 2"));

    link.mend();
    jobs->push("afterwards");
    EXPECT_TRUE(far.reaches(2));
    EXPECT_THAT(far.bodies(), ElementsAre("1", "afterwards"));
  }

  queue_options options() {
    queue_options chosen = log.options();
    chosen.lease = 3s;
    return chosen;
  }

  proxy link{shared_postgres_port()};
  captured_log log;
  const std::unique_ptr<queue> remote =
      open_queue(address(link.port()) + "&connect_timeout=2", options());
};

TEST_F(a_worker_that_is_cut_off, in_silence_interrupts_its_handlers_before_its_lease_is_over) {
  expect_a_clean_handover(&proxy::freeze);
}

TEST_F(a_worker_that_is_cut_off, with_its_connections_closed_interrupts_its_handlers_at_once) {
  expect_a_clean_handover(&proxy::cut);
}

TEST_F(a_worker_that_is_cut_off, changes_nothing_by_its_late_settlements) {
  const std::vector<std::string> bodies = push_numbered(*jobs, "job", 4);
  borrower late(*remote);
  ASSERT_TRUE(late.gets(bodies));
  const std::vector<settlement> stale{{late["job 0"].receipt, verdict::acknowledge},
                                      {late["job 1"].receipt, verdict::retry},
                                      {late["job 2"].receipt, verdict::dead_letter},
                                      {late["job 3"].receipt, verdict::give_back}};
  link.cut();
  borrower heir(*jobs);
  ASSERT_TRUE(heir.gets(bodies));
  EXPECT_TRUE(late->exchange(std::span(stale).first(2), 0).empty());
  heir.settle("job 2", verdict::give_back);
  link.mend();
  ASSERT_TRUE(late.gets({"job 2"})) << "a new loan of the same message";
  EXPECT_TRUE(late->exchange(stale, 0).empty());
  late->close();
  EXPECT_EQ(jobs->counts(), (queue_counts{0, 4, 0, 0}));
}

TEST_F(postgres_queue_test, a_frozen_worker_loses_its_messages_and_starts_none_when_it_thaws) {
  jobs->push_all(std::vector<message>{{.body = "hold"}, {.body = "unstarted", .key = "k"}});
  process frozen({build_path("bin/short_lease_worker"), address(), "1", "1", "5", "0", "1000"});
  const auto has_said = [&](const char* line) {
    return frozen.output().find(line) != std::string::npos;
  };
  ASSERT_TRUE(eventually([&] { return has_said("start hold") && jobs->counts().in_flight == 2U; }));
  frozen.signal(SIGSTOP);
  borrower heir(*jobs);
  ASSERT_TRUE(heir.gets({"hold", "unstarted"}));
  frozen.signal(SIGUSR1);
  frozen.signal(SIGCONT);
  jobs->push("afterwards");
  EXPECT_TRUE(eventually([&] { return has_said("done afterwards"); }));
  EXPECT_FALSE(has_said("start unstarted"));
  EXPECT_EQ(jobs->admin().show(heir["hold"].content.id).state, message_state::in_flight);
}

// Such a call was held up in the network while its worker reconnected, or was taken for dead.
TEST_F(postgres_queue_test, an_exchange_from_a_session_that_is_over_claims_nothing) {
  jobs->push_all(std::vector<message>(3));
  const std::int64_t worker = std::int64_t{std::random_device()()} << 8;
  const auto join = [&](std::int64_t session) {
    user.run("SELECT millrace.join_queue($1, $2, $3, 'host', 1, '1 hour')",
             {name, std::to_string(worker), std::to_string(session)});
  };
  const auto claim_one = [&](std::int64_t session) {
    user.run(
        "CALL millrace.exchange($1, $2, $3, 1, false, '{}', '{}', '{}', '{}', '{}', 1, 1000, 1000,"
        " 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
        {name, std::to_string(worker), std::to_string(session)});
  };
  join(worker + 1);
  join(worker + 2);
  EXPECT_THAT([&] { claim_one(worker + 1); }, fails_with("taken this one for dead"));
  claim_one(worker + 2);
  EXPECT_EQ(jobs->counts(), (queue_counts{2, 1, 0, 0}));

  user.run("SELECT millrace.leave_queue($1, $2)", {name, std::to_string(worker)});
  EXPECT_THAT([&] { claim_one(worker + 2); }, fails_with("taken this one for dead"));
  EXPECT_EQ(jobs->counts(), (queue_counts{3, 0, 0, 0}));
}

TEST_F(a_worker_that_is_cut_off, while_it_is_sent_a_large_batch_holds_nobody_up) {
  jobs->push({.body = std::string(15 << 20, 'x'), .key = "large"});
  const auto loans = remote->subscribe(1, [] {});
  link.throttle(100'000);
  auto slow = std::async(std::launch::async, [&] { return loans->exchange({}, 1); });
  EXPECT_TRUE(eventually([&] { return jobs->counts().in_flight == 1U; })) << "it has committed";
  jobs->push({.body = "small", .key = "k"});
  EXPECT_TRUE(borrower(*jobs).gets({"small"}));
  link.cut();
  EXPECT_TRUE(slow.get().empty());
}

}  // namespace
}  // namespace millrace::test
