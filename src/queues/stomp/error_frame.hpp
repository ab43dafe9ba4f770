#pragma once

#include <string_view>

#include "queues/stomp/frame.hpp"

namespace millrace::detail::stomp {

enum class error_kind {
  denied,     ///< The login, or a right.
  too_large,  ///< A frame.
  other,      ///< It may pass, as when the broker is stopping.
};

/// An ERROR frame has no code, and its text may quote a queue's name or the store's own troubles.
/// So this goes by how ActiveMQ's own sentences start, and by the exception in the body.
[[nodiscard]] inline error_kind kind_of(const frame& error) {
  const std::string_view said = error.header("message");
  const bool about_user =
      said.starts_with("User ") && (said.ends_with("] or password is invalid.") ||
                                    said.find(" is not authorized to ") != std::string_view::npos ||
                                    said.starts_with("User is not authenticated"));
  if (about_user || error.body.starts_with("java.lang.SecurityException")) {
    return error_kind::denied;
  }
  const bool too_large = said.starts_with("The maximum frame size was exceeded") ||
                         said.starts_with("The maximum data length was exceeded");
  return too_large ? error_kind::too_large : error_kind::other;
}

}  // namespace millrace::detail::stomp
