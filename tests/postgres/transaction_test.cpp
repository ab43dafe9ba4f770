// Pushes from SQL, and in a user's own transaction.

#include <array>
#include <atomic>
#include <future>
#include <thread>

#include <millrace/postgres.hpp>

#include "postgres/queue_fixture.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class a_push_in_sql : public postgres_queue_test {
 protected:
  borrower worker{*jobs};
};

TEST_F(a_push_in_sql, is_visible_on_commit_and_gone_on_rollback) {
  user.run("BEGIN");
  push_in(user, "'undone', key => 'k', \"unique\" => 'u'");
  user.run("ROLLBACK; BEGIN");
  push_in(user, "'kept', key => 'k', \"unique\" => 'u'");
  user.run("SAVEPOINT inner_part");
  push_in(user, "'partly undone'");
  user.run("ROLLBACK TO inner_part; SAVEPOINT another");
  push_in(user, "'nested'");
  EXPECT_TRUE(worker.gets_nothing());
  user.run("COMMIT");
  EXPECT_THAT(worker.take(), ElementsAre("kept", "nested"));
}

TEST_F(a_push_in_sql, takes_every_control_by_name_and_returns_the_id) {
  const auto before = std::chrono::system_clock::now();
  const std::string id = push_in(user, R"('Zürich', key => 'ключ', priority => -5,
      delay => '10 minutes', "unique" => 'u', headers => '{"città": "a:b,", "": ""}')");
  const message_info info = jobs->admin().show(id);
  EXPECT_EQ(info.content.body, "Zürich");
  EXPECT_EQ(info.content.key, "ключ");
  EXPECT_EQ(info.content.priority, -5);
  EXPECT_EQ(info.content.unique, "u");
  EXPECT_EQ(info.content.headers, (header_map{{"città", "a:b,"}, {"", ""}}));
  EXPECT_GE(info.due, before + 10min);
  EXPECT_LE(info.due, std::chrono::system_clock::now() + 10min);

  EXPECT_EQ(push_in(user, R"('twin', "unique" => 'u')"), "");
  EXPECT_FALSE(jobs->push(message{.unique = "u"}));
  const std::string dated = push_in(user, "'dated', at => '2099-01-01 00:00Z'");
  EXPECT_EQ(jobs->admin().show(dated).due, std::chrono::sys_days(2099y / 1 / 1));
}

TEST_F(a_push_in_sql, takes_bytes_and_treats_null_and_empty_controls_as_none) {
  push_in(user, R"('\x00ff'::bytea, key => '', "unique" => '', delay => '-1 hour')");
  push_in(user, R"('\x00', key => '', "unique" => '', priority => NULL, at => '-infinity')");
  push_in(user, "'', NULL, NULL, NULL, NULL, NULL, NULL");
  EXPECT_THAT(worker.take(), ElementsAre(std::string("\0\xff", 2), "\\x00", ""));
}

TEST_F(a_push_in_sql, refuses_bad_input_and_names_the_cause) {
  const auto refuses = [&](const std::string& arguments, const std::string& cause) {
    EXPECT_THAT([&] { push_in(user, arguments); }, fails_with(cause)) << arguments;
  };
  refuses("NULL", "the body is null");
  refuses("'', key => repeat('é', 513)", "the key is too long");
  refuses("'', \"unique\" => repeat('u', 1025)", "the unique value is too long");
  refuses("'', delay => '100 years'", "within 100 years");
  refuses("'', at => 'infinity'", "within 100 years");
  refuses("'', headers => jsonb_build_object('a', repeat('x', 1048576))", "headers are too large");
  for (const std::string json : {"[]", "1", R"({"a": 1})", R"({"a": null})", R"({"a": ["b"]})"}) {
    refuses("'', headers => '" + json + "'", "a JSON object whose values are strings");
  }
  for (const std::string queue : {"NULL", "''", "repeat('q', 256)"}) {
    EXPECT_THAT([&] { user.run("SELECT millrace.push(" + queue + ", 'job')"); },
                fails_with("a queue's name"));
  }
  EXPECT_TRUE(worker->drained());
}

