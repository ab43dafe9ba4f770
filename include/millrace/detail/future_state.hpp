#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <millrace/detail/atomic.hpp>
#include <millrace/detail/block_cache.hpp>
#include <millrace/detail/callable.hpp>
#include <millrace/interval.hpp>
#include <millrace/outcomes.hpp>

namespace millrace {
class task;
}

namespace millrace::detail {

class pool_core;
struct scheduled_task;

/// The state that a submitted task shares with its future, and with the pool's scheduler if it has
/// a key or a delay. It lives until all have let go.
///
///     loose <-> queued
///        \       /
///         claimed -> settling -> ready
///
/// A queued task holds a place in its pool; a loose one is in somebody's hands. Whoever moves the
/// state to `claimed` owns the callable and the place, and must take it on to `ready`. That may be
/// a worker, a canceller, or a task that waits for its own child. An entry left in the pool's
/// queue for a task that somebody else claimed is a tombstone.
class future_state : public block_allocated {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// Called once, when the future is ready.
  struct continuation {
    void (*resume)(void* argument) noexcept = nullptr;
    void* argument = nullptr;

    void operator()() const noexcept { resume(argument); }
  };

  struct future_releaser {
    void operator()(future_state* state) const noexcept { state->release(held_by_future); }
  };
  struct task_releaser {
    void operator()(future_state* state) const noexcept { state->release_from_task(); }
  };
  struct scheduler_releaser {
    void operator()(future_state* state) const noexcept { state->release(held_by_scheduler); }
  };

  struct traits {
    bool takes_token = false;  ///< Whether it needs a stop source of its own.
    bool has_future = true;
  };

  future_state(const future_state&) = delete;
  future_state& operator=(const future_state&) = delete;
  virtual ~future_state() = default;

  // The future's side.
  [[nodiscard]] bool is_ready() const noexcept { return current_phase() == ready; }
  bool wait_for(interval limit) { return is_ready() || run_or_await(limit); }
  bool cancel();
  void rethrow_if_failed() {
    if (discarded_ || error_) {
      rethrow();
    }
  }
  /// Requires that it is ready.
  [[nodiscard]] std::optional<discard_reason> why_discarded() const noexcept { return discarded_; }
  /// False, and `next` is never called, if the future is ready already. One continuation at most.
  [[nodiscard]] bool continue_with(continuation next) noexcept;

  // The pool's side.
  /// Loose to queued. False if the task was cancelled first.
  [[nodiscard]] bool mark_queued(pool_core& pool, std::size_t weight, time_point expiry) noexcept;
  /// The same for a state that no other thread has seen.
  void mark_new_as_queued(pool_core& pool, std::size_t weight, time_point expiry) noexcept;
  /// As mark_queued, and gives the scheduler a reference. Requires the pool's lock.
  [[nodiscard]] bool mark_scheduled(pool_core& pool, std::size_t weight, time_point expiry,
                                    scheduled_task& record) noexcept;
  /// Null if no scheduler has it. It may be followed by a claimant, or under the pool's lock after
  /// is_queued_in.
  [[nodiscard]] scheduled_task* record() const noexcept {
    return record_.load(std::memory_order_acquire);
  }
  void forget_record() noexcept { record_.store(nullptr, std::memory_order_relaxed); }
  [[nodiscard]] bool is_queued_in(const pool_core& pool) const noexcept;
  /// The task inside a state that the pool made for its own use; otherwise null.
  virtual task* posted_task() noexcept { return nullptr; }
  /// Queued to loose. False for a tombstone.
  [[nodiscard]] bool withdraw(discard_reason if_never_run) noexcept;
  [[nodiscard]] bool claim_queued() noexcept { return advance(queued, claimed); }
  [[nodiscard]] bool claim_loose() noexcept { return advance(loose, claimed); }
  [[nodiscard]] bool is_claimed() const noexcept;
  /// Whether the future is gone and left no continuation, so that nobody waits for it.
  [[nodiscard]] bool is_unobserved() const noexcept;
  [[nodiscard]] std::size_t weight() const noexcept { return weight_; }
  [[nodiscard]] time_point expiry() const noexcept { return expiry_; }

  // The claimant's side: one of the first three, then the last two.
  /// False if the callable threw. Only the end of the thread unwinds through it.
  bool execute(const std::stop_token& pool_stop);
  void fail(std::exception_ptr error) noexcept;
  void discard(discard_reason reason) noexcept;
  /// Announces that publish is imminent, so that even a wait of zero waits for it. Returns the
  /// continuation, if there is one, for the caller to run after that.
  [[nodiscard]] continuation begin_settling() noexcept;
  /// With `releases_task`, this also lets go of the task's reference.
  void publish(bool releases_task) noexcept;

