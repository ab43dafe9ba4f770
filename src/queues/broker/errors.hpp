#pragma once

#include <string>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail {

/// A fault that a new connection may cure. A subscription outlasts it, and no other exception.
class connection_lost : public queue_error {
 public:
  using queue_error::queue_error;

  [[nodiscard]] static std::string connecting(const std::string& broker, std::string_view why) {
    return "can't connect to " + broker + ": " + std::string(why);
  }

  [[nodiscard]] static std::string in_use(const std::string& broker, std::string_view why) {
    return "lost the connection to " + broker + ": " + std::string(why);
  }
};

/// The broker said why it would not do something, and the reason may pass.
class request_failed : public connection_lost {
 public:
  using connection_lost::connection_lost;
};

/// The broker took its messages back, perhaps because one had been held for too long.
class delivery_timeout : public connection_lost {
 public:
  using connection_lost::connection_lost;
};

/// The broker will never take a message of this size.
class message_too_large : public queue_error {
 public:
  using queue_error::queue_error;
};

}  // namespace millrace::detail
