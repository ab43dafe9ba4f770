#pragma once

#include <memory>
#include <utility>

#include <millrace/detail/task_factory.hpp>
#include <millrace/future.hpp>
#include <millrace/outcomes.hpp>
#include <millrace/pool_options.hpp>

namespace millrace {

class thread_pool;

namespace detail {
struct key_state;
struct permit_access;
}  // namespace detail

/// A place in a pool, held for work that does not exist yet. Destroying it frees the place.
///
/// It holds a place of its key too, if it has one. The task joins that key's order, and its delay
/// begins, when the permit is spent. A permit does not hold up wait_idle or shutdown, and may
/// outlive its pool.
///
/// Thread safety: one thread at a time.
class [[nodiscard]] permit {
 public:
  permit() noexcept = default;
  permit(permit&&) noexcept = default;
  permit& operator=(permit&& other) noexcept;
  ~permit();

  /// Whether it holds a place.
  explicit operator bool() const noexcept { return pool_ != nullptr; }

  /// The answer to the request that made this permit: why it is empty, if it came empty.
  [[nodiscard]] admission status() const noexcept { return status_; }

  /// Spends the place on `work`, without waiting. Throws `rejected` if the pool has shut down
  /// since, and std::logic_error if the permit is empty.
  template <detail::runnable F>
  void post(F&& work) && {
    commit(detail::task_factory(detail::post_builder(std::forward<F>(work))));
  }

  /// As post, with a future for the result.
  template <detail::runnable F>
  [[nodiscard]] future<detail::result_of<F>> submit(F&& work) && {
    future<detail::result_of<F>> result;
    commit(detail::task_factory(detail::submit_builder(std::forward<F>(work), result)));
    return result;
  }

  // A callable of the wrong shape ends up here, for the sake of a short error.
  template <class F, class Error = detail::task_error<F>>
  void post(F&&) && = delete;
  template <class F, class Error = detail::task_error<F>>
  auto submit(F&&) && = delete;

 private:
  friend detail::permit_access;

  struct kept_options {
    detail::plain_options queueing;
    detail::key_state* key = nullptr;
    interval delay;
  };

  permit(std::shared_ptr<detail::pool_core> pool, kept_options options, admission status) noexcept
      : pool_(std::move(pool)), options_(options), status_(status) {}

  void commit(detail::task_factory factory);

  std::shared_ptr<detail::pool_core> pool_;
  kept_options options_;
  admission status_ = admission::cancelled;
};

}  // namespace millrace