  // The side of a task that no pool holds.
  void run_loose(const std::stop_token& stop);
  /// Discards the task if it is still loose, and lets go of its reference.
  void release_from_task() noexcept;

 protected:
  explicit future_state(traits kind);

  void request_stop() noexcept { stop_.request_stop(); }

 private:
  enum phase : std::uint32_t { loose, queued, claimed, settling, ready };
  static constexpr std::uint32_t phase_mask = 7;
  static constexpr std::uint32_t has_sleeper = 8;
  static constexpr std::uint32_t has_continuation = 16;
  static constexpr std::uint32_t held_by_task = 32;
  static constexpr std::uint32_t held_by_future = 64;
  static constexpr std::uint32_t held_by_scheduler = 128;
  static constexpr std::uint32_t holders = held_by_task | held_by_future | held_by_scheduler;
  static constexpr std::uint32_t observers = held_by_future | has_continuation;

  virtual void invoke(const std::stop_token& stop) = 0;
  virtual void destroy_callable() noexcept = 0;
  // The task has failed, and its callable is about to be destroyed.
  virtual void on_error(const std::exception_ptr& /*error*/) noexcept {}

  [[nodiscard]] phase current_phase() const noexcept {
    return static_cast<phase>(word_.load(std::memory_order_acquire) & phase_mask);
  }
  bool run_or_await(interval limit);
  [[noreturn]] void rethrow();
  bool advance(phase from, std::uint32_t to) noexcept;  // `to` may add a holder.
  void record_place(pool_core& pool, std::size_t weight, time_point expiry) noexcept;
  void require_same_process() const;
  void run_if_own_child();
  bool await_ready(interval limit) noexcept;
  bool discard_if_loose(discard_reason reason) noexcept;
  void settle_loose() noexcept;
  void release(std::uint32_t holder) noexcept;

  // A phase and five flags; also the word that waiters park on. Each change of phase or of holders
  // releases what its author wrote to the plain fields below, and acquires what the last one wrote.
  port::atomic<std::uint32_t> word_;
  const std::uint32_t forks_at_birth_;
  // Ordered by word_. Followed only by a claimant, whose place keeps the pool alive; others just
  // compare it, and may do so while the task moves to another pool.
  port::atomic<pool_core*> pool_{nullptr};
  // Changed under the pool's lock. It releases pool_, so is_queued_in tells whose record it is.
  port::atomic<scheduled_task*> record_{nullptr};

  std::size_t weight_ = 0;
  time_point expiry_;
  discard_reason if_never_run_ = discard_reason::dropped;
  std::optional<discard_reason> discarded_;
  std::exception_ptr error_;
  continuation continuation_;
  std::stop_source stop_;
};

/// A future_state with room for its result.
template <class T>
class result_state : public future_state {
 public:
  T take_result() {
    rethrow_if_failed();
    if constexpr (std::is_reference_v<T>) {
      return static_cast<T>(**result_);
    } else if constexpr (!std::is_void_v<T>) {
      return std::move(*result_);  // NOLINT(bugprone-unchecked-optional-access): it did not fail.
    }
  }

 protected:
  using future_state::future_state;

  template <class F>
  void store_result_of(F& callable, const std::stop_token& stop) {
    if constexpr (std::is_void_v<T>) {
      detail::call(callable, stop);
    } else if constexpr (std::is_reference_v<T>) {
      T&& referent = detail::call(callable, stop);
      result_ = std::addressof(referent);
    } else {
      result_.emplace(detail::call(callable, stop));
    }
  }

 private:
  std::optional<std::conditional_t<std::is_object_v<T>, std::remove_cv_t<T>, std::add_pointer_t<T>>>
      result_;
};

/// One with room for its callable too.
template <class F>
class task_state final : public result_state<result_of<F>> {
 public:
  template <class From>
  task_state(std::in_place_t tag, From&& callable)
      : result_state<result_of<F>>({.takes_token = takes_token<F>}),
        callable_(tag, std::forward<From>(callable)) {}

 private:
  void invoke(const std::stop_token& stop) override {
    this->store_result_of(*callable_, stop);  // NOLINT(bugprone-unchecked-optional-access)
  }
  void destroy_callable() noexcept override { callable_.reset(); }

  std::optional<F> callable_;  // Present until the claimant is done with it.
};

}  // namespace millrace::detail
