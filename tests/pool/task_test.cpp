// The callables that a pool takes, and what happens when the user's code throws.

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

struct alignas(256) over_aligned {
  bool is_intact() const { return reinterpret_cast<std::uintptr_t>(this) % 256 == 0; }
};

struct large {
  large() { std::iota(values.begin(), values.end(), 0); }
  bool is_intact() const { return values == large().values; }
  std::array<int, 1000> values{};
};

struct self_referring {
  self_referring() = default;
  self_referring(self_referring&& /*other*/) noexcept {}
  bool is_intact() const { return self == this; }
  const self_referring* self = this;
};

struct move_only {
  bool is_intact() const { return owned && *owned == 7; }
  std::unique_ptr<int> owned = std::make_unique<int>(7);
};

using capture_types = testing::Types<over_aligned, large, self_referring, move_only>;
template <class Capture>
class any_capture : public testing::Test {};
TYPED_TEST_SUITE(any_capture, capture_types, );

TYPED_TEST(any_capture, arrives_intact) {
  tally intact;
  thread_pool pool(1);
  const auto make = [&] {
    return [&intact, capture = TypeParam()] {
      if (capture.is_intact()) {
        intact.add();
      }
    };
  };
  pool.post(make());
  pool.post(make(), {.weight = 1});
  pool.post(task(make()));
  pool.submit(make()).get();
  EXPECT_EQ(intact.count(), 4);
}

int plain_function() {
  return 9;
}

TEST(tasks, a_function_runs_and_an_lvalue_is_copied) {
  thread_pool pool(1);
  EXPECT_EQ(pool.submit(plain_function).get(), 9);
  auto named = [text = std::string(100, 'x')] { return text.size(); };
  EXPECT_EQ(pool.submit(named).get(), 100);
  EXPECT_EQ(named(), 100);
}

TEST(tasks, an_empty_function_is_refused) {
  thread_pool pool(1);
  void (*const null)() = nullptr;
  const auto empty = throws_naming<std::invalid_argument>("empty");
  EXPECT_THAT([&] { pool.post(std::function<void()>{}); }, empty);
  EXPECT_THAT([&] { pool.post(task{}); }, empty);
  EXPECT_THAT([&] { std::ignore = pool.submit(null); }, empty);
  EXPECT_THAT([&] { std::ignore = pool.try_post(null); }, empty);
  EXPECT_THAT([&] { pool.reserve().post(null); }, empty);
  EXPECT_EQ(at_rest(pool).reserved, 0);
}

template <class F>
constexpr bool can_post = requires(thread_pool& pool, F work) { pool.post(work); };
static_assert(can_post<void (*)()> && !can_post<void (*)(int)> && !can_post<task>);

struct throws_when_moved {
  throws_when_moved() = default;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  throws_when_moved(throws_when_moved&& /*other*/) { throw std::range_error("move"); }
  void operator()() const {}
};

TEST(errors, a_throwing_move_constructor_reaches_the_submitter_and_leaks_no_place) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  for (int round = 0; round < 3000; ++round) {
    EXPECT_THROW(pool.post(throws_when_moved{}), std::range_error);
    EXPECT_THROW(std::ignore = pool.submit(throws_when_moved{}, {.weight = 1}), std::range_error);
    EXPECT_THROW(pool.reserve().post(throws_when_moved{}), std::range_error);
  }
  EXPECT_EQ(fill(pool, held), 2);
  held.open();
  EXPECT_EQ(at_rest(pool).bytes, 0);
}

// An error hook that keeps the messages.
class error_log {
 public:
  auto hook() {
    return [this](const std::exception_ptr& error) {
      try {
        std::rethrow_exception(error);
      } catch (const std::exception& known) {
        const std::scoped_lock lock(mutex_);
        messages.emplace_back(known.what());
      }
    };
  }

  std::vector<std::string> messages;

 private:
  std::mutex mutex_;
};

auto throwing(const char* message) {
  return [message](auto&&...) { throw std::runtime_error(message); };
}

TEST(errors, a_posted_tasks_exception_goes_to_the_hook_and_costs_no_worker) {
  error_log log;
  thread_pool pool({.max_threads = 1, .hooks = {.on_error = log.hook()}});
  const auto worker = [] { return std::this_thread::get_id(); };
  const auto before = pool.submit(worker).get();
  pool.post(throwing("task"));
  EXPECT_EQ(pool.submit(worker).get(), before);
  EXPECT_THAT(log.messages, testing::ElementsAre("task"));
  EXPECT_EQ(at_rest(pool).failed, 1);
}

TEST(errors, go_to_standard_error_by_default_and_when_the_hook_throws) {
  testing::internal::CaptureStderr();
  thread_pool({.name = "io"}).post(throwing("first"));
  thread_pool({.hooks = {.on_error = throwing("hook")}}).post(throwing("second"));
  thread_pool(1).post([] { throw 1; });
  using testing::HasSubstr;
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("'io': uncaught exception: first"), HasSubstr("threw: hook"),
                    HasSubstr("second"), HasSubstr("not a std::exception")));
}

TEST(hooks, run_in_order_and_one_that_throws_changes_nothing_else) {
  error_log log;
  {
    thread_pool pool({.max_threads = 1,
                      .hooks = {.on_thread_start = throwing("start"),
                                .on_thread_stop = throwing("stop"),
                                .before_task = throwing("before"),
                                .after_task = throwing("after"),
                                .on_error = log.hook()}});
    pool.post(throwing("task"));
    EXPECT_EQ(pool.submit([] { return 1; }).get(), 1);
    EXPECT_EQ(at_rest(pool).threads, 1);
  }
  EXPECT_THAT(log.messages,
              testing::ElementsAre("start", "before", "task", "after", "before", "after", "stop"));
}

TEST(hooks, and_destructors_may_call_the_pool) {
  tally calls;
  thread_pool* self = nullptr;
  const auto call_pool = [&](auto&&...) {
    std::ignore = self->stats();
    calls.add();
  };
  gate held;
  thread_pool pool({.max_threads = 1,
                    .queue_capacity = 1,
                    .when_full = overflow::drop_oldest{},
                    .hooks = {.on_thread_start = call_pool, .on_discard = call_pool}});
  self = &pool;
  occupy(pool, held);
  for (int i = 0; i < 2; ++i) {
    pool.post([guard = std::shared_ptr<void>(nullptr, call_pool)] {});
  }
  held.open();
  EXPECT_TRUE(calls.reaches(4));
}

}  // namespace
}  // namespace millrace::test
