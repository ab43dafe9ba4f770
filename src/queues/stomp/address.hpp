#pragma once

#include <string>
#include <string_view>

#include <millrace/queue.hpp>

#include "queues/broker/endpoint.hpp"

namespace millrace::detail::stomp {

/// Throws queue_error for an address that is malformed or names anything but one queue.
[[nodiscard]] endpoint parse_endpoint(std::string_view text, const queue_options& options);

[[nodiscard]] inline std::string destination_of(std::string_view queue) {
  return "/queue/" + std::string(queue);
}

}  // namespace millrace::detail::stomp
