#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail {

/// Starts the name of every header of ours. JMS selectors allow no hyphen in a name.
inline constexpr std::string_view reserved_prefix = "millrace_";

/// Names one piece of a dead letter that was too large for the broker to store whole.
struct body_part {
  std::string group_id{};  ///< The same in all its parts, and in no other's.
  std::size_t index = 0;
  std::size_t count = 0;
};

/// A message's history. A broker can't change a message, so the history travels in the headers of
/// the copy that replaces it.
struct retry_metadata {
  std::string id{};  ///< Empty on a message that has never been copied.
  unsigned attempt = 1;
  bool suspect = false;
  std::string reason{};  ///< Why the last attempt failed, or was deferred.
  std::optional<body_part> part{};
  unsigned deferrals = 0;

  /// Reads it, and removes every header of ours. A value that makes no sense is ignored.
  [[nodiscard]] static retry_metadata take_from(header_map& headers);

  [[nodiscard]] header_map as_headers() const;

  /// That of the copy that `how` calls for. A long reason loses its middle.
  [[nodiscard]] retry_metadata after(const settlement& how) const;

  /// That of a message whose worker died while holding it.
  [[nodiscard]] retry_metadata after_crash() const;

  /// That of a message whose worker died while running it alone.
  [[nodiscard]] retry_metadata as_poison() const;
  [[nodiscard]] bool poison() const;

  /// That of a dead letter that is made ready again.
  [[nodiscard]] retry_metadata requeued() const { return {.id = id}; }
};

/// Throws queue_error if a sender's header would be taken for one of ours.
void require_unreserved(const header_map& headers);

/// 32 random hexadecimal digits.
[[nodiscard]] std::string unique_id();

}  // namespace millrace::detail
