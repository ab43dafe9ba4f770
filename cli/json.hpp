#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>
#include <millrace/queue_admin.hpp>

// Values as JSON, each on one line. Bytes that are not UTF-8 become U+FFFD.
namespace millrace::cli {

/// A JSON string, which is also a safe way to show any bytes on a terminal.
[[nodiscard]] std::string in_quotes(std::string_view bytes);

[[nodiscard]] std::string json_text(const queue_counts& counts);

/// It begins as that of its counts does.
[[nodiscard]] std::string json_text(const queue_status& status);

[[nodiscard]] std::string json_text(const queue_limits& limits);

/// In these two, a body, key or unique value that is not UTF-8 is also given exactly, as
/// `body_hex`, `key_hex` or `unique_hex`.
[[nodiscard]] std::string json_text(const dead_letter& letter);
[[nodiscard]] std::string json_text(const message_info& info);

/// What a persistent handler reads. It is all ASCII, so no locale or line splitter can mistake it.
[[nodiscard]] std::string request_text(const message& job);

/// A line of the job log.
struct logged_attempt {
  const message& job;
  std::chrono::system_clock::time_point started;
  std::chrono::nanoseconds length;
  std::string_view result;
  std::optional<int> wait_status;
  bool timed_out;
  const std::string& reason;
};

[[nodiscard]] std::string json_text(const logged_attempt& attempt);

/// An object of one member.
[[nodiscard]] std::string json_object(const char* name, std::uint64_t count);
[[nodiscard]] std::string json_object(const char* name, bool value);

}  // namespace millrace::cli
