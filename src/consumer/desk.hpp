#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>
#include <variant>
#include <vector>

#include <millrace/consumer.hpp>

namespace millrace::detail {

using plain_handler = std::function<void(const message&)>;
using any_handler = std::variant<consumer::handler, plain_handler>;

/// How one delivery ended. A retry is only the handler's plea: the loop counts the attempts.
struct report {
  settlement terms;
  message content{};  ///< Of use only for a failure.
};

inline bool is_failure(verdict outcome) {
  return outcome == verdict::retry || outcome == verdict::dead_letter;
}

/// Where the consumer's loop meets every other thread: it leaves deliveries here for the pool, and
/// collects their reports. Each delivery that is offered yields exactly one report.
///
/// Deliveries wait here rather than inside the pool's tasks, so that a stop can give them back
/// without waiting for those tasks to reach a thread. Each waits as its own report, and moves from
/// list to list, so once it is offered no lack of memory can keep it from being reported.
///
/// Thread safety: every member may be called from any thread.
class desk {
 public:
  using clock = std::chrono::steady_clock;

  /// What has happened since the last collect.
  struct news {
    std::list<report> reports;
    std::optional<permit> place;                  ///< The pool's answer to a request in its line.
    std::optional<clock::time_point> stopped_at;  ///< Once set, it stays.
  };

  /// `handle` is used only while a delivery is unreported, so the desk may outlive it.
  explicit desk(const any_handler& handle) : handle_(&handle) {}

  /// Leaves deliveries to be run, or throws and leaves none. The caller posts a `turn` for each.
  void offer(std::vector<delivery> batch);
  /// Runs the handler on the oldest delivery, if one is left.
  void run_next();
  /// Gives back the newest delivery, if one is left.
  void withdraw_one();

  void leave_place(permit place);
  void wake();

  /// From now on no handler starts. The first `cause` given is kept for failure().
  void stop(std::exception_ptr cause = nullptr);
  /// As stop, and fires the handlers' stop token.
  void interrupt();

  /// Waits until there is something worth acting on, or until `deadline`.
  [[nodiscard]] news collect(clock::time_point deadline);

  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::exception_ptr failure() const;

 private:
  void handle(report& next);
  // These require mutex_.
  void give_back(std::list<report>::iterator unstarted);
  void give_back_all();
  [[nodiscard]] bool worth_collecting() const;

  const any_handler* handle_;
  std::stop_source interrupt_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  // Guarded by mutex_.
  std::list<report> waiting_;
  std::size_t running_ = 0;
  news news_;
  bool woken_ = false;
  std::exception_ptr failure_;
};

/// The pool's task: the right to run one of a desk's deliveries. If the pool destroys it unrun, a
/// delivery goes back to the queue instead.
class turn {
 public:
  explicit turn(std::shared_ptr<desk> at) noexcept : desk_(std::move(at)) {}
  turn(turn&&) noexcept = default;
  turn& operator=(turn&&) = delete;

  ~turn() {
    if (desk_) {
      desk_->withdraw_one();
    }
  }

  void operator()() { std::exchange(desk_, nullptr)->run_next(); }

 private:
  std::shared_ptr<desk> desk_;
};

}  // namespace millrace::detail
