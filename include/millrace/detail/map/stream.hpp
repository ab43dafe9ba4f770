#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <list>
#include <stop_token>
#include <thread>
#include <utility>

#include <millrace/detail/map/batch.hpp>
#include <millrace/detail/map/batch_reader.hpp>
#include <millrace/detail/map/batch_runner.hpp>
#include <millrace/detail/map/batch_sizer.hpp>
#include <millrace/detail/map/batch_timer.hpp>
#include <millrace/detail/map/indexable.hpp>
#include <millrace/detail/map/mapping.hpp>
#include <millrace/detail/map/stream_control.hpp>
#include <millrace/detail/map/stream_window.hpp>
#include <millrace/detail/refusal.hpp>
#include <millrace/detail/thread_exit.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace::detail {

/// The reader's side of map and for_each: it starts batches, and consumes them in order.
///
/// `batches_` covers, without gaps, the elements that are read and not yet consumed. A batch's task
/// touches that batch, and nothing else that changes but `control_`. With a void `Result`, whatever
/// the function returns is dropped.
template <class Input, class Function, class Result>
class stream {
  using runner = batch_runner<Input, Function, Result>;
  using batch_type = batch<Input, Result>;

 public:
  using result = typename batch_type::result;

  stream(thread_pool& pool, Input input, Function function, std::size_t window, on_failure rule)
      : control_(rule),
        pool_(pool),
        function_(std::move(function)),
        reader_(std::move(input), control_),
        window_{.chosen = window} {}

  stream(const stream&) = delete;
  stream& operator=(const stream&) = delete;
  ~stream() { abandon(); }

  /// Waits for the next result. False at the end; throws if its turn has come.
  bool await_front() { return ready_ > 0 || await_batch(); }

  result& front() {
    await_front();
    return *front_->outcome;  // NOLINT(bugprone-unchecked-optional-access)
  }

  void pop() {
    if (await_front()) {
      std::exchange(front_, front_ + 1)->clear();
      if (--ready_ == 0) {
        retire_batch();
      }
    }
  }

  /// Consumes everything, for calls without results.
  void drain() {
    while (await_batch()) {
      retire_batch();
    }
  }

 private:
  using batch_list = std::list<batch_type>;

  // Consuming.

  bool await_batch() {
    if (has_ended_) {
      return false;
    }
    try {
      fill();
      throw_if_doomed();
      if (batches_.empty() || !batches_.front().is_started) {
        rethrow(start_error_ ? start_error_ : reader_.take_error());
        return false;
      }
      batch_type& first = batches_.front();
      await_task(first);
      throw_if_doomed();
      sizer_.record(first.cost());
      if (control_.remainders().any()) {
        take_back_remainders();
        fill();
      }
      ready_ = first.done;
      front_ = first.storage.get();
      return true;
    } catch (...) {
      abandon();
      throw;
    }
  }

  static void rethrow(const std::exception_ptr& error) {
    if (error) {
      std::rethrow_exception(error);
    }
  }

  void throw_if_doomed() {
    if (control_.is_doomed(consumed_)) {
      rethrow(control_.take_error());
    }
  }

  void await_task(batch_type& which) {
    future<void>& task = which.task;
    if (!task.valid()) {
      return;
    }
    if (!task.wait_for(patience())) {
      control_.stop_watching();
      task.wait();
    }
    if (which.done == 0) {
      task.get();  // It may have been discarded. Any other error is in `control_`, for its turn.
    }
    is_on_own_thread_ = is_on_own_thread_ || which.thread == std::this_thread::get_id();
  }

  void retire_batch() noexcept {
    consumed_ += batches_.front().done;
    batches_.pop_front();
    --started_;
    ready_ = 0;
  }

  // How long to watch batches before a wait without a limit. One of the pool's own threads does not
  // watch, since it may be the only one that can run what it waits for.
  std::chrono::nanoseconds patience() const noexcept {
    const bool has_batches = reader_.count() - consumed_ > batches_.size();
    return has_batches && !is_on_own_thread_ ? batch_timer::overdue : std::chrono::microseconds();
  }

  // Last first, so that a worker which a stop has freed finds nothing more to start.
  void abandon() noexcept {
    control_.doom_all();
    for (auto each = batches_.rbegin(); each != batches_.rend(); ++each) {
      if (each->task.valid()) {
        each->task.cancel();
      }
    }
    control_.request_stop();
    for (const batch_type& each : batches_) {
      if (each.task.valid()) {
        each.task.wait();
      }
    }
    batches_.clear();
    has_ended_ = true;
  }

  // Starting.

  // An element is read before its place is taken, since reading may itself need a place.
  void fill() {
    if (!is_on_own_thread_ && !control_.is_watched() && sizer_.size() > 1) {
      control_.start_watching();
    }
    try {
      while (!start_error_ && start_next()) {
      }
    } catch (...) {
      start_error_ = caught_exception();
    }
  }

  bool start_next() {
    take_back_remainders();
    const bool looks = started_since_look_ >= between_looks;
    if (looks) {
      look_at_pool();
    }
    const bool must_read = next_ == batches_.end();
    if (control_.is_doomed(must_read ? reader_.count() : next_->first) ||
        started_ >= window_.most_batches() || has_cheap_backlog()) {
      return false;
    }
    const std::size_t size = batch_size();
    if (must_read) {
      if (window_room(size) < size || !reader_.append_to(batches_, size)) {
        return false;
      }
      next_ = std::prev(batches_.end());
    }
    if (next_->size > size) {
      split(next_, size);
    }
    if (!start(*next_, size)) {
      return false;
    }
    started_since_look_ = (looks ? 0 : started_since_look_) + next_->size;
    skip_started();
    return true;
  }

