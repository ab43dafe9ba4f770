#pragma once

// A task that is to run on the stack of its parent or its submitter must first have its turn: its
// time, its key and the rates have to let it start. A thread of the pool that only slept meanwhile
// might be the one that the key's earlier tasks need, so it runs those itself if no other is free.

#include <stop_token>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

/// For a task of the pool that waits for `awaited`, which was queued there. Returns once it has run
/// that, or somebody else has it. Throws std::logic_error if its turn would never come.
void run_child_in_turn(pool_core& pool, future_state& awaited);

/// Runs a task that has no place. It is not built if the answer is `shut_down`, `cancelled`, or
/// `full`, which means that its turn would never come.
[[nodiscard]] admission run_in_caller_in_turn(pool_core& pool, task_factory factory,
                                              const task_key& key, const std::stop_token& stop);

/// Waits until the pool's rate allows a start, and counts one. False if the pool reaches
/// `gives_up_at` first.
[[nodiscard]] bool await_rate(pool_core& pool, pool_state gives_up_at);

/// Keeps one of the pool's own threads in the wait graph while it waits for a task to end.
class awaiting_scope {
 public:
  /// Throws std::logic_error if that task can't end until this thread goes on.
  awaiting_scope(pool_core& pool, const future_state& awaited);
  awaiting_scope(const awaiting_scope&) = delete;
  awaiting_scope& operator=(const awaiting_scope&) = delete;
  ~awaiting_scope();

 private:
  pool_core& pool_;
  task_waiter self_;
};

}  // namespace millrace::detail
