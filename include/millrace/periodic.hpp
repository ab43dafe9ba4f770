#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <millrace/detail/callable.hpp>
#include <millrace/interval.hpp>
#include <millrace/pool_options.hpp>

namespace millrace {

class thread_pool;

namespace detail {

class pool_core;
struct periodic_state;

/// What `every` accepts: a task that can be called again.
template <class F>
concept repeatable =
    runnable<F> && (takes_token<std::decay_t<F>&> || std::invocable<std::decay_t<F>&>);

struct repeating_callable {
  virtual ~repeating_callable() = default;
  virtual void run(const std::stop_token& stop) = 0;
};

template <class F>
struct repeating_model final : repeating_callable {
  template <class From>
  repeating_model(std::in_place_t /*tag*/, From&& from) : callable(std::forward<From>(from)) {}

  void run([[maybe_unused]] const std::stop_token& stop) override {
    if constexpr (takes_token<F&>) {
      static_cast<void>(callable(stop));
    } else {
      static_cast<void>(callable());
    }
  }

  F callable;
};

/// It is called only once there is a place, so a refused callable is never touched.
using repeating_factory = std::function<std::shared_ptr<repeating_callable>()>;

}  // namespace detail

/// A task that thread_pool::every runs again and again, for as long as this handle is kept. It may
/// outlive its pool.
///
/// Thread safety: cancel may be called at once from several threads, and by the task itself.
class [[nodiscard]] periodic {
 public:
  periodic() noexcept = default;
  periodic(periodic&&) noexcept = default;
  periodic& operator=(periodic&& other) noexcept;

  /// Cancels, and waits for a run that has started, unless that run is the caller.
  ~periodic();

  /// No further run starts, and one that has started is asked to stop. It does not wait.
  void cancel();

 private:
  friend thread_pool;

  periodic(std::shared_ptr<detail::pool_core> pool, interval period,
           const detail::repeating_factory& make_callable, task_options options);

  std::shared_ptr<detail::pool_core> pool_;
  std::shared_ptr<detail::periodic_state> series_;
};

}  // namespace millrace
