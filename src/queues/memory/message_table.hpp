#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "queues/memory/key_turns.hpp"
#include "queues/memory/record.hpp"

namespace millrace::detail::memory {

/// The messages of a queue and their changes of state, each of which takes logarithmic time.
///
/// Thread safety: one thread at a time.
class message_table {
 public:
  /// False if it added nothing, because the unique value is taken.
  bool add(const message& content);

  /// Makes ready the messages whose delay is over.
  void release_due();

  [[nodiscard]] bool has_runnable() const noexcept { return !runnable_.empty(); }

  /// Puts the most urgent message that may run in flight. Requires has_runnable.
  const record& claim(worker_id worker);

  // For a message in flight.
  void isolate(message_id id) { records_.at(id).isolated = true; }
  void settle(message_id id, const settlement& how);
  void recover(message_id id);  ///< Its worker has vanished.

  // For a message that is not dead.
  void cancel(message_id id);
  void promote(message_id id);

  // For a dead letter.
  void revive(message_id id);  ///< Requires that its unique value is free.
  void purge(message_id id) { remove(records_.at(id)); }

  [[nodiscard]] const std::map<message_id, record>& records() const noexcept { return records_; }
  [[nodiscard]] const std::set<message_id>& ready() const noexcept { return ready_; }
  [[nodiscard]] const std::set<message_id>& dead() const noexcept { return dead_; }
  [[nodiscard]] std::size_t in_flight() const noexcept { return in_flight_; }
  [[nodiscard]] message_id last_id() const noexcept { return last_id_; }
  [[nodiscard]] queue_counts counts() const;
  [[nodiscard]] bool waits_for_key(const record& entry) const;

  /// The unfinished message that has this unique value.
  [[nodiscard]] std::optional<message_id> unique_holder(const std::string& value) const;

 private:
  /// Sorts by falling priority, then by age.
  using rank = std::pair<std::int64_t, message_id>;
  static rank rank_of(const record& entry) {
    return {-std::int64_t{entry.content.priority}, entry.id};
  }

  // Each of the first three follows a leave_state, unless the message is new.
  void make_ready(record& entry);
  void make_delayed(record& entry, interval delay);
  void make_dead(record& entry);
  void leave_state(record& entry);

  [[nodiscard]] bool yields_turn(const record& holder, message_id newcomer) const;
  void leave_key(const record& entry);
  void hold_unique(const record& entry);
  void free_unique(const record& entry);
  void remove(record& entry);

  std::map<message_id, record> records_;
  message_id last_id_ = 0;

  // A message is in just one of these four, as its state says.
  std::set<message_id> ready_;
  std::set<std::pair<steady_clock::time_point, message_id>> delayed_;
  std::set<message_id> dead_;
  std::size_t in_flight_ = 0;

  std::set<rank> runnable_;  ///< The ready messages that have no key, or have its turn.
  key_turns turns_;
  std::unordered_map<std::string, message_id> unique_holders_;
};

}  // namespace millrace::detail::memory
