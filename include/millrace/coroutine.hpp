#pragma once

// Awaitables for any coroutine type that accepts foreign ones. None of them blocks a thread, and a
// coroutine must not be destroyed while it is suspended in one: stop or cancel it first.

#include <atomic>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <millrace/detail/refusal.hpp>
#include <millrace/detail/when_ready.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {
namespace detail {

/// What a coroutine asks a pool for.
struct place_request {
  thread_pool& pool;
  std::stop_token stop;
  stored_options options;
  std::string pool_name = pool.name();  // The pool's destruction may be what brings the answer.

  /// The request may be gone before this returns, with the coroutine that `on_answer` resumes.
  template <class OnAnswer>
  void send(OnAnswer on_answer) const {
    pool.async_reserve(on_answer, std::stop_token(stop), stored_options(options));
  }
};

class permit_awaiter {
 public:
  explicit permit_awaiter(place_request request) noexcept : request_(std::move(request)) {}

  permit_awaiter(permit_awaiter&& unawaited) noexcept : request_(std::move(unawaited.request_)) {}

  bool await_ready() const noexcept { return false; }

  // Whichever comes second, the answer or the suspension, goes on with the coroutine. So a loop of
  // requests that are answered at once does not grow the stack.
  bool await_suspend(std::coroutine_handle<> waiting) {
    request_.send([this, waiting](permit place) {
      place_ = std::move(place);
      if (comes_second()) {
        waiting.resume();
      }
    });
    return !comes_second();
  }

  permit await_resume() {
    if (!place_) {
      throw refusal(request_.pool_name, place_.status());
    }
    return std::move(place_);
  }

 private:
  bool comes_second() noexcept { return one_came_.exchange(true, std::memory_order_acq_rel); }

  place_request request_;
  permit place_;
  std::atomic<bool> one_came_{false};  // Acquire-release: the second sees what the first wrote.
};

class worker_awaiter {
 public:
  explicit worker_awaiter(place_request request) noexcept : request_(std::move(request)) {}

  bool await_ready() const noexcept { return false; }

  void await_suspend(std::coroutine_handle<> waiting) {
    waiting_ = waiting;
    request_.send([this](permit place) { move_into(std::move(place)); });
  }

  void await_resume() const {
    if (error_) {
      std::rethrow_exception(error_);
    }
  }

 private:
  // The task that resumes the coroutine. A stop cancels one that may have long to wait.
  struct resumption {
    struct canceller {
      future<void>& task;
      void operator()() const { task.cancel(); }
    };

    future<void> task;
    std::optional<std::stop_callback<canceller>> on_stop;
  };

  // Either the task runs and resumes the coroutine, or its future fails, and that does.
  void move_into(permit place) noexcept {
    const std::stop_token stop = is_scheduled(request_.options) ? request_.stop : std::stop_token();
    std::shared_ptr<resumption> next;
    const bool queued = resume_if_throws(this, [&] {
      if (!place) {
        throw refusal(request_.pool_name, place.status());
      }
      next = std::make_shared<resumption>();
      next->task = std::move(place).submit([this]() noexcept { waiting_.resume(); });
    });
    if (queued) {
      next->on_stop.emplace(stop, resumption::canceller{next->task});
      when_ready(next->task, [this, next] {
        next->on_stop.reset();
        resume_if_throws(this, [&] { next->task.get(); });
      });
    }
  }

  // Static, since `self` may be gone unless `step` throws.
  template <class Step>
  static bool resume_if_throws(worker_awaiter* self, Step step) noexcept {
    try {
      step();
      return true;
    } catch (...) {
      self->error_ = std::current_exception();
    }
    self->waiting_.resume();
    return false;
  }

  place_request request_;
  std::coroutine_handle<> waiting_;
  std::exception_ptr error_;
};

template <class T>
class future_awaiter {
 public:
  explicit future_awaiter(future<T>& result) noexcept : result_(result) {}

  bool await_ready() const noexcept { return false; }

  bool await_suspend(std::coroutine_handle<> waiting) {
    const auto resume = [](void* frame) noexcept {
      std::coroutine_handle<>::from_address(frame).resume();
    };
    return continue_with(result_, {resume, waiting.address()});
  }

  T await_resume() { return result_.get(); }

 private:
  future<T>& result_;
};

}  // namespace detail

/// `co_await resume_on(pool)` waits for a place, and goes on as a task of the pool. The coroutine
/// holds the place until it next suspends or ends.
///
/// It throws `rejected` if `stop` or a shutdown comes before the place. It throws `discarded` if
/// the task is dropped, expires, is cut off by a shutdown, or has a key or a delay and `stop` comes
/// before its start. It throws on the thread that brought that about, or on a helper thread if that
/// one is inside post or get.
[[nodiscard]] inline detail::worker_awaiter resume_on(thread_pool& pool, std::stop_token stop = {},
                                                      const task_options& options = {}) {
  return detail::worker_awaiter({pool, std::move(stop), detail::stored_options(options)});
}

/// `co_await co_reserve(pool)` waits for a place and yields its permit, for a coroutine that hands
/// out work. It throws `rejected` after `stop` or a shutdown.
///
/// If it had to wait, the coroutine goes on where thread_pool::async_reserve would call back. It
/// must not block there before it next suspends, since other callbacks wait meanwhile.
[[nodiscard]] inline detail::permit_awaiter co_reserve(thread_pool& pool, std::stop_token stop = {},
                                                       const task_options& options = {}) {
  return detail::permit_awaiter({pool, std::move(stop), detail::stored_options(options)});
}

/// `co_await result` is `result.get()` without blocking. If it had to wait, the coroutine goes on
/// in the thread that ended the task, and holds the task's place until it next suspends or ends.
template <class T>
[[nodiscard]] detail::future_awaiter<T> operator co_await(future<T>& result) noexcept {
  return detail::future_awaiter<T>(result);
}

template <class T>
[[nodiscard]] detail::future_awaiter<T> operator co_await(future<T>&& result) noexcept {
  return detail::future_awaiter<T>(result);
}

}  // namespace millrace
