#pragma once

// How a key and a priority travel as JMS has them.

#include <string>

#include <millrace/queue.hpp>

#include "queues/broker/pushed_controls.hpp"

namespace millrace::detail::stomp {

/// JMS has 0 to 9, and its default of 4 is our 0. Our 1 to 9 share its five higher ones.
inline constexpr priority_range priorities{.lowest = -4, .highest = 9};

/// ActiveMQ obeys JMSXGroupID on a SEND, but leaves it out of a MESSAGE. So the key is here too.
inline constexpr const char* key_header = "millrace_key";

struct jms_controls {
  std::string key{};
  int priority = 0;  ///< One of `priorities`.

  /// Unpacks the headers, reads the controls, and removes the headers that handlers do not see.
  [[nodiscard]] static jms_controls take_from(header_map& arrived, int jms_priority);

  /// Adds the headers from which take_from reads them exactly, in any queue.
  void record_in(header_map& unpacked) const;

  // Each adds the header that makes the broker act on one.
  void apply_key_to(header_map& send) const;
  void apply_priority_to(header_map& send) const;
};

inline constexpr int default_jms_priority = 4;

/// Throws unsupported_control for a key that the broker would alter.
void require_exact_key(const message& fresh);

}  // namespace millrace::detail::stomp
