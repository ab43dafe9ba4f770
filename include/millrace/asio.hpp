#pragma once

// Optional: for programs that use standalone Asio.
//
// Each operation completes on its handler's associated executor, never inside the call that starts
// it, and keeps that executor's context running meanwhile. The context must outlive the operation:
// declare it before the pool. A cancelled operation fails with asio::error::operation_aborted.
//
// Bind a plain callback to an executor with asio::bind_executor, or Asio runs it on threads of its
// own. Emit a cancellation from that executor, as for any Asio operation.

#include <exception>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/compose.hpp>
#include <asio/error.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/post.hpp>
#include <asio/system_error.hpp>

#include <millrace/detail/refusal.hpp>
#include <millrace/detail/when_ready.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {
namespace detail {

template <class T>
struct asio_signature {
  static_assert(std::is_default_constructible_v<T>,
                "a handler gets a default result beside an error; return a std::optional");
  using type = void(std::exception_ptr, T);
};

template <>
struct asio_signature<void> {
  using type = void(std::exception_ptr);
};

inline asio::system_error aborted() {
  return asio::system_error(asio::error_code(asio::error::operation_aborted));
}

/// Calls `handler` with what `produce` returns or throws.
template <class Handler, class Produce>
void deliver(Handler&& handler, Produce produce) {
  std::exception_ptr error;
  const auto attempt = [&]() -> decltype(produce()) {
    try {
      return produce();
    } catch (...) {
      error = std::current_exception();
      return decltype(produce())();
    }
  };
  if constexpr (std::is_void_v<decltype(produce())>) {
    attempt();
    std::forward<Handler>(handler)(std::move(error));
  } else {
    auto result = attempt();
    std::forward<Handler>(handler)(std::move(error), std::move(result));
  }
}

/// A handler that waits for another thread to send it back to its executor.
template <class Handler>
class parked_handler {
 public:
  template <class OnCancel>
  parked_handler(Handler handler, OnCancel on_cancel)
      : work_(asio::get_associated_executor(handler)), handler_(std::move(handler)) {
    if (auto slot = asio::get_associated_cancellation_slot(handler_); slot.is_connected()) {
      slot.assign(std::move(on_cancel));
    }
  }

  /// `produce` runs on the executor, once cancellation can no longer race with it.
  template <class Produce>
  void complete(Produce produce) {
    const auto work = std::move(work_);
    asio::post(work.get_executor(),
               [handler = std::move(handler_), produce = std::move(produce)]() mutable {
                 asio::get_associated_cancellation_slot(handler).clear();
                 deliver(std::move(handler), std::move(produce));
               });
  }

 private:
  asio::executor_work_guard<asio::associated_executor_t<Handler>> work_;
  Handler handler_;
};

}  // namespace detail

/// Waits for a place in `pool`, whatever its overflow policy. Completes with
/// `void(std::exception_ptr, permit)`; the error is `rejected` after a shutdown. It supports every
/// type of cancellation.
template <class Token>
auto async_reserve(thread_pool& pool, const task_options& options, Token&& token) {
  const auto initiate = [&pool, kept = detail::stored_options(options)](auto handler) {
    std::stop_source stop;
    const auto parked = std::make_shared<detail::parked_handler<decltype(handler)>>(
        std::move(handler), [stop](asio::cancellation_type) mutable { stop.request_stop(); });
    const auto on_answer = [parked, name = pool.name()](permit answer) {
      parked->complete([name, place = std::move(answer)]() mutable {
        if (place) {
          return std::move(place);
        }
        if (place.status() == admission::cancelled) {
          throw detail::aborted();
        }
        throw detail::refusal(name, place.status());
      });
    };
    pool.async_reserve(on_answer, stop.get_token(), kept);
  };
  return asio::async_initiate<Token, void(std::exception_ptr, permit)>(initiate, token);
}

template <class Token>
auto async_reserve(thread_pool& pool, Token&& token) {
  return millrace::async_reserve(pool, {}, std::forward<Token>(token));
}

/// Waits for `result`. Completes with `void(std::exception_ptr, T)`, without the T for `void`.
///
/// Terminal cancellation calls future::cancel. A task that has started is waited for all the same,
/// so whatever it refers to is safe until the operation completes.
template <class T, class Token>
auto async_get(future<T> result, Token&& token) {
  const auto initiate = [](auto handler, future<T> awaited) {
    const auto shared = std::make_shared<future<T>>(std::move(awaited));
    detail::parked_handler parked(std::move(handler), [shared](asio::cancellation_type how) {
      if (!!(how & asio::cancellation_type::terminal)) {
        shared->cancel();
      }
    });
    const auto get = [shared]() -> T {
      try {
        return shared->get();
      } catch (const discarded& unrun) {
        if (unrun.reason() == discard_reason::cancelled) {
          throw detail::aborted();
        }
        throw;
      }
    };
    detail::when_ready(*shared,
                       [parked = std::move(parked), get]() mutable { parked.complete(get); });
  };
  if (!result.valid()) {
    detail::throw_empty_future();
  }
  return asio::async_initiate<Token, typename detail::asio_signature<T>::type>(initiate, token,
                                                                               std::move(result));
}

namespace detail {

template <class Work>
class submit_operation {
  using result = result_of<Work>;

 public:
  submit_operation(thread_pool& pool, Work work, const task_options& options)
      : pool_(pool), work_(std::move(work)), options_(options) {}

  template <class Self>
  void operator()(Self& self) {
    millrace::async_reserve(pool_, options_, std::move(self));
  }

  template <class Self>
  void operator()(Self& self, std::exception_ptr error, permit place) {
    future<result> submitted;
    if (!error) {
      try {
        if (!!self.get_cancellation_state().cancelled()) {
          throw aborted();
        }
        submitted = std::move(place).submit(std::move(work_));
      } catch (...) {
        error = std::current_exception();
      }
    }
    if (!error) {
      millrace::async_get(std::move(submitted), std::move(self));
      return;
    }
    place = {};
    deliver([&](auto... outcome) { self.complete(std::move(outcome)...); },
            [&]() -> result { std::rethrow_exception(error); });
  }

  template <class Self, class... Result>
  void operator()(Self& self, std::exception_ptr error, Result... value) {
    self.complete(std::move(error), std::move(value)...);
  }

 private:
  thread_pool& pool_;
  Work work_;
  stored_options options_;
};

}  // namespace detail

/// async_reserve, then async_get: runs `work` on the pool as soon as it has a place.
template <detail::runnable F, class Token>
auto async_submit(thread_pool& pool, F work, const task_options& options, Token&& token) {
  static_assert(!std::is_same_v<detail::result_of<F>, permit>, "use millrace::async_reserve");
  detail::require_not_empty(work);
  return asio::async_compose<Token, typename detail::asio_signature<detail::result_of<F>>::type>(
      detail::submit_operation<F>(pool, std::move(work), options), token);
}

template <detail::runnable F, class Token>
auto async_submit(thread_pool& pool, F work, Token&& token) {
  return millrace::async_submit(pool, std::move(work), {}, std::forward<Token>(token));
}

// A callable of the wrong shape ends up here, for the sake of a short error.
template <class F, class Token, class Error = detail::task_error<F>>
auto async_submit(thread_pool&, F, const task_options&, Token&&) = delete;
template <class F, class Token, class Error = detail::task_error<F>>
auto async_submit(thread_pool&, F, Token&&) = delete;

}  // namespace millrace
