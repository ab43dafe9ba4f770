#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include <millrace/interval.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {

/// What keeps a pool from finishing more tasks a second with success.
enum class bottleneck {
  unknown,     ///< The evidence can't tell.
  producer,    ///< The pool could do more than it is given.
  cpu,         ///< No CPU is left for more threads to use.
  threads,     ///< More threads would help.
  downstream,  ///< Something outside the pool is full, so more threads would only wait or fail.
  key,         ///< Tasks wait for others of their key, or for one of its places.
  rate,        ///< Tasks start as fast as the rate of the pool, their key or their queue allows.
  time,        ///< The pool's tasks, or its queue's messages, are not due yet.
  queue,       ///< Messages wait, but a consumer's queue is slow, paused or limits concurrency.
};

struct diagnosis {
  bottleneck limit = bottleneck::unknown;
  /// About how many threads would do, if they are the limit; otherwise 0. It is never more than
  /// the pool's keys and rates could keep busy.
  std::size_t suggested_threads = 0;
  /// The verdict and its evidence, for people to read. Its wording may change between releases.
  std::string sentence{};
};

struct monitor_options {
  /// How far back a diagnosis looks. It should span several tasks on each thread.
  interval window = std::chrono::minutes(1);
  /// A running total of the CPU time that tasks spend outside the pool's threads, such as in child
  /// processes. It is called from any thread, and must not throw.
  std::function<std::chrono::nanoseconds()> outside_cpu_time{};
};

/// Watches a pool, from a thread of its own, to tell what limits it. It never changes the pool.
///
/// The best evidence on whether more threads would help is how the pool did at another size, so a
/// resize or an adaptive_threads sharpens the diagnosis. The pool must outlive the monitor.
///
/// Thread safety: diagnose may be called from any thread at any time.
class load_monitor {
 public:
  /// Throws std::invalid_argument for a window of no length.
  explicit load_monitor(const thread_pool& pool, monitor_options options = {});
  ~load_monitor();

  load_monitor(const load_monitor&) = delete;
  load_monitor& operator=(const load_monitor&) = delete;

  /// Judges the window that ends now, as far as the monitor has seen it. A change of `rate` or
  /// `per_key` starts the window afresh.
  [[nodiscard]] diagnosis diagnose() const;

 private:
  class recorder;

  std::unique_ptr<recorder> recorder_;
};

}  // namespace millrace
