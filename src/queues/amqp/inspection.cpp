#include "queues/amqp/inspection.hpp"

#include <array>

namespace millrace::detail::amqp {
namespace {

/// The first way in which the queue differs from this one.
std::optional<refusal> compare(connection& link, const std::string& queue, bool durable,
                               const std::string& type) {
  std::array arguments{text_field("x-queue-type", type)};
  amqp_queue_declare_t request{};
  request.queue = bytes(queue);
  request.durable = durable ? 1 : 0;
  request.arguments = table(std::span(arguments).first(type.empty() ? 0 : 1));
  return link.ask(AMQP_QUEUE_DECLARE_METHOD, &request);
}

/// Every kind of queue refuses this consumer: a stream for having no prefetch, and the others for
/// asking for an offset.
bool is_stream(connection& link, const std::string& queue) {
  std::array arguments{text_field("x-stream-offset", "next")};
  amqp_basic_consume_t request{};
  request.queue = bytes(queue);
  request.arguments = table(arguments);
  const auto why = link.ask(AMQP_BASIC_CONSUME_METHOD, &request);
  return why && why->mentions("prefetch count is not set");
}

}  // namespace

// AMQP can't ask what a queue is like, but declaring it otherwise gets an error that says. The
// broker compares durability first, then auto-deletion, and then the arguments.
queue_hazards inspect(connection& link, const std::string& queue, const std::string& likely_type) {
  const auto why = compare(link, queue, true, likely_type);
  if (!why) {
    return {};
  }
  if (why->mentions("arg 'durable'")) {
    const auto next = compare(link, queue, false, likely_type);
    return {.transient = true, .auto_delete = next && next->mentions("arg 'auto_delete'")};
  }
  if (why->mentions("arg 'auto_delete'")) {
    return {.auto_delete = true};
  }
  if (why->mentions("arg 'x-queue-type'")) {
    return {.stream = why->text.ends_with("'stream'") || why->mentions("value 'stream'")};
  }
  return {.stream = is_stream(link, queue)};
}

}  // namespace millrace::detail::amqp
