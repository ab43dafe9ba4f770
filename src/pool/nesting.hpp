#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <millrace/detail/future_state.hpp>
#include <millrace/task.hpp>

#include "pool/thread_scope.hpp"

namespace millrace::detail {

class pool_core;

/// Runs a task on the stack of the code that submitted or awaited it.
///
/// Invariant: a thread has at most `most_depth` frames. Past half of that, a newly submitted task
/// is deferred: it runs when the innermost task returns, in the same frame. That turns a task which
/// keeps reposting itself into a loop.
class nested_frame {
 public:
  static constexpr std::size_t most_depth = 128;

  /// Whether a task that has no place should be deferred, and whether it can be run now.
  static bool would_defer() noexcept;
  static bool has_room() noexcept { return current_depth() < most_depth; }
  /// The pool's rate must have counted a task that runs now. A deferred one waits for that itself.
  static void defer(pool_core& pool, task work);
  static void run_now(pool_core& pool, task work);

  /// Throws std::logic_error if this thread can't nest another task.
  static void require_depth();
  /// Runs `awaited` now, if this thread has deferred it.
  static void run_if_deferred(const future_state& awaited);
  /// For a task that the caller has claimed from the pool's queue, through its future.
  static void run_child(pool_core& pool, future_state& claimed);

  nested_frame(const nested_frame&) = delete;
  nested_frame& operator=(const nested_frame&) = delete;

 private:
  static constexpr std::size_t most_deferred = 16;

  struct deferred_task {
    std::shared_ptr<pool_core> pool;
    task work;
  };

  nested_frame() noexcept;
  ~nested_frame();

  template <class Run>
  static void in_new_frame(Run run);
  void run_deferred();

  static nested_frame*& innermost() noexcept;
  static std::size_t current_depth() noexcept;

  const call_scope scope_{this};
  nested_frame* const outer_;
  const std::size_t depth_;
  std::vector<deferred_task> deferred_;
};

}  // namespace millrace::detail
