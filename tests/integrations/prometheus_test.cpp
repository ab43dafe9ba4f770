#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/text_serializer.h>

#include <millrace/prometheus.hpp>

#include "support/process.hpp"
#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string scrape(const pool_collector& collector) {
  return prometheus::TextSerializer().Serialize(collector.Collect());
}

TEST(pool_collector, reports_what_the_pool_has_done) {
  gate held;
  thread_pool pool({.name = "io", .max_threads = 1, .queue_capacity = 2});
  pool_collector collector;
  const auto registered = collector.add(pool);
  pool.submit([] { throw std::runtime_error("failed"); }).wait();
  pool.post(held.holder());
  ASSERT_TRUE(held.holds(1));
  for (int offered = 0; offered < 6; ++offered) {
    static_cast<void>(pool.try_post([] {}));
  }
  const std::string text = scrape(collector);
  held.open();
  for (const std::string line : {
           R"(places{pool="io"} 3)",
           R"(running_tasks{pool="io"} 1)",
           R"(queued_tasks{pool="io"} 2)",
           R"(waiting_tasks{pool="io",reason="thread"} 2)",
           R"(rate_limit_per_second{pool="io"} +Inf)",
           R"(key_rate_limit_per_second{pool="io"} +Inf)",
           R"(budget_bytes{pool="io"} +Inf)",
           R"(offered_tasks_total{pool="io"} 8)",
           R"(failed_tasks_total{pool="io"} 1)",
           R"(tasks_total{pool="io",outcome="completed"} 1)",
           R"(tasks_total{pool="io",outcome="refused"} 4)",
           R"(run_seconds_count{pool="io"} 1)",
       }) {
    EXPECT_THAT(text, HasSubstr("\nmillrace_pool_" + line + "\n"));
  }
}

TEST(pool_collector, tells_what_queued_tasks_wait_for_and_the_rates_in_force) {
  thread_pool pool({.name = "io", .max_threads = 2, .per_key = {.rate = {.starts = 1, .per = 1h}}});
  pool_collector collector;
  const auto registered = collector.add(pool);
  pool.submit([] {}, {.key = "acme"}).get();
  for (int task = 0; task < 3; ++task) {
    pool.post([] {}, {.key = "acme"});
    pool.post([] {}, {.delay = 1h});
  }
  pool.resize({.rate = {.starts = 30, .per = 1min}});
  EXPECT_TRUE(eventually([&] { return pool.stats().waiting_for_rate == 1; }));
  const std::string text = scrape(collector);
  pool.shutdown_now();
  for (const std::string line : {
           R"(queued_tasks{pool="io"} 6)",
           R"(waiting_tasks{pool="io",reason="thread"} 0)",
           R"(waiting_tasks{pool="io",reason="key"} 2)",
           R"(waiting_tasks{pool="io",reason="rate"} 1)",
           R"(waiting_tasks{pool="io",reason="time"} 3)",
           R"(keys{pool="io"} 1)",
           R"(rate_limit_per_second{pool="io"} 0.5)",
       }) {
    EXPECT_THAT(text, HasSubstr("\nmillrace_pool_" + line + "\n"));
  }
  EXPECT_THAT(text, HasSubstr(R"(key_rate_limit_per_second{pool="io"} 0.000277)"));
}

TEST(pool_collector, satisfies_promtool_with_several_pools_and_awkward_names) {
  thread_pool plain({.name = "io"});
  const thread_pool awkward({.name = "a \"b\"\\\nc", .queue_capacity = unbounded});
  pool_collector collector;
  const auto first = collector.add(plain);
  const auto second = collector.add(awkward);
  plain.submit([] {}).get();

  const std::string text = scrape(collector);
  EXPECT_THAT(text, HasSubstr(R"(millrace_pool_places{pool="a \"b\"\\\nc"} +Inf)"));
  process promtool({"promtool", "check", "metrics"}, {.input = text});
  EXPECT_EQ(promtool.wait(), 0) << promtool.errors();
}

TEST(pool_collector, takes_a_name_once_until_its_registration_ends) {
  const thread_pool pool({.name = "io"});
  const thread_pool namesake({.name = "io"});
  pool_collector collector;
  std::optional registered = collector.add(pool);
  EXPECT_THAT([&] { static_cast<void>(collector.add(namesake)); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("'io'")));
  EXPECT_THAT(scrape(collector), HasSubstr("io"));
  registered.reset();
  EXPECT_EQ(scrape(collector), "");
  registered = collector.add(namesake);
  EXPECT_THAT(scrape(collector), HasSubstr("io"));
}

TEST(pool_collector, lets_pools_come_and_go_during_scrapes) {
  pool_collector collector;
  const std::jthread scraper([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_THAT(collector.Collect().size(), testing::AnyOf(0U, testing::Gt(10U)));
      std::this_thread::yield();
    }
  });
  for (int round = 0; round < 200; ++round) {
    const thread_pool pool(1);
    const auto registered = collector.add(pool);
    EXPECT_FALSE(collector.Collect().empty());
  }
}

}  // namespace
}  // namespace millrace::test
