// Rights, passwords, TLS and poolers.

#include <fstream>

#include <millrace/postgres.hpp>

#include "postgres/queue_fixture.hpp"
#include "postgres/rig/pgbouncer.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

/// A database with the schema, and a role with no rights there.
class a_role : public testing::Test {
 protected:
  a_role() {
    owner.run(std::string(postgres_schema()));
    owner.run("CREATE ROLE " + role + " LOGIN");
  }

  /// The manual's statements for `whom`, with this role in its place.
  [[nodiscard]] std::vector<std::string> grants_of(const std::string& whom) const {
    const std::string ending = " TO " + whom + ';';
    std::vector<std::string> grants;
    std::ifstream manual(source_path("docs/postgres.md"));
    for (std::string line; std::getline(manual, line);) {
      if (line.starts_with("GRANT ") && line.ends_with(ending)) {
        grants.push_back(line.substr(0, line.size() - ending.size()) + " TO " + role);
      }
    }
    return grants;
  }

  /// Expects `use` to work with the manual's rights, and to be refused without any one of them.
  template <class Use>
  void expect_least_rights(const std::string& whom, Use use) {
    const std::vector<std::string> grants = grants_of(whom);
    ASSERT_FALSE(grants.empty());
    for (std::size_t left_out = 0; left_out <= grants.size(); ++left_out) {
      owner.run("TRUNCATE millrace.messages, millrace.queues, millrace.usage; DROP OWNED BY " +
                role);
      for (std::size_t i = 0; i < grants.size(); ++i) {
        owner.run(i == left_out ? "SELECT" : grants[i]);
      }
      if (left_out < grants.size()) {
        EXPECT_THAT(use, fails_with("permission denied")) << grants[left_out];
      }
    }
    use();
  }

  const fresh_database database;
  sql_session owner{database.address()};
  const std::string role = unique_name();
  const std::string address = database.address(role) + "?queue=orders";
};

TEST_F(a_role, with_the_manuals_rights_for_a_pusher_can_push_and_read_nothing) {
  sql_session own(database.address(role));
  expect_least_rights("pusher", [&] {
    own.run(R"(SELECT millrace.push('orders', 'a', key => 'k', "unique" => 'u', headers => '{}'))");
    push_to_postgres(own.get(), "orders", {.body = "b"});
    open_queue(address)->push("c");
  });
  EXPECT_EQ(owner.run("SELECT count(*) FROM millrace.messages"), "3");
  EXPECT_THAT([&] { own.run("SELECT FROM millrace.messages"); }, fails_with("permission denied"));
  EXPECT_THAT([&] { open_queue(address)->admin().pause(); }, fails_with("permission denied"));
}

TEST_F(a_role, with_the_manuals_rights_for_a_worker_can_work_and_operate) {
  expect_least_rights("worker", [&] {
    owner.run(
        "SELECT millrace.push('orders', body, key => 'k') FROM unnest('{a,b,c}'::text[]) AS body");
    const auto jobs = open_queue(address);
    queue_admin& admin = jobs->admin();
    admin.limit({.rate = {.starts = 1000}, .concurrency = 2});
    admin.pause();
    admin.resume();
    borrower vanishing(*jobs);
    ASSERT_TRUE(vanishing.gets({"a"}));
    EXPECT_TRUE(vanishing->isolate(vanishing["a"].receipt));
    EXPECT_EQ(admin.status().workers.size(), 1);
    vanishing.vanish();
    admin.list({.key = "k"}, [&](const message_info& each) {
      each.content.body == "c" ? admin.cancel({each.content.id}) : admin.promote({each.content.id});
    });
    EXPECT_EQ(drain(*jobs, [](const message&) { throw give_up("no"); }).dead, 2);
    EXPECT_EQ(jobs->retry_dead(), 2);
    EXPECT_EQ(drain(*jobs, [](const message&) {}).done, 2);
  });
}

class a_guarded_role : public postgres_queue_test {
 protected:
  a_guarded_role() {
    user.run("CREATE ROLE " + name + " LOGIN PASSWORD 'se@cr/et' IN ROLE guarded");
  }

