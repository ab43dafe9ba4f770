#pragma once

#include <concepts>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <millrace/future.hpp>
#include <millrace/queue.hpp>

// How a consumer takes a handler that returns a future of any type.
namespace millrace::detail {

/// A future<T> without its T. Making one allocates nothing, so no future is ever lost on the way.
struct awaited {
  /// Null if there is nothing to wait for.
  std::unique_ptr<future_state, future_state::future_releaser> state{};
  /// For a state that is ready: throws its exception, or returns the future that is its result.
  awaited (*take)(future_state& ready) = nullptr;
};

template <class T>
inline constexpr bool is_future = false;
template <class T>
inline constexpr bool is_future<future<T>> = true;
template <class T>
inline constexpr bool is_future<std::future<T>> = true;
template <class T>
inline constexpr bool is_future<std::shared_future<T>> = true;
template <class T>
inline constexpr bool is_future<std::optional<T>> = is_future<T>;

template <class T>
concept any_future = is_future<std::remove_cvref_t<T>>;

[[noreturn]] void throw_invalid_future();

/// Each `of` spends a future. They are members so that they can call each other.
struct awaiting {
  template <class T>
  static awaited of(future<T>& result) {
    if (!result.valid()) {
      throw_invalid_future();
    }
    const auto take = [](future_state& ready) {
      return after([&]() -> T { return static_cast<result_state<T>&>(ready).take_result(); });
    };
    return {std::move(future_access::state_of(result)), take};
  }

  /// A standard future can't say when it is ready, so these two wait for it.
  template <class T>
  static awaited of(std::future<T>& result) {
    return wait_for(result);
  }
  template <class T>
  static awaited of(const std::shared_future<T>& result) {
    return wait_for(result);
  }

  template <class T>
  static awaited of(std::optional<T>& result) {
    return result ? of(*result) : awaited{};
  }

  /// Calls `produce`, and returns what is left to wait for.
  template <class Produce>
  static awaited after(Produce produce) {
    if constexpr (any_future<std::invoke_result_t<Produce>>) {
      auto&& result = produce();
      static_assert(requires { of(result); }, "millrace: a handler's future must not be const");
      return of(result);
    } else {
      static_cast<void>(produce());
      return {};
    }
  }

 private:
  template <class Standard>
  static awaited wait_for(Standard& result) {
    if (!result.valid()) {
      throw_invalid_future();
    }
    return after([&]() -> decltype(auto) { return result.get(); });
  }
};

template <class F, class... Token>
concept gives_future = any_future<std::invoke_result_t<F&, const message&, Token...>>;

template <class F>
concept returns_future = gives_future<F, std::stop_token> || gives_future<F>;

/// A handler that returns a future.
class future_handler {
 public:
  template <returns_future F>
  future_handler(std::in_place_t /*tag*/, F handle)
      : takes_token_(gives_future<F, std::stop_token>) {
    if constexpr (gives_future<F, std::stop_token>) {
      keep<std::stop_token>(std::move(handle));
    } else {
      keep<>(std::move(handle));
    }
  }

  /// False if the handler was a null pointer or an empty function.
  explicit operator bool() const noexcept { return static_cast<bool>(call_); }
  [[nodiscard]] bool takes_token() const noexcept { return takes_token_; }

  awaited operator()(const message& job, const std::stop_token& stop) const {
    return call_(job, stop);
  }

 private:
  template <class... Token, class F>
  void keep(F handle) {
    using result = std::invoke_result_t<F&, const message&, Token...>;
    if (std::function<result(const message&, Token...)> typed(std::move(handle)); typed) {
      call_ = [typed = std::move(typed)](const message& job,
                                         [[maybe_unused]] const std::stop_token& stop) {
        return awaiting::after([&]() -> result { return typed(job, Token(stop)...); });
      };
    }
  }

  std::function<awaited(const message&, const std::stop_token&)> call_;
  bool takes_token_;
};

}  // namespace millrace::detail
