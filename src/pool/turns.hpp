#pragma once

// A task that is to run on the stack of its parent or its submitter must first have its turn: its
// time, its key and the rates have to let it start. A thread of the pool that only slept meanwhile
// might be the one that the key's earlier tasks need, so it runs those itself.

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

/// For a task of the pool that waits for `awaited`, which was queued there. Returns once it has run
/// that, or somebody else has it. Throws std::logic_error if its turn would never come.
void run_child_in_turn(pool_core& pool, future_state& awaited);

/// Runs a task that has no place. `full` if its turn might never come, or `shut_down`; it is not
/// built then.
[[nodiscard]] admission run_in_caller_in_turn(pool_core& pool, task_factory factory,
                                              const task_key& key);

/// Waits until the pool's rate allows a start, and counts one. False if the pool reaches
/// `gives_up_at` first.
[[nodiscard]] bool await_rate(pool_core& pool, pool_state gives_up_at);

/// Records, for as long as it lives, that the calling thread waits without limit for a task of
/// `pool`, so that the keys which it holds there are blocked.
class blocking_scope {
 public:
  explicit blocking_scope(const pool_core* pool) noexcept;
  blocking_scope(const blocking_scope&) = delete;
  blocking_scope& operator=(const blocking_scope&) = delete;
  ~blocking_scope();

 private:
  pool_core* pool_ = nullptr;  // Null if the thread holds no key there.
};

}  // namespace millrace::detail
