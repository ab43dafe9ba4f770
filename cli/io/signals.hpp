#pragma once

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "io/system_calls.hpp"

namespace millrace::cli {

[[nodiscard]] sigset_t all_signals() noexcept;

/// Lets the signals that a signal_watcher took over reach this thread again, once it has gone.
void unblock_stop_signals();

/// Ends the process by `signal`, as if it had never been watched for.
[[noreturn]] void die_by(int signal);

/// Turns SIGINT, SIGTERM and SIGHUP into ordinary calls, each on a thread of its own. A signal ends
/// the process if no response is in place, and the third always does, whatever is being waited for.
/// A SIGTERM or SIGHUP within a second of the last signal is an echo of it, and does not count.
///
/// Thread safety: construct it before any other thread starts, since they inherit its signal mask.
/// One thread at a time may call respond, and any has_seen_any.
class signal_watcher {
  struct withdraw {
    void operator()(signal_watcher* from) const;
  };

 public:
  /// Gets the signal and how many there have been: 1 or 2.
  using response = std::function<void(int signal, int count)>;

  signal_watcher();
  ~signal_watcher();

  signal_watcher(const signal_watcher&) = delete;
  signal_watcher& operator=(const signal_watcher&) = delete;

  /// Puts a response in place until the result is destroyed, which waits for calls in progress.
  [[nodiscard]] std::unique_ptr<signal_watcher, withdraw> respond(response on_signal);

  /// Whether a signal has come, even if its response has yet to begin.
  [[nodiscard]] bool has_seen_any() const;

 private:
  void watch();
  void dispatch(int signal);

  std::mutex mutex_;  // Guards response_ and calls_.
  response response_;
  std::vector<std::jthread> calls_;

  std::chrono::steady_clock::time_point echoes_until_;  // Only thread_ uses it.
  // Set before a signal is taken from signals_, so that one or the other always shows it.
  std::atomic<bool> has_taken_any_{false};
  descriptor signals_;
  pipe_ends leave_ = make_pipe();
  std::jthread thread_;
};

}  // namespace millrace::cli
