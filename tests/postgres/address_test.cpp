#include "queues/postgres/address.hpp"

#include "postgres/queue_fixture.hpp"

namespace millrace::test {
namespace {

using detail::postgres::parse_address;
using testing::IsSupersetOf;
using testing::Pair;

TEST(a_postgres_address, gives_its_queue_to_millrace_and_the_rest_to_libpq) {
  for (const std::string query :
       {"queue=a%26b&sslmode=disable&user=me@there", "sslmode=disable&queue=a%26b&user=me@there",
        "user=me@there&sslmode=disable&queue=a%26b"}) {
    const auto parsed = parse_address("POSTGRES://:p?queue=x@one:1,[::1]:2/shop?" + query, {});
    EXPECT_EQ(parsed.queue, "a&b");
    EXPECT_THAT(parsed.settings,
                IsSupersetOf({Pair("host", "one,::1"), Pair("port", "1,2"), Pair("dbname", "shop"),
                              Pair("user", "me@there"), Pair("password", "p?queue=x"),
                              Pair("sslmode", "disable")}));
  }
  EXPECT_EQ(parse_address("postgresql:///shop?host=/run/db&queue=q", {}).settings["host"],
            "/run/db");
  EXPECT_EQ(parse_address("postgresql://?queue=q", {}).queue, "q");
}

TEST(a_postgres_address, wins_over_millraces_defaults) {
  auto settings = parse_address("postgres://?queue=q&connect_timeout=9&sslmode=verify-ca",
                                {.ca_file = "ca.pem"})
                      .settings;
  EXPECT_EQ(settings["connect_timeout"], "9");
  EXPECT_EQ(settings["sslmode"], "verify-ca");
}

TEST(a_postgres_address, that_is_wrong_is_refused_with_the_cause) {
  const auto refuses = [](const std::string& address, const std::string& cause) {
    EXPECT_THAT([&] { return parse_address(address, {}); }, fails_with(cause)) << address;
  };
  refuses("postgres://", "names no queue");
  refuses("postgres://host/db?myqueue=q", "names no queue");
  refuses("postgres://host/db?queue=", "a queue's name");
  refuses("postgres://host/db?queue=" + std::string(256, 'q'), "a queue's name");
  refuses("postgres://host/db?queue=a&queue=b", "more than one queue");
  refuses("postgres://host/db?queue=a%00", "%00");
  refuses("postgres://host/db?queue=q&sslmod=require", "\"sslmod\"");
}

TEST(a_postgres_address, that_is_wrong_is_refused_without_any_part_of_its_password) {
  for (const std::string address :
       {"me:hunter@ter2@host/db?queue=q", "me:hunter/ter2@host/db?queue=q",
        "me:hunter/ter?x=ter2@host/db?queue=q", "me:hunter%zz@host/db?queue=q",
        "me:hunter2@[::1/db?queue=q", "me:hunter2@[::1]x/db?queue=q", "me:hunter2@host/db",
        "host/db?queue=q&password=hun&ter2", "host/db?queue=q&password=hun&ter2=x",
        "host/db?queue=q&pass%77ord=hunter%2", "[]/db?queue=q&password=hunter2",
        "[]/db?queue=q&PASSWORD=hunter2", "[]/db?queue=q&scram_client_key=hunter2",
        "host/db&password=hunter2?queue=q"}) {
    EXPECT_THAT([&] { return parse_address("postgres://" + address, {}); },
                testing::ThrowsMessage<queue_error>(testing::Not(
                    testing::AnyOf(testing::HasSubstr("hunter"), testing::HasSubstr("ter2")))))
        << address;
  }
}

TEST_F(postgres_queue_test, a_lease_that_is_too_short_or_too_long_is_refused) {
  for (const interval lease : {interval(std::chrono::milliseconds(999)), interval::forever()}) {
    EXPECT_THAT([&] { return open_queue(address(), {.lease = lease}); }, fails_with("a lease"));
  }
}

}  // namespace
}  // namespace millrace::test
