#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <variant>

#include <millrace/detail/refusal.hpp>
#include <millrace/detail/thread_exit.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace::detail {

/// An element that stays valid while the input moves on, copied out if need be.
template <class Range>
struct held_element {
  using value = std::ranges::range_value_t<Range>;

  explicit held_element(std::ranges::iterator_t<Range>& position) : element(read(position)) {}

  static value read(std::ranges::iterator_t<Range>& position) {
    if constexpr (std::constructible_from<value, std::ranges::range_reference_t<Range>>) {
      return value(*position);
    } else {
      return std::ranges::iter_move(position);
    }
  }

  value&& get() noexcept { return std::move(element); }

  value element;
};

template <std::ranges::forward_range Range>
  requires std::is_reference_v<std::ranges::range_reference_t<Range>>
struct held_element<Range> {
  using reference = std::ranges::range_reference_t<Range>;

  explicit held_element(std::ranges::iterator_t<Range>& from)
      : position(from), element(*position) {}

  reference get() noexcept { return static_cast<reference>(element); }

  std::ranges::iterator_t<Range> position;  // Some, such as a regex_iterator, hold the element.
  reference element;
};

template <class Range>
using argument_from = decltype(std::declval<held_element<Range>&>().get());

template <class Function, class Range>
concept maps_with_token = std::invocable<const Function&, argument_from<Range>, std::stop_token>;

template <class Function, class Range>
concept mapping =
    std::ranges::input_range<Range> &&
    (maps_with_token<Function, Range> || std::invocable<const Function&, argument_from<Range>>);

/// As task_error.
template <class Function, std::ranges::input_range Range>
  requires(!mapping<Function, Range>)
using mapping_error =
    std::conditional_t<std::invocable<Function&, argument_from<Range>>,
                       struct the_function_must_be_callable_as_const,
                       struct the_function_must_take_an_element_and_optionally_a_stop_token>;

template <class Function, class Range>
using mapped = std::remove_cvref_t<typename std::conditional_t<
    maps_with_token<Function, Range>,
    std::invoke_result<const Function&, argument_from<Range>, std::stop_token>,
    std::invoke_result<const Function&, argument_from<Range>>>::type>;

enum class on_failure { stop_later_calls, stop_all_calls };

/// The window of calls behind map and for_each. A call's task touches its own entry, and nothing
/// else that changes but `failed_` and `stop_`.
template <class Input, class Function>
class stream {
  static constexpr bool has_result = !std::is_void_v<mapped<Function, Input>>;

 public:
  using result = std::conditional_t<has_result, mapped<Function, Input>, std::monostate>;

  stream(thread_pool& pool, Input input, Function function, std::size_t window, on_failure rule)
      : pool_(pool),
        input_(std::move(input)),
        function_(std::move(function)),
        chosen_window_(window),
        rule_(rule) {}

  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { abandon(); }

  /// Waits for the next result. False at the end; throws if its turn has come.
  bool await_front() {
    if (front_is_ready_) {
      return true;
    }
    try {
      fill();
      if (calls_.empty()) {
        rethrow(std::exchange(input_error_, nullptr));
        return false;
      }
      if (calls_.front().task.valid()) {
        calls_.front().task.get();
      }
      const std::uint64_t failed = failed_.load(std::memory_order_relaxed);
      if (is_doomed(calls_.front(), failed)) {
        call& culprit = calls_[failed - calls_.front().number];
        wait_for_task(culprit);
        std::rethrow_exception(culprit.error);
      }
    } catch (...) {
      abandon();
      throw;
    }
    return front_is_ready_ = true;
  }

  result& front() {
    await_front();
    return *calls_.front().outcome;  // NOLINT(bugprone-unchecked-optional-access)
  }

  void pop() {
    if (await_front()) {
      calls_.pop_front();
      --started_;
      front_is_ready_ = false;
    }
  }

 private:
  static constexpr std::uint64_t none = UINT64_MAX;

  struct call {
    call(std::uint64_t serial, std::ranges::iterator_t<Input>& position)
        : number(serial), argument(position) {}

    std::uint64_t number;
    held_element<Input> argument;
    std::optional<result> outcome;
    std::exception_ptr error;
    future<void> task;  // Not valid if the call ran on the reader's stack.
  };

  static void rethrow(const std::exception_ptr& error) {
    if (error) {
      std::rethrow_exception(error);
    }
  }

  static void wait_for_task(const call& which) {
    if (which.task.valid()) {
      which.task.wait();
    }
  }

  bool is_doomed(const call& which, std::uint64_t failed) const noexcept {
    return failed != none && (which.number >= failed || rule_ == on_failure::stop_all_calls);
  }

