#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include <millrace/interval.hpp>
#include <millrace/outcomes.hpp>
#include <millrace/task.hpp>
#include <millrace/task_key.hpp>
#include <millrace/work_queue.hpp>

namespace millrace {

/// For a capacity, a budget, a rate or a limit on each key: no limit.
inline constexpr std::size_t unbounded = SIZE_MAX;

/// The CPUs that this process can keep busy: those in its affinity mask, or its cgroup quota
/// rounded up if that is less. At least 1.
[[nodiscard]] std::size_t available_cpus();

/// What post and submit do when the pool has no place.
namespace overflow {

/// Wait for a place.
struct block {};
/// Throw `rejected`.
struct reject {};
/// Run the task on the submitter's thread, once its key and the rates allow. A delayed task waits
/// for a place instead.
struct caller_runs {};
/// Drop the task that has waited longest, of the new one's key if that is full. If none waits, drop
/// the new one.
struct drop_oldest {};
/// Drop the new task.
struct drop_newest {};
/// Sleep, try again, and so on. Shutdown ends the sleep.
struct retry {
  interval every = std::chrono::seconds(2);
};
/// Called on the submitter's thread with the task and `full`, `shut_down` or `too_heavy`. The task
/// is the handler's to run, keep or destroy. What the handler throws reaches the submitter.
using handler = std::function<void(task, admission)>;

using policy = std::variant<block, reject, caller_runs, drop_oldest, drop_newest, retry, handler>;

}  // namespace overflow

/// What a pool does with a new task once its core threads are busy.
enum class growth_order {
  threads_first,  ///< Start threads up to max_threads, then queue.
  queue_first,    ///< Fill the queue, then start threads: the order of Java's ThreadPoolExecutor.
};

/// Callbacks, all optional. They are called from several threads at once, with no lock held. What
/// one throws goes to on_error, and changes nothing else.
struct pool_hooks {
  std::function<void()> on_thread_start{};
  std::function<void()> on_thread_stop{};
  /// These two bracket every task, also one that throws, on the thread that runs it. A task that
  /// runs on the stack of another of the same pool is inside that one's pair, and gets none.
  std::function<void()> before_task{};
  std::function<void()> after_task{};
  /// A task was dropped, has expired, or was not due when the pool shut down.
  std::function<void(discard_reason)> on_discard{};
  /// A posted task or a hook threw. The default writes a line to standard error.
  std::function<void(std::exception_ptr)> on_error{};
};

/// A limit on starts: in any span T, at most `burst + T * starts / per` tasks start.
struct rate_limit {
  /// Unset or `unbounded`, there is no limit. Only the second lifts a limit in `resize`.
  std::optional<std::size_t> starts{};
  interval per = std::chrono::seconds(1);
  /// How many may start at once after a pause. Time that a wake-up loses is made up only as far as
  /// this allows, so a high rate needs about 10 ms' worth.
  std::size_t burst = 1;
};

/// Limits that each key has to itself.
struct key_limits {
  /// How many tasks of a key may run at once; by default 1. They start in the order accepted.
  std::optional<std::size_t> concurrency{};
  /// How many of the pool's places a key may hold; by default `unbounded`.
  std::optional<std::size_t> places{};
  rate_limit rate{};
};

struct pool_options {
  /// Threads are called `name-1`, `name-2` and so on.
  std::string name = "millrace";
  /// Threads that stay, once started, however idle. Unset, it follows max_threads.
  std::optional<std::size_t> core_threads{};
  /// Unset, it is available_cpus(), or core_threads if that is more.
  std::optional<std::size_t> max_threads{};
  /// How long a thread above the core stays idle before it retires.
  interval keep_alive = std::chrono::minutes(1);
  /// Places beyond max_threads: 0 for a direct hand-off, up to 2^29, or `unbounded`.
  std::size_t queue_capacity = 1024;
  /// The most that unfinished tasks and permits may weigh together.
  std::size_t byte_budget = unbounded;
  /// A task that has waited for longer, not counting its delay, expires when its turn comes.
  interval max_queue_wait = interval::forever();
  overflow::policy when_full{};
  growth_order growth = growth_order::threads_first;
  /// For an order other than first in, first out; for instance make_priority_queue.
  std::function<std::unique_ptr<work_queue>()> make_queue{};
  /// Start the core threads in the constructor rather than on demand.
  bool prestart = false;
  /// Bytes of stack for each thread; 0 for the system's default.
  std::size_t stack_size = 0;
  pool_hooks hooks{};
  /// For all tasks together.
  rate_limit rate{};
  key_limits per_key{};
};

/// For thread_pool::resize. A field that is left out stays as it is.
struct pool_limits {
  std::optional<std::size_t> core_threads{};
  std::optional<std::size_t> max_threads{};
  std::optional<interval> keep_alive{};
  std::optional<std::size_t> queue_capacity{};
  std::optional<std::size_t> byte_budget{};
  rate_limit rate{};
  key_limits per_key{};
};

/// What a submitter declares about one task.
struct task_options {
  /// Bytes counted against pool_options::byte_budget until the task ends.
  std::size_t weight = 0;
  /// For the work queue to order by. The default, first in, first out, ignores it.
  int priority = 0;
  /// Tasks with one key start in the order accepted, within pool_options::per_key.
  task_key key{};
  /// The task holds its place, but joins its key's order and the queue only this long after it is
  /// accepted.
  interval delay{};
};

namespace detail {

/// Whether a task has to pass the pool's scheduler.
constexpr bool is_scheduled(const task_options& options) noexcept {
  return static_cast<bool>(options.key) || options.delay != interval{};
}

/// Options that are kept past the call that gave them.
struct stored_options : task_options {
  explicit stored_options(const task_options& given) : task_options(given) {}

  std::shared_ptr<const void> key_text = key_access::copy_text(key);
};

/// The options of a task that is not scheduled. They travel in registers.
struct plain_options {
  std::size_t weight = 0;
  int priority = 0;
};

}  // namespace detail

}  // namespace millrace
