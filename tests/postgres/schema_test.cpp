// The schema's installation and version.

#include <array>
#include <future>
#include <latch>

#include <millrace/postgres.hpp>

#include "postgres/queue_fixture.hpp"
#include "queues/not_found.hpp"

namespace millrace::test {
namespace {

class the_schema : public testing::Test {
 protected:
  [[nodiscard]] std::string address(const std::string& user = "postgres") const {
    return database.address(user) + "?queue=orders";
  }

  bool is_installed() { return !owner.run("SELECT to_regclass('millrace.messages')").empty(); }

  void raise_version() {
    owner.run(
        "CREATE OR REPLACE FUNCTION millrace.schema_version() RETURNS integer LANGUAGE sql STABLE"
        " AS 'SELECT 2'");
  }

  const fresh_database database;
  sql_session owner{database.address()};
  const std::string role = unique_name();
};

TEST_F(the_schema, is_installed_once_by_many_that_start_together_with_no_superuser) {
  owner.run("CREATE ROLE " + role + " LOGIN; GRANT CREATE ON DATABASE " + database.name + " TO " +
            role + "; ALTER ROLE " + role + " SET default_transaction_isolation = serializable");
  std::array<std::future<void>, 12> starters;
  std::latch all_ready(starters.size());
  for (auto& each : starters) {
    each = std::async(std::launch::async, [&] {
      all_ready.arrive_and_wait();
      open_queue(address(role))->push("job");
    });
  }
  for (auto& each : starters) {
    EXPECT_NO_THROW(each.get());
  }
  EXPECT_EQ(drain(*open_queue(address(role)), [](const message&) {}).done, starters.size());
  EXPECT_EQ(owner.run("SELECT extname FROM pg_extension"), "plpgsql");
}

TEST_F(the_schema, is_refused_to_a_role_that_may_not_create_it_unless_it_is_given_an_empty_one) {
  owner.run("CREATE ROLE " + role + " LOGIN");
  EXPECT_THAT([&] { return open_queue(address(role)); }, fails_with("`millrace schema`"));
  owner.run("CREATE SCHEMA millrace AUTHORIZATION " + role);
  open_queue(address(role))->push("job");
  EXPECT_TRUE(is_installed());
}

TEST_F(the_schema, and_a_queue_are_not_created_by_one_who_only_looks) {
  const auto look = [&] { return open_queue(address(), {.create = false}); };
  EXPECT_THROW(look(), detail::queue_not_found);
  EXPECT_FALSE(is_installed());
  owner.run(std::string(postgres_schema()));
  EXPECT_THROW(look(), detail::queue_not_found);
  static_cast<void>(open_queue(address()));
  EXPECT_EQ(look()->counts().ready, 0U);
}

TEST_F(the_schema, is_not_installed_within_a_users_transaction) {
  EXPECT_THAT([&] { push_to_postgres(owner.get(), "orders", {.body = "job"}); },
              fails_with("no schema millrace"));
}

TEST_F(the_schema, of_a_newer_version_is_refused_by_all_who_use_it_and_left_alone) {
  const auto jobs = open_queue(address());
  running_consumer worker(*jobs, places(1), [](const message&) {});
  jobs->push("the worker is up");
  ASSERT_TRUE(eventually([&] { return worker.worker.stats().done == 1; }));
  raise_version();
  const auto refused = fails_with("has version 2");
  EXPECT_THAT([&] { return open_queue(address()); }, refused);
  EXPECT_THAT([&] { jobs->push("job"); }, refused);
  EXPECT_THAT([&] { push_to_postgres(owner.get(), "orders", {.body = "job"}); }, refused);
  EXPECT_THAT([&] { worker.finish(); }, refused);
  EXPECT_EQ(owner.run("SELECT millrace.schema_version(), count(*) FROM millrace.messages"), "2|0");
}

TEST_F(the_schema, gives_its_indexes_space_back_after_a_backlog_and_keeps_what_is_left) {
  const auto jobs = open_queue(address());
  owner.run(
      "SELECT millrace.push('orders', '', md5(i::text) || repeat(md5((-i)::text), 3),"
      " \"unique\" => (SELECT string_agg(md5(i || '.' || j), '') FROM generate_series(1, 32) AS j))"
      " FROM generate_series(1, 15000) AS i");
  const auto mebibytes = [&] {
    return std::stoi(owner.run("SELECT pg_indexes_size('millrace.messages') >> 20"));
  };
  owner.run("DELETE FROM millrace.messages WHERE id > 1");
  ASSERT_TRUE(eventually([&] {
    owner.run("VACUUM millrace.messages");
    return owner.run("SELECT pg_relation_size('millrace.messages') >> 16") == "0";
  }));
  ASSERT_GT(mebibytes(), 16);
  borrower worker(*jobs);
  EXPECT_TRUE(eventually([&] { return mebibytes() == 0; }));
  EXPECT_TRUE(worker.gets({""}));
}

TEST_F(the_schema, works_where_every_table_is_published) {
  owner.run("CREATE PUBLICATION everything FOR ALL TABLES");
  const auto jobs = open_queue(address());
  jobs->push({.body = "job", .key = "k"});
  EXPECT_EQ(drain(*jobs, [](const message&) {}).done, 1);
}

}  // namespace
}  // namespace millrace::test
