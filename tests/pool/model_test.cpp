// Random operations on a pool whose one worker is held up, checked against a plain model. No delay
// passes and no rate recovers while it runs, and half of the seeds use neither those nor keys.
// A failure names its seed; --gtest_filter=*/<seed> replays it.

#include <algorithm>
#include <array>
#include <list>
#include <random>
#include <tuple>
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
    int turn = 0;  // When it entered the run queue; 0 while it waits for its key.
  };

  against_the_model() { occupy(pool_, held_); }
  void TearDown() override { held_.open(); }

  void step() {
    task_options options{.weight = below(3) == 0 ? below(50) : 0,
                         .priority = static_cast<int>(below(3))};
    if (schedules_) {
      options.key = below(3) == 0 ? task_key() : task_key(below(4));
      options.delay = below(12) == 0 ? 1h : 0h;
    }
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
    const auto behind_keys =
        static_cast<std::size_t>(std::ranges::count(queue_, 0, &modelled_task::turn));
    const std::size_t runnable = queue_.size() - behind_keys;
    EXPECT_EQ(actual.queued, queue_.size() + delayed_.size());
    EXPECT_EQ(actual.delayed, delayed_.size());
    EXPECT_EQ(actual.waiting_for_key, behind_keys);
    EXPECT_EQ(actual.waiting_for_rate, has_rate_ ? runnable - std::min(runnable, burst - 1) : 0);
    EXPECT_EQ(actual.keys, keys());
    EXPECT_EQ(actual.reserved, permits_.size());
    EXPECT_EQ(actual.bytes, bytes());
  }

  // Ends by draining the pool or by having it hand its tasks back.
  void expect_same_order() {
    std::vector<int> expected;
    if (below(2) == 0) {
      for (task& each : pool_.shutdown_now()) {
        each();
      }
      while (!queue_.empty()) {
        const auto next = next_to_start();
        expected.push_back(next->id);
        queue_.erase(next);
      }
      std::ranges::transform(delayed_, std::back_inserter(expected), &modelled_task::id);
      held_.open();
    } else {
      const std::size_t within_rate = std::min(queue_.size(), burst - 1);
      while (!queue_.empty()) {
        const auto next = next_to_start();
        expected.push_back(next->id);
        remove(next);
      }
      pool_.shutdown();
      for (modelled_task& each : delayed_) {
        EXPECT_EQ(fate_of(each.result), discard_reason::not_due);
      }
      held_.open();
      if (has_rate_) {
        EXPECT_TRUE(comes_to(pool_, &pool_stats::completed, 1 + within_rate));
        pool_.resize({.rate = {.starts = unbounded}});
      }
    }
    at_rest(pool_);
    EXPECT_EQ(ran_, expected);
  }

 private:
  using task_list = std::list<modelled_task>;
  static constexpr std::size_t burst = 4;  // The worker's own task has used one.

  std::size_t below(std::size_t limit) { return random_() % limit; }

  // Over all that holds a place.
  template <class Measure>
  std::size_t sum(Measure measure) const {
    std::size_t total = 0;
    for (const task_list* list : {&queue_, &delayed_}) {
      for (const auto& each : *list) {
        total += measure(each.options);
      }
    }
    for (const auto& each : permits_) {
      total += measure(each.second);
    }
    return total;
  }

  std::size_t bytes() const {
    return sum([](const task_options& each) { return each.weight; });
  }

  std::size_t places_of(const task_key& key) const {
    return sum([&](const task_options& each) { return each.key == key ? 1U : 0U; });
  }

  std::size_t keys() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(std::array{0, 1, 2, 3}, [&](int key) { return places_of(key) > 0; }));
  }

  bool is_full(const task_key& key) const { return key && places_of(key) >= key_places_; }

  admission verdict_on(const task_options& options) const {
    if (options.weight > budget_) {
      return admission::too_heavy;
    }
    const bool fits = queue_.size() + delayed_.size() + permits_.size() < capacity_ &&
                      (options.weight == 0 || bytes() + options.weight <= budget_) &&
                      !is_full(options.key);
    return fits ? admission::accepted : admission::full;
  }

  task_list::iterator first_of(const task_key& key) {
    return std::ranges::find(queue_, key, [](const auto& each) { return each.options.key; });
  }

  void accept(modelled_task added) {
    if (added.options.delay != interval{}) {
      delayed_.push_back(std::move(added));
      return;
    }
    const bool waits = added.options.key && first_of(added.options.key) != queue_.end();
    added.turn = waits ? 0 : ++turns_;
    queue_.push_back(std::move(added));
  }

  void remove(task_list::iterator gone) {
    const task_key key = gone->options.key;
    queue_.erase(gone);
    if (const auto next = first_of(key); next != queue_.end() && next->turn == 0) {
      next->turn = ++turns_;
    }
  }

  // Those that wait for their key come last, by age.
  task_list::iterator next_to_start() {
    return std::ranges::min_element(queue_, {}, [this](const modelled_task& each) {
      const bool waits = each.turn == 0;
      return std::tuple(waits, prioritised_ && !waits ? -each.options.priority : 0, each.turn);
    });
  }

  auto recording(int id) {
    return [this, id] { ran_.push_back(id); };
  }

  void submit(const task_options& options) {
    modelled_task added{.id = next_id_++, .options = options, .result = {}};
    const auto refusal =
        refusal_of([&] { added.result = pool_.submit(recording(added.id), options); });
    while (drops_ && verdict_on(options) == admission::full) {
      const auto oldest = is_full(options.key) ? first_of(options.key) : queue_.begin();
      if (oldest == queue_.end()) {
        break;
      }
      ASSERT_EQ(fate_of(oldest->result), discard_reason::dropped);
      remove(oldest);
    }
    const admission expected = verdict_on(options);
    if (expected == admission::accepted) {
      EXPECT_EQ(refusal, std::nullopt);
      accept(std::move(added));
    } else if (drops_ && expected == admission::full) {
      EXPECT_EQ(fate_of(added.result), discard_reason::dropped);
    } else {
      EXPECT_EQ(refusal, expected);
    }
  }

  void reserve(const task_options& options) {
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
      accept({.id = id, .options = options, .result = std::move(place).submit(recording(id))});
    }
    permits_.pop_front();
  }

  void cancel_one() {
    task_list& from = below(2) == 0 && !delayed_.empty() ? delayed_ : queue_;
    if (!from.empty()) {
      const auto chosen = std::next(from.begin(), static_cast<std::ptrdiff_t>(below(from.size())));
      EXPECT_TRUE(chosen->result.cancel());
      &from == &queue_ ? remove(chosen) : void(from.erase(chosen));
    }
  }

  void resize() {
    capacity_ = below(40);
    budget_ = 1 + below(200);
    key_places_ = below(3) == 0 ? unbounded : 1 + below(6);
    pool_.resize(
        {.queue_capacity = capacity_, .byte_budget = budget_, .per_key = {.places = key_places_}});
  }

  std::mt19937 random_{GetParam()};
  const bool prioritised_ = GetParam() % 2 == 0;
  const bool drops_ = GetParam() % 4 < 2;
  const bool schedules_ = GetParam() % 8 < 4;
  const bool has_rate_ = schedules_ && GetParam() % 16 < 8;
  std::size_t key_places_ = unbounded;
  int turns_ = 0;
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
       .make_queue = prioritised_ ? make_priority_queue : nullptr,
       .rate = {.starts = has_rate_ ? 1 : unbounded, .per = 1h, .burst = burst}}};
  task_list queue_;  // By age.
  task_list delayed_;
  std::list<std::pair<permit, task_options>> permits_;
};

TEST_P(against_the_model, the_pool_gives_the_same_answers_and_the_same_order) {
  for (int steps = 0; steps < 12'000 && !HasFailure(); ++steps) {
    step();
    expect_same_state();
  }
  expect_same_order();
}

INSTANTIATE_TEST_SUITE_P(seed, against_the_model, testing::Range(0U, 32U));

}  // namespace
}  // namespace millrace::test
