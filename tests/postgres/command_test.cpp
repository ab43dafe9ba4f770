// The millrace command on PostgreSQL, as a user runs it.

#include <csignal>
#include <string>

#include "cli/shell.hpp"
#include "postgres/fixture.hpp"

namespace millrace::test {
namespace {

/// In scripts, $db is the address of a database without the schema, and $q of a queue in it.
class postgres_command : public shell {
 protected:
  std::string with_addresses(const std::string& script) const {
    return "db=" + database.address() + "; q=$db?queue=orders\n" + script;
  }

  /// Expects every command of the script to succeed, and returns what it printed.
  std::string output_of(const std::string& script) const {
    const shell_result result = run("set -e; " + with_addresses(script));
    EXPECT_EQ(result.status, 0) << script << '\n' << result.err;
    return result.out;
  }

  std::string error_of(const std::string& script) const { return refusal(with_addresses(script)); }

  /// Runs what is ready, one at a time, and returns the bodies with a space after each.
  std::string drain() const {
    return output_of(R"(millrace work "$q" --threads 1 --until-empty -- printf '%s ' {})");
  }

  /// Ready, in flight, delayed and dead.
  std::string counts_text() const {
    return output_of(R"(millrace status "$q" | sed -n '1,4s/.* //p' | paste -sd, | tr -d '\n')");
  }

  std::string id_of(const std::string& body) const {
    const std::string line = output_of(R"(millrace list "$q" | grep '")" + body + "\"'");
    return line.substr(0, line.find(' '));
  }

