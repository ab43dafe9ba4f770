#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>

#include <millrace/interval.hpp>

#include "io/signals.hpp"

namespace millrace::cli {

/// What signals have asked of a worker so far.
///
/// Thread safety: every member may be called from any thread.
class staged_stop {
 public:
  explicit staged_stop(interval grace) : grace_(grace) {}

  /// Advances a stage with each signal, and tells the user. This object must outlive the result.
  [[nodiscard]] signal_watcher::response response();

  /// The first stage: take no more messages, and let the running jobs finish.
  [[nodiscard]] std::stop_token graceful() const { return graceful_.get_token(); }

  /// The second: end the running jobs.
  [[nodiscard]] std::stop_token immediate() const { return immediate_.get_token(); }

  [[nodiscard]] bool has_begun() const { return graceful_.stop_requested(); }

  /// Whether the second stage has come, or the grace period has passed.
  [[nodiscard]] bool is_out_of_time() const {
    return immediate_.stop_requested() ||
           (has_begun() && std::chrono::steady_clock::now() >= grace_ends());
  }

  // These two require that it has begun.
  [[nodiscard]] int signal() const { return signal_; }
  [[nodiscard]] std::chrono::steady_clock::time_point grace_ends() const { return grace_ends_; }

 private:
  const interval grace_;
  // Written once, before graceful_ fires. They order nothing.
  std::atomic<int> signal_{0};
  std::atomic<std::chrono::steady_clock::time_point> grace_ends_;
  std::stop_source graceful_;
  std::stop_source immediate_;
};

}  // namespace millrace::cli
