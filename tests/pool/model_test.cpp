// Random operations on a pool whose one worker is held up, checked against a plain model.
// A failure names its seed; --gtest_filter=*/<seed> replays it.

#include <algorithm>
#include <list>
#include <numeric>
#include <random>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

class against_the_model : public testing::TestWithParam<unsigned> {
 protected:
  struct modelled_task {
    int id;
    task_options options;
    future<void> result;
  };

  against_the_model() { occupy(pool_, held_); }
  void TearDown() override { held_.open(); }

  void step() {
    const task_options options{.weight = below(3) == 0 ? below(50) : 0,
                               .priority = static_cast<int>(below(3))};
    switch (below(10)) {
      case 0:
        return reserve(options);
      case 1:
        return spend_or_drop_a_permit();
      case 2:
        return cancel_one();
      case 3:
        return resize();
      default:
        return submit(options);
    }
  }

  void expect_same_state() const {
    const pool_stats actual = pool_.stats();
    EXPECT_EQ(actual.queued, queue_.size());
    EXPECT_EQ(actual.reserved, permits_.size());
    EXPECT_EQ(actual.bytes, bytes());
  }

  // Ends by draining the pool or by having it hand its tasks back. The order is the same.
  void expect_same_order() {
    if (prioritised_) {
      queue_.sort(
          [](const auto& a, const auto& b) { return a.options.priority > b.options.priority; });
    }
    if (below(2) == 0) {
      for (task& each : pool_.shutdown_now()) {
        each();
      }
    }
    held_.open();
    at_rest(pool_);
    std::vector<int> expected;
    std::ranges::transform(queue_, std::back_inserter(expected), &modelled_task::id);
    EXPECT_EQ(ran_, expected);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::size_t bytes() const {
    std::size_t total = 0;
    for (const auto& each : queue_) {
      total += each.options.weight;
    }
    for (const auto& each : permits_) {
      total += each.second.weight;
    }
    return total;
  }

  admission verdict_on(task_options options) const {
    if (options.weight > budget_) {
      return admission::too_heavy;
    }
    const bool fits = queue_.size() + permits_.size() < capacity_ &&
                      (options.weight == 0 || bytes() + options.weight <= budget_);
    return fits ? admission::accepted : admission::full;
  }

  auto recording(int id) {
    return [this, id] { ran_.push_back(id); };
  }

  void submit(task_options options) {
    modelled_task added{.id = next_id_++, .options = options, .result = {}};
    const auto refusal =
        refusal_of([&] { added.result = pool_.submit(recording(added.id), options); });
    while (drops_ && verdict_on(options) == admission::full && !queue_.empty()) {
      EXPECT_EQ(fate_of(queue_.front().result), discard_reason::dropped);
      queue_.pop_front();
    }
    const admission expected = verdict_on(options);
    if (expected == admission::accepted) {
      EXPECT_EQ(refusal, std::nullopt);
      queue_.push_back(std::move(added));
    } else if (drops_ && expected == admission::full) {
      EXPECT_EQ(fate_of(added.result), discard_reason::dropped);
    } else {
      EXPECT_EQ(refusal, expected);
    }
  }

  void reserve(task_options options) {
    permit place = pool_.try_reserve(options);
    EXPECT_EQ(place.status(), verdict_on(options));
    if (place) {
      permits_.emplace_back(std::move(place), options);
    }
  }

  void spend_or_drop_a_permit() {
    if (permits_.empty()) {
      return;
    }
    auto& [place, options] = permits_.front();
    if (below(2) == 0) {
      const int id = next_id_++;
      queue_.push_back(
          {.id = id, .options = options, .result = std::move(place).submit(recording(id))});
    }
    permits_.pop_front();
  }

  void cancel_one() {
    if (!queue_.empty()) {
      const auto chosen =
          std::next(queue_.begin(), static_cast<std::ptrdiff_t>(below(queue_.size())));
      EXPECT_TRUE(chosen->result.cancel());
      queue_.erase(chosen);
    }
  }

  void resize() {
    capacity_ = below(40);
    budget_ = 1 + below(200);
    pool_.resize({.queue_capacity = capacity_, .byte_budget = budget_});
  }

  std::mt19937 random_{GetParam()};
  const bool prioritised_ = GetParam() % 2 == 0;
  const bool drops_ = GetParam() % 4 < 2;
  std::size_t capacity_ = 8;
  std::size_t budget_ = 100;
  int next_id_ = 0;
  std::vector<int> ran_;
  gate held_;
  thread_pool pool_{
      {.max_threads = 1,
       .queue_capacity = capacity_,
       .byte_budget = budget_,
       .when_full = drops_ ? overflow::policy(overflow::drop_oldest{}) : overflow::reject{},
       .make_queue = prioritised_ ? make_priority_queue : nullptr}};
  std::list<modelled_task> queue_;
  std::list<std::pair<permit, task_options>> permits_;
};

TEST_P(against_the_model, the_pool_gives_the_same_answers_and_the_same_order) {
  for (int steps = 0; steps < 12'000 && !HasFailure(); ++steps) {
    step();
    expect_same_state();
  }
  expect_same_order();
}

INSTANTIATE_TEST_SUITE_P(seed, against_the_model, testing::Range(0U, 12U));

}  // namespace
}  // namespace millrace::test
