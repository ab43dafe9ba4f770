#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <millrace/queue.hpp>

#include "soak/controls/dice.hpp"
#include "soak/controls/plan.hpp"
#include "soak/controls/trace.hpp"

namespace millrace::test::soak {

/// Keeps a backlog of messages that have a random mix of controls.
class producer {
 public:
  producer(queue& jobs, const trace& log, dice& random) : jobs_(jobs), log_(log), random_(random) {}

  void top_up() {
    const queue_counts counts = jobs_.counts();
    if (*counts.ready + *counts.delayed >= backlog) {
      return;
    }
    std::vector<record> batch(20);
    for (record& each : batch) {
      each = next();
    }
    push(batch);
    // Only a push of one message tells which was refused.
    for (int i = 0; i < 2; ++i) {
      record one = next();
      one.unique = 1 + one.number / 100 + random_.between(0, 4);
      unique_values_.insert(one.unique);
      push({&one, 1});
    }
  }

  /// Pushes every value that was ever used, outside the trace. They are not due for a day.
  [[nodiscard]] bool finds_unique_values_free() {
    std::vector<message> batch;
    batch.reserve(unique_values_.size());
    for (const std::int64_t value : unique_values_) {
      batch.push_back({.delay = 24h, .unique = name_of(value)});
    }
    return jobs_.push_controlled(batch) == batch.size();
  }

 private:
  static constexpr std::uint64_t backlog = 150;
  static constexpr std::int64_t lasting_keys = 8;

  /// Long, so that a name that is never forgotten shows in memory or on the disk.
  static std::string name_of(std::int64_t value) {
    return value == 0 ? "" : std::to_string(value) + std::string(200, '.');
  }

  // A quarter have no key, a quarter have one that lasts, and the rest have one that soon passes.
  record next() {
    record made{.priority = static_cast<int>(random_.between(-1, 2)), .number = ++pushed_};
    if (random_.one_in(2)) {
      made.key = lasting_keys + pushed_ / 4 + random_.between(1, 4);
    } else if (random_.one_in(2)) {
      made.key = random_.between(1, lasting_keys);
    }
    made.value = random_.one_in(8) ? random_.up_to(1500ms) / 1ns : 0;
    return made;
  }

  message message_for(const record& entry) {
    message made{.body = std::to_string(entry.number),
                 .key = name_of(entry.key),
                 .priority = entry.priority,
                 .unique = name_of(entry.unique)};
    const std::chrono::nanoseconds delay(entry.value);
    if (delay > 0ns && random_.one_in(2)) {
      made.at = std::chrono::system_clock::now() + delay;
    } else {
      made.delay = delay;
    }
    return made;
  }

  void push(std::span<record> entries) {
    const moment before = now();
    std::vector<message> batch;
    for (const record& each : entries) {
      batch.push_back(message_for(each));
    }
    const bool added = jobs_.push_controlled(batch) == batch.size();
    const moment after = now();
    for (record& each : entries) {
      each.what = added ? event::pushed : event::refused;
      each.time = before;
      each.until = after;
      log_.add(each);
    }
  }

  queue& jobs_;
  const trace& log_;
  dice& random_;
  std::int64_t pushed_ = 0;
  std::set<std::int64_t> unique_values_;
};

}  // namespace millrace::test::soak