  const fresh_database database;
  sql_session sql{database.address()};
};

TEST_F(postgres_command, runs_what_was_pushed_by_priority_but_never_reorders_a_key) {
  output_of(R"(echo plain | millrace push "$q" --priority 1
               echo first | millrace push "$q" --key k
               echo second | millrace push "$q" --key k --priority 9
               echo urgent | millrace push "$q" --priority 5)");
  EXPECT_EQ(counts_text(), "4,0,0,0");
  EXPECT_THAT(output_of(R"(millrace list "$q" --key k)"),
              AllOf(HasSubstr("waits for its key"), Not(HasSubstr("plain"))));
  EXPECT_EQ(drain(), "urgent plain first second ");
  EXPECT_EQ(counts_text(), "0,0,0,0");
}

TEST_F(postgres_command, leaves_out_a_duplicate_only_while_the_first_is_unfinished) {
  EXPECT_THAT(
      output_of(R"(for body in a b; do echo $body | millrace push "$q" --unique u; done 2>&1)"),
      HasSubstr("left out 1 duplicate"));
  EXPECT_EQ(drain(), "a ");
  output_of(R"(echo c | millrace push "$q" --unique u)");
  EXPECT_EQ(drain(), "c ");
}

TEST_F(postgres_command, holds_a_delayed_message_until_it_is_promoted_or_cancelled) {
  output_of(R"sh(echo soon | millrace push "$q" --delay 1h
                 echo never | millrace push "$q" --at "$(date -d '2 days' +%F)")sh");
  EXPECT_EQ(counts_text(), "0,0,2,0");
  EXPECT_EQ(output_of(R"(millrace promote "$q" --json )" + id_of("soon")), "{\"promoted\":1}\n");
  EXPECT_THAT(output_of(R"(millrace list "$q" --state delayed --json)"),
              AllOf(HasSubstr(R"("body":"never")"), Not(HasSubstr("soon"))));
  EXPECT_THAT(error_of(R"(millrace cancel "$q" 999999 )" + id_of("never")), HasSubstr("999999"));
  EXPECT_EQ(output_of(R"(millrace cancel "$q" --json )" + id_of("never")), "{\"cancelled\":1}\n");
  EXPECT_EQ(drain(), "soon ");
}

TEST_F(postgres_command, shows_a_message_as_it_was_pushed_and_gives_a_job_its_number) {
  output_of(R"(echo a | millrace push "$q" --key k --priority -2 --unique u --header kind=order)");
  const std::string id = id_of("a");
  EXPECT_THAT(output_of(R"(millrace show "$q" --json )" + id),
              AllOf(HasSubstr(R"("state":"ready")"), HasSubstr(R"("key":"k")"),
                    HasSubstr(R"("priority":-2)"), HasSubstr(R"("unique":"u")"),
                    HasSubstr(R"("headers":{"kind":"order"})"), HasSubstr(R"("body":"a")")));
  EXPECT_EQ(output_of(R"(millrace work "$q" --until-empty --template -- printf {seq})"), id);
}

TEST_F(postgres_command, shows_who_runs_a_job_and_ends_it_on_a_cancel) {
  output_of(R"(echo a | millrace push "$q")");
  write_job("echo $$ >> pids; await never");
  process worker = start(with_addresses(R"(exec millrace work "$q" --until-empty -- ./job)"));
  ASSERT_TRUE(gets_lines("pids", 1)) << worker.errors();
  const std::string where = "process " + std::to_string(worker.id());
  EXPECT_THAT(output_of(R"(millrace status "$q")"), HasSubstr(where + ", holds 1"));
  EXPECT_THAT(output_of(R"(millrace list "$q" --state in_flight)"), HasSubstr(where));
  output_of(R"(millrace cancel "$q" )" + id_of("a"));
  EXPECT_TRUE(listed_processes_end());
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_THAT(worker.errors(), HasSubstr("was cancelled"));
  EXPECT_EQ(counts_text(), "0,0,0,0");
}

TEST_F(postgres_command, keeps_a_limit_that_came_before_the_first_push_and_holds_a_worker_to_it) {
  EXPECT_THAT(output_of(R"(millrace limit "$q" --rate 500/s --concurrency 1 2>&1)"),
              HasSubstr("did not exist"));
  EXPECT_EQ(output_of(R"(millrace limit "$q")"), "rate 500/s, concurrency 1\n");
  write_job("mkdir alone && ls > /dev/null && rmdir alone && echo");
  EXPECT_EQ(output_of(R"(seq 20 | millrace push "$q"
                         millrace work "$q" --threads 8 --max-attempts 1 --until-empty -- ./job)"),
            std::string(20, '\n'));
  EXPECT_EQ(output_of(R"(millrace limit "$q" --rate none --concurrency none)"),
            "rate none, concurrency none\n");
}

TEST_F(postgres_command, starts_nothing_between_a_pause_and_a_resume) {
  output_of(R"(millrace pause "$q"; echo a | millrace push "$q")");
  process worker = start(with_addresses(R"(exec millrace work "$q" --until-empty -- cat)"));
  ASSERT_TRUE(says(worker, "paused")) << worker.errors();
  EXPECT_THAT(output_of(R"(millrace status "$q" --json)"),
              AllOf(HasSubstr(R"("paused":true)"), HasSubstr(R"("ready":1)")));
  output_of(R"(millrace resume "$q")");
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_EQ(worker.output(), "a");
}

TEST_F(postgres_command, lists_retries_and_purges_dead_letters) {
  write_job("echo it broke >&2; exit 7");
  const std::string fail_all = R"(millrace work "$q" --max-attempts 1 --until-empty -- ./job)";
  EXPECT_EQ(
      run(with_addresses(R"(printf '%s\n' a b c d | millrace push "$q"; )" + fail_all)).status, 1);
  EXPECT_THAT(output_of(R"(millrace dead list "$q")"),
              AllOf(HasSubstr("exit status 7"), HasSubstr("it broke")));
  output_of(R"(millrace dead purge "$q" )" + id_of("a"));
  output_of(R"(millrace dead retry "$q" )" + id_of("b"));
  EXPECT_EQ(drain(), "b ");
  EXPECT_EQ(output_of(R"(millrace dead retry "$q" --json)"), "{\"retried\":2}\n");
  EXPECT_EQ(run(with_addresses(fail_all)).status, 1);
  EXPECT_EQ(output_of(R"(millrace dead purge "$q" --json)"), "{\"purged\":2}\n");
  EXPECT_EQ(counts_text(), "0,0,0,0");
}

TEST_F(postgres_command, creates_neither_a_schema_nor_a_queue_for_an_operator) {
  const auto expect_refusals = [&] {
    for (const char* use :
         {R"(status "$q")", R"(list "$q")", R"(show "$q" 1)", R"(cancel "$q" 1)",
          R"(promote "$q" 1)", R"(limit "$q")", R"(limit "$q" --rate none)", R"(resume "$q")",
          R"(dead list "$q")", R"(dead retry "$q")", R"(dead purge "$q")"}) {
      EXPECT_THAT(error_of("millrace "s + use), HasSubstr("orders")) << use;
    }
  };
  expect_refusals();
  EXPECT_EQ(sql.run("SELECT count(*) FROM pg_namespace WHERE nspname = 'millrace'"), "0");
  output_of(R"(echo a | millrace push "$db?queue=other")");
  expect_refusals();
  EXPECT_EQ(sql.run("SELECT name FROM millrace.queues"), "other");
}

TEST_F(postgres_command, prints_a_schema_that_takes_pushes_from_sql) {
  sql.run(output_of("millrace schema"));
  sql.run("SELECT millrace.push('orders', 'invoice', key => 'acme')");
  EXPECT_EQ(drain(), "invoice ");
}

TEST_F(postgres_command, gives_a_frozen_workers_message_to_another_after_its_lease) {
  output_of(R"(echo a | millrace push "$q")");
  write_job("echo $$ >> pids; await never");
  const process frozen = start(with_addresses(R"(exec millrace work "$q" --lease 2s -- ./job)"));
  ASSERT_TRUE(gets_lines("pids", 1)) << frozen.errors();
  frozen.signal(SIGSTOP);
  EXPECT_EQ(sql.run("SELECT expires <= clock_timestamp() + '2s' FROM millrace.workers"), "t");
  EXPECT_EQ(drain(), "a ");
  frozen.signal(SIGCONT);
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(postgres_command, stores_none_of_a_batch_that_the_server_refuses_and_says_how_far_it_got) {
  output_of(R"(millrace push "$q" < /dev/null)");
  sql.run("ALTER TABLE millrace.messages ADD CONSTRAINT picky CHECK (body <> 'b')");
  EXPECT_THAT(error_of(R"(printf '%s\n' b c > input; millrace push "$q" input)"),
              AllOf(HasSubstr("picky"), HasSubstr("pushed 0 messages"), Not(HasSubstr("broker"))));
  EXPECT_EQ(counts_text(), "0,0,0,0");
}

/// With a role whose password is "ses@me:42".
class postgres_command_login : public postgres_command {
 protected:
  postgres_command_login() {
    sql.run("CREATE ROLE " + role_ + " LOGIN PASSWORD 'ses@me:42' IN ROLE guarded");
    sql.run("GRANT CREATE ON DATABASE " + database.name + " TO " + role_);
  }

  void TearDown() override { sql.run("DROP OWNED BY " + role_ + "; DROP ROLE " + role_); }

  /// `script` with $me for the start of an address, and $at for all that follows the password.
  std::string as_role(const std::string& script) const {
    return "me=postgresql://" + role_ + " at=@127.0.0.1:" + std::to_string(shared_postgres_port()) +
           "/" + database.name + "?queue=orders\n" + script;
  }

  static auto has_no_password() {
    return AllOf(Not(HasSubstr("ses@")), Not(HasSubstr("ses%")), Not(HasSubstr("me:42")));
  }

 private:
  const std::string role_ = unique_name();
};

TEST_F(postgres_command_login, takes_a_password_from_any_source_and_shows_it_nowhere) {
  run("echo ses@me:42 > saved");
  write_job("env; touch started; await finish");
  for (const std::string use : {
           R"(millrace $verb "$me:old$at" --password-file saved)",
           R"(env MILLRACE_PASSWORD=ses@me:42 millrace $verb "$me$at&password=old")",
           R"(env ORDERS="$me:ses%40me:42$at" millrace $verb "$me:ses%40me:42$at")",
           R"(env ORDERS="$me$at&password=ses@me:42" millrace $verb "$me$at&password=ses@me:42")",
           R"(millrace $verb "$me:old$at&pass%77ord=ses%40me:42&sslpassword=ses@me:42")",
       }) {
    SCOPED_TRACE(use);
    output_of(as_role("rm -f started finish; verb=push; echo a | " + use));
    process worker = start(as_role("verb=work; exec " + use + " --until-empty -- ./job"));
    ASSERT_TRUE(eventually([&] { return exists("started"); })) << worker.errors();
    EXPECT_THAT(contents_of("/proc/" + std::to_string(worker.id()) + "/cmdline"),
                AllOf(HasSubstr(database.name + "?queue=orders"), has_no_password()));
    run("touch finish");
    EXPECT_EQ(worker.wait(), 0);
    EXPECT_THAT(worker.output(), AllOf(HasSubstr("MILLRACE_ATTEMPT=1"), has_no_password()));
    EXPECT_THAT(worker.errors(), AllOf(HasSubstr("working on postgresql://"), has_no_password()));
  }
}

TEST_F(postgres_command_login, names_a_wrong_password_as_the_cause_without_showing_it) {
  for (const char* use : {
           R"(millrace status "$me:mistaken$at")",
           R"(millrace work "$me$at&password=mistaken" -- true)",
           R"(MILLRACE_PASSWORD=mistaken millrace push "$me$at")",
           R"(millrace pause "$me$at" --password-file <(echo mistaken))",
       }) {
    EXPECT_THAT(refusal(as_role(use)),
                AllOf(HasSubstr("password authentication failed"), Not(HasSubstr("mistaken"))));
  }
}

TEST_F(postgres_command_login, does_not_show_the_password_of_a_malformed_address) {
  for (const char* address : {"$me:mistaken%zz$at", "$me:a/mistaken$at",
                              "$me$at&password=mistaken%", "$me$at&password=a&mistaken",
                              "$me$at&password=a&mistaken=b", "$me$at&password=a=mistaken"}) {
    EXPECT_THAT(refusal(as_role("millrace status \""s + address + '"')),
                AllOf(HasSubstr("malformed"), Not(HasSubstr("mistaken"))));
  }
}

}  // namespace
}  // namespace millrace::test
