#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <millrace/interval.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/queue.hpp>

namespace millrace {

/// As a worker would find it: a message whose delay is over, or whose worker has died, is ready.
enum class message_state { ready, in_flight, delayed, dead };

struct worker_info {
  std::string host{};
  std::int64_t process = 0;
  std::chrono::system_clock::time_point started{};
  std::uint64_t held = 0;  ///< Its messages in flight.
};

/// What is not known, or does not apply, is empty.
struct message_info {
  /// With its key, priority and unique value. The attempt is the next, the present or the last.
  message content{};
  message_state state = message_state::ready;
  bool waits_for_key = false;  ///< It is ready, and another message has its key's turn.
  bool cancelled = false;      ///< It is in flight, and its handler is being interrupted.
  std::optional<std::chrono::system_clock::time_point> pushed{};
  std::optional<std::chrono::system_clock::time_point> started{};  ///< When its worker took it.
  std::optional<std::chrono::system_clock::time_point> due{};      ///< When its delay ends.
  std::optional<worker_info> worker{};
  /// Why it was last retried or deferred, or why it is dead.
  std::string last_error{};
  std::size_t body_size = 0;  ///< Of the whole body, also where a filter has cut it short.
};

struct message_filter {
  std::optional<message_state> state{};
  std::optional<std::string> key{};  ///< Not empty.
  /// For paging: only messages that were pushed after the one that has, or had, this id.
  std::string after{};
  std::size_t limit = unbounded;
  /// Only so many bytes of each body are read.
  std::size_t max_body_size = unbounded;
};

/// Limits that all workers share.
struct queue_limits {
  rate_limit rate{};
  /// How many messages may be in flight at once.
  std::optional<std::size_t> concurrency{};
};

struct queue_status {
  queue_counts counts{};
  /// Of the oldest ready message: the time since its push, or since the delay of its push ended.
  std::optional<interval> oldest_ready_age{};
  bool paused = false;
  queue_limits limits{};               ///< Unset where there is none.
  std::vector<worker_info> workers{};  ///< The live ones, oldest first.
};

/// An operator's view of a queue, from queue::admin. What it changes is durable on return, and in
/// force in every worker within a second.
///
/// A call that takes ids changes all of them or none. If one is unknown, or its message is in the
/// wrong state, it throws a queue_error that names it. An id that is given twice counts once.
///
/// Thread safety: every member may be called from any thread at any time, by handlers too.
class queue_admin {
 public:
  /// Shows the messages to `visit` in the order pushed, without holding them all in memory. Each is
  /// shown at most once, and none that is pushed meanwhile. `visit` may use the queue.
  virtual void list(const message_filter& filter,
                    const std::function<void(const message_info&)>& visit) = 0;

  [[nodiscard]] virtual message_info show(const std::string& id) = 0;

  /// Removes unfinished messages. One that is in flight has its handler interrupted, and keeps its
  /// key and its place until that ends. It is never delivered again.
  virtual void cancel(const std::vector<std::string>& ids) = 0;

  /// Ends the delay of these messages. One that is ready already stays so.
  virtual void promote(const std::vector<std::string>& ids) = 0;

  /// Makes these dead letters ready again, at attempt 1. It is an error if an unfinished message
  /// has the unique value of one.
  virtual void retry_dead(const std::vector<std::string>& ids) = 0;

  virtual void purge_dead(const std::vector<std::string>& ids) = 0;

  /// Lets no message start until resume. Those that are running finish, and pushes go on.
  virtual void pause() = 0;
  virtual void resume() = 0;

  /// Changes the limits that are set in `limits`; `unbounded` lifts one. Throws
  /// std::invalid_argument for a zero, or a rate's period that is for ever.
  virtual void limit(const queue_limits& limits) = 0;

  [[nodiscard]] virtual queue_status status() = 0;

 protected:
  ~queue_admin() = default;
};

}  // namespace millrace
