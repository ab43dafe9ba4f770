#include "queues/stomp/statistics.hpp"

#include <algorithm>
#include <string>

#include <nlohmann/json.hpp>

namespace millrace::detail::stomp {
namespace {

std::string subject_for(std::string_view queue) {
  return "Destination.queue://" + std::string(queue);
}

/// The plugin's answer, if there is one. It answers while it handles the request, so a message that
/// we send ourselves next shows that none is coming. The request goes to a topic, so that a broker
/// without the plugin does not keep it.
std::optional<std::string> ask(connection& link, const std::string& subject) {
  const std::string replies = "/temp-queue/statistics";
  const std::string id =
      link.subscribe(replies, 16, {{"ack", "auto"}, {"transformation", "jms-map-json"}});
  link.send_tracked(
      {"SEND", {{"destination", "/topic/ActiveMQ.Statistics." + subject}, {"reply-to", replies}}});
  link.send_tracked({"SEND", {{"destination", replies}, {"correlation-id", "end"}}});
  link.confirm();
  std::optional<std::string> answer;
  while (true) {
    for (frame& reply : link.take_some(id)) {
      if (reply.header("correlation-id") == "end") {
        link.unsubscribe(id);
        return answer;
      }
      answer = std::move(reply.body);
    }
  }
}

/// A figure reads {"string": name, "long": value}. What surrounds it depends on the broker's
/// version.
std::uint64_t figure(const std::string& answer, std::string_view name) {
  using nlohmann::json;
  std::optional<std::int64_t> found;
  const auto look = [&](int, json::parse_event_t event, json& entry) {
    if (event == json::parse_event_t::object_end && entry.value("string", json()) == name &&
        entry.value("long", json()).is_number_integer()) {
      found = entry["long"].get<std::int64_t>();
    }
    return true;
  };
  if (json::parse(answer, look, false).is_discarded() || !found) {
    throw queue_error("the broker's statistics have no figure named " + std::string(name));
  }
  return static_cast<std::uint64_t>(std::max<std::int64_t>(*found, 0));
}

}  // namespace

bool gives_statistics(const endpoint& target) {
  connection link(target, {});
  try {
    // The right to ask about a queue is separate. Silence there means only that it does not exist.
    ask(link, subject_for(target.queue));
    return ask(link, "Broker").has_value();
  } catch (const queue_error& error) {
    target.options.log(std::string("the broker gives no statistics: ") + error.what());
    return false;
  }
}

std::optional<queue_depth> depth_of(connection& link, std::string_view queue) {
  const auto answer = ask(link, subject_for(queue));
  if (!answer) {
    return std::nullopt;
  }
  const std::uint64_t total = figure(*answer, "size");
  return queue_depth{total, std::min(total, figure(*answer, "inflightCount"))};
}

}  // namespace millrace::detail::stomp
