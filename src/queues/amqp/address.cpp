#include "queues/amqp/address.hpp"

#include <cstdint>
#include <string>
#include <utility>

#include "queues/broker/number.hpp"

namespace millrace::detail::amqp {
namespace {

constexpr broker_traits rabbitmq{
    .product = "RabbitMQ",
    .size_setting = "max_message_size",
    .poison_hint = "; RabbitMQ also cuts off a job that outlasts consumer_timeout",
    .loans_outlive_subscription = true};

}  // namespace

endpoint parse_endpoint(std::string_view text, const queue_options& options) {
  broker_address address =
      parse_address(text,
                    {.tls_scheme = "amqps",
                     .port = 5672,
                     .tls_port = 5671,
                     .parameters = {"queue", "type", "durable", "max-priority"}},
                    options);
  // RabbitMQ's own defaults.
  if (address.path.empty()) {
    address.path = "/";
  }
  if (address.user.empty()) {
    address.user = "guest";
    address.password = address.password.empty() ? "guest" : address.password;
  }
  const std::string& type = address.parameters["type"];
  if (!type.empty() && type != "classic" && type != "quorum") {
    throw queue_error("the address's type must be classic or quorum");
  }
  const std::string& durable = address.parameters.try_emplace("durable", "true").first->second;
  if (durable != "true" && durable != "false") {
    throw queue_error("the address's durable must be true or false");
  }
  if (const auto most = address.parameters.find("max-priority"); most != address.parameters.end()) {
    if (to_number<std::uint8_t>(most->second).value_or(0) == 0) {
      throw queue_error("the address's max-priority must be a number from 1 to 255");
    }
    if (type == "quorum") {
      throw queue_error("the address's max-priority needs a classic queue, and its type is quorum");
    }
  }
  std::string queue = address.parameters["queue"];
  return {rabbitmq, std::move(address), options, std::move(queue)};
}

int stated_max_priority(const endpoint& target) {
  const auto& parameters = target.address.parameters;
  const auto most = parameters.find("max-priority");
  return most != parameters.end() ? to_number<int>(most->second).value_or(0) : 0;
}

}  // namespace millrace::detail::amqp