TEST_F(a_push_in_sql, makes_a_queue_whose_name_is_any_text) {
  const std::string odd = "'); DROP SCHEMA millrace; -- \"é\" " + name;
  user.run("SELECT millrace.push($1, $2, key => $3)", {odd, "$1'", "'k"});
  const auto found =
      open_queue(postgres_address(shared_postgres_port()) +
                     "?queue=');%20DROP%20SCHEMA%20millrace;%20--%20%22%C3%A9%22%20" + name,
                 {.create = false});
  EXPECT_TRUE(borrower(*found).gets({"$1'"}));
  EXPECT_TRUE(worker.gets_nothing());
}

TEST_F(a_push_in_sql, wakes_a_waiting_worker) {
  tally woken;
  const auto loans = jobs->subscribe(1, [&] { woken.add(); });
  ASSERT_TRUE(woken.reaches(1)) << "it has begun to listen";
  push_in(user, "'job'");
  EXPECT_TRUE(woken.reaches(2));
}

using an_open_transaction = a_push_in_sql;

TEST_F(an_open_transaction, stalls_no_push_settlement_or_operator_even_on_its_own_key) {
  jobs->push({.body = "first", .key = "k", .unique = "running"});
  ASSERT_TRUE(worker.gets({"first"}));
  user.run("BEGIN");
  push_in(user, R"('open', key => 'k', "unique" => 'u')");
  push_in(user, R"('twin', "unique" => 'running')");

  worker.finish("first");
  jobs->push({.body = "second", .key = "k", .unique = "v"});
  jobs->admin().limit({.concurrency = 5});
  ASSERT_TRUE(worker.gets({"second"}));
  user.run("COMMIT");
  EXPECT_TRUE(worker.gets_nothing()) << "the key is taken";
  worker.finish("second");
  EXPECT_THAT(worker.take(), ElementsAre("open"));
}

TEST_F(an_open_transaction, that_outlasts_the_last_message_of_its_key_leaves_nothing_blocked) {
  jobs->push({.body = "first", .key = "k"});
  ASSERT_TRUE(worker.gets({"first"}));
  user.run("BEGIN");
  push_in(user, "'late', key => 'k'");
  worker.finish("first");
  EXPECT_TRUE(worker.gets_nothing());
  user.run("COMMIT");
  EXPECT_THAT(worker.take(), ElementsAre("late"));
}

TEST_F(an_open_transaction, holds_up_the_pushes_of_its_unique_value_and_no_others) {
  user.run("BEGIN");
  push_in(user, R"('open', "unique" => 'u')");
  std::vector<std::future<std::size_t>> twins(6);
  for (auto& each : twins) {
    each = std::async(std::launch::async, [&] {
      return jobs->push_controlled(std::vector<message>{{.unique = "shared"}, {.unique = "u"}});
    });
  }
  sql_session observer(postgres_address(shared_postgres_port()));
  const std::string holder = user.run("SELECT pg_backend_pid()");
  EXPECT_TRUE(eventually([&] {
    return observer.run("SELECT count(*) FROM pg_stat_activity WHERE " + holder +
                        " = ANY (pg_blocking_pids(pid))") != "0";
  }));
  EXPECT_TRUE(jobs->push(message{.body = "other", .unique = "v"}));
  EXPECT_TRUE(jobs->push(message{.body = "from their batch", .unique = "shared"}));
  user.run("ROLLBACK");
  std::size_t added = 0;
  for (auto& each : twins) {
    added += each.get();
  }
  EXPECT_EQ(added, 1);
}

TEST_F(an_open_transaction, keeps_a_dead_letter_with_its_unique_value_dead) {
  jobs->push({.body = "dead", .unique = "u"});
  ASSERT_TRUE(worker.gets({"dead"}));
  worker.settle("dead", verdict::dead_letter);
  user.run("BEGIN");
  push_in(user, R"('open', "unique" => 'u')");
  EXPECT_EQ(jobs->retry_dead(), 0);
  EXPECT_THAT([&] { jobs->admin().retry_dead({worker["dead"].content.id}); },
              fails_with("an open transaction"));
  user.run("ROLLBACK");
  EXPECT_EQ(jobs->retry_dead(), 1);
}

