#include "queues/amqp/inspection.hpp"

#include <array>
#include <list>
#include <vector>

#include "queues/broker/number.hpp"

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

/// An argument that a queue has and a declaration lacked.
struct missing_argument {
  std::string name;
  std::string value;
  bool is_text = false;
};

/// From "inequivalent arg 'NAME' for ...: received none but current is the value 'V' of type 'T'".
/// Nothing for other words, or if the broker has cut them short.
std::optional<missing_argument> read_missing(std::string_view words) {
  constexpr std::string_view before_name = "inequivalent arg '";
  constexpr std::string_view before_value = "received none but current is the value '";
  const std::size_t name = words.find(before_name);
  const std::size_t value = words.rfind(before_value);
  const std::size_t type = words.rfind("' of type '");
  if (name == std::string_view::npos || value == std::string_view::npos ||
      type == std::string_view::npos || type < value + before_value.size() ||
      !words.ends_with('\'')) {
    return std::nullopt;
  }
  const std::string_view from_name = words.substr(name + before_name.size());
  return missing_argument{
      .name = std::string(from_name.substr(0, from_name.find('\''))),
      .value = std::string(words.substr(0, type).substr(value + before_value.size())),
      .is_text = words.ends_with("'longstr'")};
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

// Each refusal names one argument, so this adds them until it comes to the one it wants.
std::optional<int> max_priority_of(connection& link, const std::string& queue,
                                   const queue_hazards& hazards) {
  constexpr std::size_t most_arguments = 32;
  std::list<missing_argument> known;
  std::vector<amqp_table_entry_t> arguments;
  while (known.size() < most_arguments) {
    amqp_queue_declare_t request{};
    request.queue = bytes(queue);
    request.durable = hazards.transient ? 0 : 1;
    request.auto_delete = hazards.auto_delete ? 1 : 0;
    request.arguments = table(arguments);
    const auto why = link.ask(AMQP_QUEUE_DECLARE_METHOD, &request);
    if (!why || (why->mentions("arg 'x-queue-type'") && why->mentions("'quorum'"))) {
      return 0;
    }
    auto missing = read_missing(why->text);
    if (!missing) {
      break;
    }
    const auto& [name, value, is_text] = known.emplace_back(std::move(*missing));
    if (name == "x-max-priority") {
      return to_number<int>(value);
    }
    const auto number = is_text ? std::nullopt : to_number<std::int64_t>(value);
    arguments.push_back(number ? number_field(name, *number) : text_field(name, value));
  }
  return std::nullopt;
}

}  // namespace millrace::detail::amqp
