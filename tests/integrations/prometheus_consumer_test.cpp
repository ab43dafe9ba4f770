#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <prometheus/text_serializer.h>

#include <millrace/prometheus_consumer.hpp>

#include "support/process.hpp"
#include "support/scratch_directory.hpp"
#include "support/signals.hpp"
#include "support/slow_queue.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string text_of(const prometheus::Collectable& collector) {
  return prometheus::TextSerializer().Serialize(collector.Collect());
}

class consumer_figures : public testing::Test {
 protected:
  scratch_directory folder;
  std::unique_ptr<queue> jobs = open_queue(folder / "jobs.db", {.sync = false});
  slow_queue broker{[] { return 7U; }};
  thread_pool pool{1};
  consumer worker{pool,
                  *jobs,
                  [](const message& job) {
                    if (job.body == "bad") {
                      throw give_up("bad");
                    }
                  },
                  {.until_empty = true}};
};

TEST_F(consumer_figures, one_line_exports_the_consumer_and_its_queue_while_it_lives) {
  struct {
    // NOLINTNEXTLINE(readability-identifier-naming): as in prometheus::Exposer.
    void RegisterCollectable(const std::weak_ptr<prometheus::Collectable>& added) { held = added; }
    std::weak_ptr<prometheus::Collectable> held;
  } endpoint;
  std::optional<consumer_metrics> exported(std::in_place, endpoint, worker, *jobs);
  for (const char* body : {"good", "good", "bad"}) {
    jobs->push(body);
  }
  worker.run();
  jobs->push("late");
  jobs->push({.body = "later", .delay = 1h});
  jobs->admin().pause();

  std::string text;
  ASSERT_TRUE(eventually([&] {
    text = text_of(*endpoint.held.lock());
    return testing::Value(
        text, testing::ContainsRegex("\nmillrace_queue_oldest_ready_age_seconds [0.]*[1-9]"));
  })) << text;
  for (const std::string line : {
           R"(deliveries_total{outcome="done"} 2)",
           R"(deliveries_total{outcome="dead"} 1)",
           R"(deliveries_total{outcome="deferred"} 0)",
           R"(deliveries_total{outcome="cancelled"} 0)",
           R"(held_messages 0)",
           R"(running_messages 0)",
           R"(queue_messages{state="ready"} 1)",
           R"(queue_messages{state="in_flight"} 0)",
           R"(queue_messages{state="delayed"} 1)",
           R"(queue_messages{state="dead"} 1)",
           R"(queue_paused 1)",
       }) {
    EXPECT_THAT(text, HasSubstr("\nmillrace_" + line + "\n"));
  }
  exported.reset();
  EXPECT_TRUE(endpoint.held.expired());
}

TEST_F(consumer_figures, several_satisfy_promtool_and_leave_out_what_a_queue_cannot_tell) {
  broker.answering.open();
  consumer_collector collector(timeout);
  const auto first = collector.add(worker, *jobs, "file");
  const auto second = collector.add(worker, broker, "broker");
  const std::string text = text_of(collector);
  EXPECT_THAT(text, AllOf(HasSubstr(R"(queue_messages{consumer="broker",state="ready"} 7)"),
                          HasSubstr(R"(age_seconds{consumer="file"} 0)"),
                          Not(HasSubstr(R"(consumer="broker",state="dead")")),
                          Not(HasSubstr(R"(age_seconds{consumer="broker"})"))));
  process promtool({"promtool", "check", "metrics"}, {.input = text});
  EXPECT_EQ(promtool.wait(), 0) << promtool.errors();
}

TEST_F(consumer_figures, a_silent_queue_costs_a_scrape_only_its_own_figures) {
  consumer_collector collector(10ms);
  const auto registered = collector.add(worker, broker);
  EXPECT_THAT(text_of(collector),
              AllOf(HasSubstr("millrace_held_messages 0"), Not(HasSubstr("millrace_queue_"))));
  broker.answering.open();
  EXPECT_TRUE(eventually(
      [&] { return testing::Value(text_of(collector), HasSubstr(R"({state="ready"} 7)")); }));
}

TEST_F(consumer_figures, a_consumer_that_leaves_ends_a_scrapes_wait_for_its_queue) {
  detail::queue_counter counter(broker);
  consumer_collector collector(timeout);
  std::optional registered = detail::consumer_collector_access::add(collector, worker, counter);
  auto scraped = std::async(std::launch::async, [&] { return text_of(collector); });
  ASSERT_TRUE(broker.answering.holds(1));
  registered.reset();
  EXPECT_FALSE(counter.wait_until_idle(0s));
  broker.answering.open();
  EXPECT_THAT(scraped.get(), HasSubstr("millrace_held_messages 0"));
}

TEST_F(consumer_figures, a_name_is_taken_until_its_registration_ends) {
  consumer_collector collector;
  std::optional registered = collector.add(worker, *jobs, "orders");
  EXPECT_THAT([&] { static_cast<void>(collector.add(worker, *jobs, "orders")); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("'orders'")));
  EXPECT_THAT(text_of(collector), HasSubstr("orders"));
  registered.reset();
  EXPECT_EQ(text_of(collector), "");
  registered = collector.add(worker, *jobs, "orders");
  EXPECT_THAT(text_of(collector), HasSubstr("orders"));
}

}  // namespace
}  // namespace millrace::test