TEST_F(an_open_transaction, that_commits_after_its_delay_has_its_message_run_in_its_keys_order) {
  user.run("BEGIN");
  push_in(user, "'late', key => 'k', delay => '1 millisecond'");
  const auto long_past = std::chrono::steady_clock::now() + 1500ms;
  ASSERT_TRUE(eventually(
      [&] { return worker.take().empty() && std::chrono::steady_clock::now() > long_past; }));
  user.run("COMMIT");
  jobs->push({.body = "younger", .key = "k"});
  EXPECT_THAT(worker.take(), ElementsAre("late"));
}

TEST_F(postgres_queue_test, pushes_that_race_the_acknowledgements_of_their_keys_all_run_in_order) {
  constexpr std::size_t pushers = 3;
  constexpr std::size_t each = 150;
  std::array<std::atomic<std::size_t>, pushers> next{};
  tally done;
  const auto handle = [&](const message& job) {
    EXPECT_EQ(std::stoul(job.body), next.at(std::stoul(job.key))++);
    done.add();
  };
  const running_consumer a(*jobs, places(2), handle);
  const running_consumer b(*jobs, places(2), handle);
  std::vector<std::jthread> threads;
  threads.reserve(pushers);
  for (std::size_t key = 0; key < pushers; ++key) {
    threads.emplace_back([&, key] {
      sql_session own(postgres_address(shared_postgres_port()));
      for (std::size_t i = 0; i < each; ++i) {
        push_in(own, std::to_string(i) + "::text, key => '" + std::to_string(key) + '\'');
      }
    });
  }
  EXPECT_TRUE(done.reaches(pushers * each));
}

using a_push_on_a_users_connection = a_push_in_sql;

TEST_F(a_push_on_a_users_connection, commits_and_rolls_back_with_the_users_data) {
  user.run("CREATE TEMP TABLE invoices (id int)");
  user.run("BEGIN; INSERT INTO invoices VALUES (16)");
  EXPECT_TRUE(push_to_postgres(user.get(), name, {.body = "invoice 16", .unique = "u"}));
  user.run("ROLLBACK; BEGIN; INSERT INTO invoices VALUES (17)");
  const std::vector<message> batch{
      {.body = "invoice 17", .headers = {{"a", "b"}}, .key = "acme", .priority = 5, .unique = "u"},
      {.body = "twin", .unique = "u"},
      {.body = "reminder", .delay = 1h}};
  EXPECT_EQ(push_to_postgres(user.get(), name, batch), 2);
  EXPECT_TRUE(worker.gets_nothing());
  user.run("COMMIT");
  ASSERT_THAT(worker.take(), ElementsAre("invoice 17"));
  EXPECT_EQ(worker["invoice 17"].content.headers, batch[0].headers);
  EXPECT_EQ(worker["invoice 17"].content.key, "acme");
  EXPECT_EQ(jobs->counts().delayed, 1U);
  EXPECT_EQ(user.run("SELECT id FROM invoices"), "17");
}

TEST_F(a_push_on_a_users_connection, that_is_past_a_limit_leaves_the_transaction_usable) {
  user.run("BEGIN");
  EXPECT_THAT(
      [&] { push_to_postgres(user.get(), name, {.body = "long"}, {.max_message_size = 3}); },
      fails_with("too large"));
  EXPECT_THAT([&] { push_to_postgres(user.get(), "", {.body = "job"}); },
              fails_with("a queue's name"));
  EXPECT_TRUE(push_to_postgres(user.get(), name, {.body = "job"}));
  EXPECT_THAT([&] { push_to_postgres(nullptr, name, {.body = "job"}); }, fails_with("connection"));
}

}  // namespace
}  // namespace millrace::test
