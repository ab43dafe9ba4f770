#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "queues/statistics.hpp"
#include "ui/background_reader.hpp"
#include "ui/history.hpp"
#include "ui/queue_link.hpp"

namespace millrace::cli::ui {

using message_groups = std::vector<detail::message_group>;

struct queue_history {
  history depth;  ///< Messages that are ready or in flight.
  history done;
  history failed;
};

/// The figures of a whole queue. Counting takes time in proportion to the queue, so a view never
/// counts: it is given the latest figures, and they are renewed less often as they grow costlier.
///
/// Thread safety: every member may be called from any thread.
class monitor {
 public:
  /// How many groups there are at most.
  static constexpr std::size_t most_keys = 8;
  static constexpr std::size_t most_reasons = 100;

  monitor(const queue_location& location, bool is_broker);

  [[nodiscard]] reading<queue_counts> counts() { return counts_.latest(); }

  /// On a broker these three never have a value.
  [[nodiscard]] reading<detail::queue_activity> activity() { return latest_of(activity_); }
  [[nodiscard]] reading<message_groups> longest_keys() { return latest_of(keys_); }
  [[nodiscard]] reading<message_groups> commonest_reasons() { return latest_of(reasons_); }

  [[nodiscard]] queue_history recent() const;

  /// One of these is to be called after an action.
  void settings_changed();
  void messages_changed();

 private:
  template <class Value>
  static reading<Value> latest_of(std::optional<background_reader<Value>>& reader) {
    return reader ? reader->latest() : reading<Value>{};
  }

  queue_counts read_counts(queue_link& link);
  detail::queue_activity read_activity(queue_link& link);
  void record(history queue_history::* figure, std::optional<double> value);

  mutable std::mutex mutex_;
  queue_history history_;  // Guarded by mutex_.

  background_reader<queue_counts> counts_;
  std::optional<background_reader<detail::queue_activity>> activity_;
  std::optional<background_reader<message_groups>> keys_;
  std::optional<background_reader<message_groups>> reasons_;
};

}  // namespace millrace::cli::ui
