#pragma once

#include <memory>

#include <millrace/thread_pool.hpp>

namespace millrace {

/// While it lives, holds a pool at the number of threads past which successes stop rising, and
/// follows that number when it moves. A task fails by throwing, and a consumer's when its handler
/// does. The pool shrinks at once when failures or task times jump, and stays so if that helps.
///
/// From a thread of its own, and from those of tasks that fail, it moves the pool's max_threads
/// between the core_threads and the max_threads that it found, and the pool's places move with it.
/// It experiments only while the threads are busy, and adds none that keys, rates or delays would
/// leave idle. The pool must outlive it. Leave the pool's thread limits to it meanwhile; the other
/// limits may still be resized.
///
/// Thread safety: it has no members to call. A pool takes one at a time.
class adaptive_threads {
 public:
  /// Throws std::invalid_argument unless the pool's core_threads is less than its max_threads.
  explicit adaptive_threads(thread_pool& pool);

  /// Gives the pool its original max_threads back.
  ~adaptive_threads();

  adaptive_threads(const adaptive_threads&) = delete;
  adaptive_threads& operator=(const adaptive_threads&) = delete;

 private:
  class driver;

  std::unique_ptr<driver> driver_;
};

}  // namespace millrace