  /// The error on opening a queue, to which it has no right even once it has logged in.
  [[nodiscard]] std::string refusal(const std::string& login, const std::string& parameters,
                                    const queue_options& options = {}) const {
    try {
      static_cast<void>(open_queue(
          postgres_address(shared_postgres_port(), "postgres", login) + "?queue=q" + parameters,
          options));
    } catch (const queue_error& error) {
      return error.what();
    }
    return "";
  }
};

TEST_F(a_guarded_role, logs_in_with_a_password_from_the_address_or_the_options) {
  const auto logged_in = HasSubstr("permission denied");
  EXPECT_THAT(refusal(name + ":se%40cr%2Fet", ""), logged_in);
  EXPECT_THAT(refusal(name, "&password=se@cr/et"), logged_in);
  EXPECT_THAT(refusal(name + ":stale", "&password=stale", {.password = "se@cr/et"}), logged_in);
  EXPECT_THAT(refusal(name + ":hunter2", ""),
              AllOf(HasSubstr("password authentication failed"), Not(HasSubstr("hunter2"))));
}

TEST(postgres_over_tls, trusts_the_given_authority_and_checks_the_hosts_name) {
  const postgres_server server;
  sql_session owner(postgres_address(server.port()));
  const scratch_directory home;
  for (const std::string certificate : {"server", "stranger"}) {
    owner.run(owner.run(
        "SELECT format('COPY (SELECT WHERE false) TO PROGRAM ''openssl req -x509 -nodes -newkey ec"
        " -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -addext subjectAltName=DNS:db.test"
        " -keyout %1$s.key -out %1$s.crt''', $1::text)",
        {certificate}));
    std::ofstream(home / certificate)
        << owner.run("SELECT pg_read_file($1)", {certificate + ".crt"});
  }
  owner.run("ALTER SYSTEM SET ssl = on");
  owner.run("SELECT pg_reload_conf()");
  ASSERT_TRUE(eventually([&] { return owner.run("SHOW ssl") == "on"; }));

  const auto open = [&](const std::string& host, const std::string& authority) {
    return open_queue("postgres://postgres@" + host + ':' + std::to_string(server.port()) +
                          "/postgres?hostaddr=127.0.0.1&queue=q",
                      {.ca_file = home / authority});
  };
  const auto jobs = open("db.test", "server");
  jobs->push(std::string(1 << 20, 'x'));
  EXPECT_EQ(drain(*jobs, [](const message&) {}).done, 1);
  EXPECT_THAT([&] { open("db.test", "stranger"); }, fails_with("certificate"));
  EXPECT_THAT([&] { open("other.test", "server"); }, fails_with("does not match host name"));
}

using behind_pgbouncer = postgres_queue_test;

TEST_F(behind_pgbouncer, in_transaction_mode_all_works_but_a_worker_which_says_why) {
  const fresh_database database;
  const pgbouncer pooler(shared_postgres_port(), "transaction");
  const auto pooled = open_queue(postgres_address(pooler.port(), database.name) + "?queue=q");
  pooled->push({.body = "job", .key = "k", .delay = 1h, .unique = "u"});
  pooled->admin().limit({.concurrency = 1});
  pooled->admin().list(
      {}, [&](const message_info& each) { pooled->admin().promote({each.content.id}); });
  for (int attempt = 0; attempt < 5; ++attempt) {
    EXPECT_THAT([&] { return pooled->subscribe(1, [] {}); },
                ThrowsMessage<queue_error>(HasSubstr("transaction mode")));
  }
  EXPECT_TRUE(pooled->admin().status().workers.empty());
  EXPECT_TRUE(borrower(*open_queue(database.address() + "?queue=q")).gets({"job"}));
}

TEST_F(behind_pgbouncer, in_session_mode_a_worker_works_and_its_death_is_seen) {
  const pgbouncer pooler(shared_postgres_port(), "session");
  jobs->push("hold");
  worker_process victim(address(pooler.port()));
  ASSERT_TRUE(eventually([&] { return !victim.said("start").empty(); })) << victim.errors();
  victim.kill();
  journal seen;
  drain(*open_queue(address(pooler.port())), seen.recorder());
  EXPECT_THAT(seen.attempts(), testing::ElementsAre(2));
}

}  // namespace
}  // namespace millrace::test
