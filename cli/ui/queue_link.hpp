#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <millrace/queue.hpp>

#include "queues/statistics.hpp"

namespace millrace::cli::ui {

struct queue_location {
  std::string address{};
  queue_options options{};
  bool is_file = false;
};

/// Throws unsupported_control for a broker.
[[nodiscard]] detail::queue_statistics& statistics_of(queue& source);

/// A connection that is made when it is first needed, and again after any fault, so that the page
/// outlasts an outage. A file is opened for each use: while one that has been replaced is open, no
/// program can use its successor.
///
/// Thread safety: use may be called from any thread at any time.
class queue_link {
 public:
  explicit queue_link(queue_location location) : location_(std::move(location)) {}

  template <class Action>
  auto use(Action action) {
    const std::shared_ptr<queue> source = current();
    try {
      return action(*source);
    } catch (const queue_error& error) {
      after_error(source, error);
      throw;
    }
  }

 private:
  std::shared_ptr<queue> current();
  void after_error(const std::shared_ptr<queue>& source, const queue_error& error);

  const queue_location location_;
  std::mutex mutex_;
  std::shared_ptr<queue> open_;  // Guarded by mutex_.
};

}  // namespace millrace::cli::ui