  // An element is read before its place is taken, since reading may itself need a place.
  void fill() {
    try {
      while (failed_.load(std::memory_order_relaxed) == none &&
             (started_ < calls_.size() || read_next()) && start(calls_.back())) {
        ++started_;
      }
    } catch (...) {
      input_error_ = caught_exception();
      input_ended_ = true;
      if (started_ < calls_.size()) {
        calls_.pop_back();
      }
    }
  }

  bool read_next() {
    if (input_ended_ || calls_.size() >= window_) {
      return false;
    }
    if (position_) {
      ++*position_;
    } else {
      position_.emplace(std::ranges::begin(input_));
    }
    input_ended_ = *position_ == std::ranges::end(input_);
    if (input_ended_) {
      return false;
    }
    constexpr std::uint64_t between_looks = 64;  // The pool may be resized meanwhile.
    if (elements_read_ % between_looks == 0) {
      window_ = chosen_window_ != 0 ? chosen_window_ : 4 * pool_.stats().max_threads;
    }
    calls_.emplace_back(elements_read_++, *position_);
    return true;
  }

  // False if the front is the better thing to wait for.
  bool start(call& next) {
    permit place = pool_.try_reserve();
    if (place.status() == admission::full) {
      const future<void>& first = calls_.front().task;
      if (started_ > 0 && (!first.valid() || first.wait_for({}))) {
        return false;
      }
      place = pool_.try_reserve(std::stop_token());
    }
    if (place) {
      next.task = std::move(place).submit(make_task(next));
    } else if (place.status() != admission::full) {
      throw refusal(pool_.name(), place.status());
    } else if (started_ == 0) {
      run(next);  // Only the pool's own threads are told `full` when they ask to wait.
    } else {
      return false;
    }
    return true;
  }

  auto make_task(call& next) {
    if constexpr (maps_with_token<Function, Input>) {
      return [this, &next](const std::stop_token& pool_stop) {
        const std::stop_callback forward(pool_stop, [this] { stop_.request_stop(); });
        run(next);
      };
    } else {
      return [this, &next] { run(next); };
    }
  }

  // Only the end of the thread unwinds through this.
  void run(call& self) {
    if (is_doomed(self, failed_.load(std::memory_order_relaxed))) {
      return;
    }
    try {
      if constexpr (has_result) {
        self.outcome.emplace(invoke(self));
      } else {
        invoke(self);
      }
    } catch (...) {
      const std::exception_ptr error = std::current_exception();
      fail(self, error ? error : thread_exit_error());
      if (!error) {
        throw;
      }
    }
  }

  void fail(call& self, std::exception_ptr error) noexcept {
    self.error = std::move(error);
    std::uint64_t failed = failed_.load(std::memory_order_relaxed);
    while (!is_doomed(self, failed) &&
           !failed_.compare_exchange_weak(failed, self.number, std::memory_order_relaxed)) {
    }
    if (rule_ == on_failure::stop_all_calls) {
      stop_.request_stop();
    }
  }

  decltype(auto) invoke(call& self) const {
    if constexpr (maps_with_token<Function, Input>) {
      return std::invoke(function_, self.argument.get(), stop_.get_token());
    } else {
      return std::invoke(function_, self.argument.get());
    }
  }

  // Last first, so that a worker which a stop has freed finds nothing more to start.
  void abandon() noexcept {
    for (auto each = calls_.rbegin(); each != calls_.rend(); ++each) {
      if (each->task.valid()) {
        each->task.cancel();
      }
    }
    stop_.request_stop();
    for (const call& each : calls_) {
      wait_for_task(each);
    }
    calls_.clear();
    started_ = 0;
    input_ended_ = true;
    input_error_ = nullptr;
  }

  thread_pool& pool_;
  Input input_;
  const Function function_;
  const std::size_t chosen_window_;
  const on_failure rule_;

  // The number of the call whose exception is to be thrown. Relaxed: the reader learns of a call's
  // writes, this one included, through the call's future.
  std::atomic<std::uint64_t> failed_{none};
  std::stop_source stop_;

  std::optional<std::ranges::iterator_t<Input>> position_;  // At the last element read.
  std::uint64_t elements_read_ = 0;
  bool input_ended_ = false;
  std::exception_ptr input_error_;  // Its turn comes after the calls'.

  std::deque<call> calls_;   // A deque, since tasks refer to its elements.
  std::size_t started_ = 0;  // All of the calls, or all but the last.
  std::size_t window_ = 1;
  bool front_is_ready_ = false;
};

}  // namespace millrace::detail
