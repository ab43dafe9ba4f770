#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <millrace/queue_admin.hpp>

namespace millrace::detail {

/// What all workers have settled since the queue was created. Each reports within about half a
/// second, so the last moments of one that is killed are missing. Only differences mean much.
struct settlement_totals {
  std::uint64_t done = 0;
  std::uint64_t failed = 0;  ///< Attempts that ended in a retry or a dead letter.

  friend bool operator==(const settlement_totals&, const settlement_totals&) = default;
};

struct queue_activity {
  queue_status status{};  ///< Without its counts.
  settlement_totals totals{};
};

/// A key or a reason, and how many messages have it.
struct message_group {
  std::string name{};
  std::uint64_t messages = 0;
  std::string first_id{};  ///< Of the oldest.

  friend bool operator==(const message_group&, const message_group&) = default;
};

/// Part of a search that may be long.
struct search_step {
  std::vector<std::string> ids{};
  std::string resume_after{};  ///< Empty at the end.
};

/// Dead letters are grouped by the first line of their reason, up to this many bytes.
inline constexpr std::size_t reason_summary_size = 200;

[[nodiscard]] inline std::string_view reason_summary(std::string_view reason) {
  return reason.substr(0, reason.find('\n')).substr(0, reason_summary_size);
}

/// Figures about a whole queue. The queue_admin of a file, and of PostgreSQL, is one of these too.
///
/// Thread safety: every member may be called from any thread at any time.
class queue_statistics {
 public:
  /// It costs the same however long the queue is.
  [[nodiscard]] virtual queue_activity activity() = 0;

  /// The keys with the most messages that are ready, in flight or waiting for a retry. These two
  /// give the largest group first, and then by name. They take time in proportion to the queue, and
  /// make no worker wait.
  [[nodiscard]] virtual std::vector<message_group> longest_keys(std::size_t most) = 0;

  /// The commonest values of reason_summary among the dead letters.
  [[nodiscard]] virtual std::vector<message_group> commonest_reasons(std::size_t most) = 0;

  /// Up to `most` dead letters with this reason_summary, oldest first, after the id `after` unless
  /// that is empty. It looks at a few thousand at most, so it may find none before the end.
  [[nodiscard]] virtual search_step find_dead(std::string_view summary, const std::string& after,
                                              std::size_t most) = 0;

 protected:
  ~queue_statistics() = default;
};

/// Null for a kind of queue that has none.
[[nodiscard]] inline queue_statistics* statistics_of(queue_admin& admin) {
  return dynamic_cast<queue_statistics*>(&admin);
}

}  // namespace millrace::detail
