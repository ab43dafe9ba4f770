#pragma once

#include <stop_token>

#include <millrace/interval.hpp>

#include "io/signals.hpp"

namespace millrace::cli {

/// What signals have asked of a worker so far.
///
/// Thread safety: every member may be called from any thread.
class staged_stop {
 public:
  /// Advances a stage with each signal, and tells the user. This object must outlive the result.
  [[nodiscard]] signal_watcher::response response(interval grace);

  /// The first stage: take no more messages, and let the running jobs finish.
  [[nodiscard]] std::stop_token graceful() const { return graceful_.get_token(); }

  /// The second: end the running jobs.
  [[nodiscard]] std::stop_token immediate() const { return immediate_.get_token(); }

  [[nodiscard]] bool has_begun() const { return graceful_.stop_requested(); }

 private:
  std::stop_source graceful_;
  std::stop_source immediate_;
};

}  // namespace millrace::cli
