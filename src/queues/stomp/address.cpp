#include "queues/stomp/address.hpp"

#include <algorithm>
#include <utility>

#include <utf8.h>

namespace millrace::detail::stomp {
namespace {

constexpr broker_traits activemq{
    .product = "ActiveMQ", .size_setting = "maxFrameSize", .hangs_up_on_size = true};

std::string queue_name(std::string_view path) {
  if (path.starts_with("topic/")) {
    throw queue_error("the address names a topic, which keeps nothing for a worker: name a queue");
  }
  if (constexpr std::string_view prefix = "queue/"; path.starts_with(prefix)) {
    path.remove_prefix(prefix.size());
  }
  if (path.empty()) {
    throw queue_error("the address names no queue: it should end like :61613/orders");
  }
  // ActiveMQ has no escape for these. It would read wildcards, a list of queues or options.
  if (path.find_first_of("*>,?") != std::string_view::npos ||
      path.find("://") != std::string_view::npos || path.front() == ' ' || path.back() == ' ' ||
      std::ranges::any_of(path, [](unsigned char c) { return c < ' '; }) || !utf8::is_valid(path)) {
    throw queue_error(
        "the name of an ActiveMQ queue must be UTF-8 with no control character, none of * > , ? "
        "or :// and no space at either end");
  }
  return std::string(path);
}

}  // namespace

endpoint parse_endpoint(std::string_view text, const queue_options& options) {
  broker_address address =
      parse_address(text, {.tls_scheme = "stomp+ssl", .port = 61613, .tls_port = 61614}, options);
  std::string queue = queue_name(address.path);
  return {activemq, std::move(address), options, std::move(queue)};
}

}  // namespace millrace::detail::stomp
