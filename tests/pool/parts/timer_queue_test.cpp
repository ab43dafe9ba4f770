#include "pool/timer_queue.hpp"

#include <chrono>
#include <deque>
#include <map>
#include <random>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

TEST(timer_queue, gives_what_is_due_by_time_and_then_by_arrival_whatever_is_erased) {
  using model_type = std::multimap<port::time_point, timer_node*>;
  std::mt19937 random(static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed()));
  const auto any_time = [&] { return port::time_point(std::chrono::seconds(random() % 50)); };
  std::deque<timer_node> nodes;
  model_type model;
  timer_queue<timer_node> timers;
  for (int step = 0; step < 20'000; ++step) {
    if (const auto choice = random() % 8; choice < 4) {
      const auto added = model.emplace(any_time(), &nodes.emplace_back());
      timers.reserve(model.size());
      timers.push(*added->second, added->first);
    } else if (choice < 6 && !nodes.empty()) {
      timer_node& any = nodes[nodes.size() - 1 - (random() % nodes.size() % 100)];
      timers.erase(any);
      std::erase_if(model, [&](const auto& each) { return each.second == &any; });
    } else {
      const port::time_point now = any_time();
      const bool is_due = !model.empty() && model.begin()->first <= now;
      ASSERT_EQ(timers.pop_due(now), is_due ? model.extract(model.begin()).mapped() : nullptr);
    }
    ASSERT_EQ(timers.size(), model.size());
    ASSERT_EQ(timers.next_due(), model.empty() ? port::never : model.begin()->first);
  }
}

}  // namespace
}  // namespace millrace::detail
