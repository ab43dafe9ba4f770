#pragma once

#include <concepts>
#include <cstddef>
#include <stop_token>
#include <type_traits>
#include <utility>

namespace millrace::detail {

template <class F>
concept takes_token = std::invocable<F, const std::stop_token&>;

template <class F>
concept has_task_shape = takes_token<std::decay_t<F>> || std::invocable<std::decay_t<F>>;

// A variable, so that a compiler's error does not list its parts.
template <class F>
inline constexpr bool is_runnable =
    requires { requires has_task_shape<F> && std::constructible_from<std::decay_t<F>, F>; };

/// What a pool accepts: a callable that takes nothing or a std::stop_token.
template <class F>
concept runnable = is_runnable<F>;

/// Why F is not runnable. A deleted overload has this as a template argument, so the compiler gives
/// one error that names the cause, and a `requires` expression is still false.
template <class F>
  requires(!runnable<F>)
using task_error = std::conditional_t<has_task_shape<F>, struct a_move_only_task_needs_std_move,
                                      struct a_task_must_take_no_arguments_or_a_stop_token>;

/// Calls `callable` as an rvalue, since a task runs once.
template <class F>
decltype(auto) call(F& callable, [[maybe_unused]] const std::stop_token& stop) {
  if constexpr (takes_token<F>) {
    return std::move(callable)(stop);
  } else {
    return std::move(callable)();
  }
}

template <class F>
using result_of = decltype(detail::call(std::declval<std::decay_t<F>&>(), std::stop_token{}));

[[noreturn]] void throw_empty_callable();

/// Refuses a null function pointer and an empty std::function, task or the like.
template <class F>
void require_not_empty([[maybe_unused]] const F& callable) {
  constexpr bool nullable_wrapper =
      std::is_default_constructible_v<F> && requires { callable.operator bool(); };
  if constexpr (std::is_pointer_v<F> || nullable_wrapper) {
    if (!callable) {
      throw_empty_callable();
    }
  }
}

}  // namespace millrace::detail