  // The pool may be resized meanwhile.
  void look_at_pool() {
    const pool_stats now = pool_.stats();
    window_.threads = now.max_threads;
    window_.has_rate = now.rate.starts.has_value();
    control_.set_has_rate(window_.has_rate);
  }

  // The sizer learns only from what is consumed, so a wide window is not filled with cheap
  // elements one by one.
  bool has_cheap_backlog() const {
    return started_ >= std::max<std::size_t>(window_.usual_batches(), 2 * batch_sizer::warm_up) &&
           is_finished(batches_.front()) && batch_sizer::is_cheap(batches_.front().cost());
  }

  static bool is_finished(const batch_type& started) {
    return !started.task.valid() || started.task.wait_for({});
  }

  // Results wait while the reader is blocked in the input. So it reads ahead by only a share of
  // what has come quickly, and after a pause it catches up first.
  std::size_t batch_size() const noexcept {
    std::uint64_t wanted = sizer_.size();
    if constexpr (!indexable<Input>) {
      constexpr std::uint64_t most_held = 1024;
      const bool is_catching_up = consumed_ < reader_.count_at_last_pause();
      const std::uint64_t share = sizer_.cheap_in_a_row() / (4 * window_.usual_batches());
      wanted = is_catching_up ? 1 : std::min({wanted, share, most_held});
    }
    return window_.fit(static_cast<std::size_t>(wanted));
  }

  std::uint64_t window_room(std::size_t size) const noexcept {
    const std::uint64_t most = window_.most_elements(size);
    return most - std::min(most, reader_.count() - consumed_);
  }

  void split(typename batch_list::iterator whole, std::size_t kept) {
    batches_.emplace(std::next(whole), *whole, kept);
  }

  void skip_started() noexcept {
    for (; next_ != batches_.end() && next_->is_started; ++next_) {
      ++started_;
    }
  }

  void take_back_remainders() {
    if (!control_.remainders().any()) {
      return;
    }
    for (auto each = batches_.begin(); each != batches_.end(); ++each) {
      if (each->has_remainder.load(std::memory_order_acquire)) {
        split(each, each->done);
        each->has_remainder.store(false, std::memory_order_relaxed);
        control_.remainders().take_back();
        next_ = batches_.begin();
        started_ = 0;
      }
    }
    skip_started();
  }

  // False if the front is the better thing to wait for.
  bool start(batch_type& next, std::size_t size) {
    permit place = pool_.try_reserve();
    if (place.status() == admission::full) {
      if (started_ > 0 && is_finished(batches_.front())) {
        return false;
      }
      place = await_place();
    }
    if (place) {
      submit(std::move(place), next, size);
      return true;
    }
    if (place.status() != admission::full) {
      throw refusal(pool_.name(), place.status());
    }
    is_on_own_thread_ = true;  // Only the pool's own threads are told `full` when they ask to wait.
    if (started_ > 0) {
      return false;
    }
    run_here(next);
    return true;
  }

  permit await_place() {
    permit place;
    if (const auto limit = patience(); limit.count() > 0) {
      place = pool_.try_reserve(limit);
    }
    if (!place) {
      control_.stop_watching();
      place = pool_.try_reserve(std::stop_token());
    }
    return place;
  }

  // The one place where calls are made without a task.
  void run_here(batch_type& next) {
    pool_access::await_start(pool_);
    next.is_started = true;
    runner(function_, control_, next).run(next.size);
  }

  void submit(permit place, batch_type& next, std::size_t size) {
    if constexpr (!indexable<Input>) {
      const auto most = static_cast<std::size_t>(
          std::min<std::uint64_t>({size, next.room, next.size + window_room(size)}));
      if (next.size == 1 && most > 1 && &next == &batches_.back()) {
        growing_count& growth = next.growth.emplace();
        submit_task(std::move(place), next, most);
        if (!reader_.grow(next, growth, most)) {
          split(next_, next.size - 1);
        }
        return;
      }
    }
    submit_task(std::move(place), next, next.size);
  }

  // A token costs an allocation, so a task takes one only if it has a use for it.
  void submit_task(permit place, batch_type& next, std::size_t size) {
    const auto run = [this, &next, size] { runner(function_, control_, next).run(size); };
    if (maps_with_token<Function, Input> || size > 1) {
      next.task = std::move(place).submit([this, run](const std::stop_token& pool_stop) {
        const std::stop_callback forward(pool_stop, [this] { control_.request_stop(); });
        run();
      });
    } else {
      next.task = std::move(place).submit(run);
    }
    next.is_started = true;
  }

  static constexpr std::size_t between_looks = 64;  // In elements.

  stream_control control_;
  thread_pool& pool_;
  const Function function_;
  batch_reader<Input, Result> reader_;

  batch_sizer sizer_;
  stream_window window_;
  std::size_t started_since_look_ = between_looks;
  bool is_on_own_thread_ = false;  // As far as is known.

  batch_list batches_;  // A list, since tasks refer to its elements and remainders go in between.
  typename batch_list::iterator next_ = batches_.end();  // The first that is not started.
  std::size_t started_ = 0;                              // Those before `next_`.
  std::exception_ptr start_error_;  // Its turn comes at the first batch that is not started.

  std::uint64_t consumed_ = 0;  // The elements of the batches that have been retired.
  typename batch_type::slot* front_ = nullptr;
  std::size_t ready_ = 0;  // The results from `front_` on, all in the first batch.
  bool has_ended_ = false;
};

}  // namespace millrace::detail
