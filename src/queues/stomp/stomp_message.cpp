#include "queues/stomp/stomp_message.hpp"

#include <chrono>
#include <utility>

#include "queues/broker/number.hpp"
#include "queues/controls.hpp"
#include "queues/size_limit.hpp"
#include "queues/stomp/address.hpp"
#include "queues/stomp/connection.hpp"
#include "queues/stomp/controls.hpp"
#include "queues/stomp/packing.hpp"

namespace millrace::detail::stomp {
namespace {

/// Escaped and packed, these still fit the parser's limit.
constexpr std::size_t most_header_bytes = std::size_t{128} << 10U;

/// On a part of a text, which travels as bytes since it may end inside a character.
constexpr const char* text_header = "millrace_text";

std::string take(header_map& headers, std::string_view name) {
  const auto found = headers.find(name);
  return found != headers.end() ? std::move(headers.extract(found).mapped()) : std::string();
}

/// Whether the broker could read this header as the number that it expects.
bool is_handling(const header_map::value_type& header) {
  const auto number = to_number<std::uint64_t>(header.second);
  return number && *number <= (header.first == "priority" ? 9 : std::uint64_t{INT64_MAX});
}

frame persistent_send(std::string_view queue, queue_role role, header_map headers,
                      const jms_controls& controls) {
  controls.record_in(headers);
  frame send{"SEND", packed(headers)};
  if (role != queue_role::dead) {
    controls.apply_priority_to(send.headers);
  }
  if (role == queue_role::main) {
    controls.apply_key_to(send.headers);
  }
  send.headers.insert({{"destination", destination_of(queue)}, {"persistent", "true"}});
  return send;
}

void set_text(frame& send, std::string text, text_encoding encoding) {
  if (encoding == text_encoding::java) {
    send.body = to_java_text(text);
    return;
  }
  // A NUL needs a content-length, which alone would make this a bytes message.
  if (text.find('\0') != std::string::npos) {
    send.sized = true;
    send.headers["amq-msg-type"] = "text";
  }
  send.body = std::move(text);
}

}  // namespace

std::string jms_time(interval ahead) {
  using std::chrono::ceil;
  using std::chrono::milliseconds;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::to_string((ceil<milliseconds>(now) + ceil<milliseconds>(ahead.length())).count());
}

void require_sendable(const message& fresh) {
  require_within_limit({&fresh, 1}, longest_stomp_body);
  require_unreserved(fresh.headers);
  require_exact_key(fresh);
  std::size_t bytes = 0;
  for (const auto& [name, value] : fresh.headers) {
    bytes += name.size() + value.size();
  }
  if (bytes > most_header_bytes) {
    throw queue_error("the message's headers are too large: " + std::to_string(bytes) +
                      " bytes, and the limit is " + std::to_string(most_header_bytes));
  }
}

frame first_send(const message& fresh, const endpoint& target) {
  const interval delay = time_until_due(fresh);
  const queue_role to = delay == interval{} ? queue_role::main : queue_role::delayed;
  frame send = persistent_send(target.queue_name(to), to, fresh.headers,
                               {.key = fresh.key, .priority = priorities.nearest(fresh.priority)});
  if (to == queue_role::delayed) {
    send.headers[due_header] = jms_time(delay);
  }
  send.body = fresh.body;
  send.sized = true;
  return send;
}

stomp_message::stomp_message(frame arrived, queue_role from) : frame_(std::move(arrived)) {
  headers = std::exchange(frame_.headers, {});
  size = frame_.body_size;
  source = from;
  subscription = take(headers, "subscription");
  redelivered = take(headers, "redelivered") == "true" ? redelivery::holder_lost : redelivery::none;
  ack_ = take(headers, "ack");
  is_text_ = !frame_.sized || headers.contains(text_header);
  broker_id_ = take(headers, "message-id");
  handling_.insert(headers.extract(pass_header));
  headers.erase("destination");
  headers.erase("persistent");
  for (const char* name : {"expires", "priority", "timestamp"}) {
    // A JMS property of the same name takes its place in the frame, and may be any text.
    if (const auto found = headers.find(name); found != headers.end() && is_handling(*found)) {
      handling_.insert(headers.extract(found));
    }
  }
  jms_controls controls = jms_controls::take_from(
      headers, to_number<int>(take(handling_, "priority")).value_or(default_jms_priority));
  key = std::move(controls.key);
  priority = controls.priority;
  metadata = retry_metadata::take_from(headers);
  if (metadata.id.empty()) {
    metadata.id = broker_id_;
  }
  if (!frame_.sized && size == 0 && frame_.flaw.empty()) {
    frame_.flaw =
        "it is a kind of JMS message whose body STOMP can't carry (map, object, stream or none), "
        "or an empty text, which looks the same";
  }
  if (!frame_.flaw.empty()) {
    why_incomplete = "only its headers are here: " + frame_.flaw +
                     "; the broker keeps the original in ActiveMQ.DLQ, if it was persistent";
  }
}

std::string stomp_message::body() const {
  return frame_.sized ? frame_.whole_body() : from_java_text(frame_.whole_body());
}

std::string_view stomp_message::pass() const {
  const auto found = handling_.find(pass_header);
  return found != handling_.end() ? std::string_view(found->second) : std::string_view();
}

frame stomp_message::send_for(const message_copy& copy, std::string_view queue,
                              text_encoding encoding) const {
  header_map all = copy.metadata.as_headers();
  all.insert(headers.begin(), headers.end());
  frame send = persistent_send(queue, copy.to, std::move(all), {.key = key, .priority = priority});
  send.headers.insert(handling_.begin(), handling_.end());
  if (copy.to == queue_role::dead) {
    send.headers.erase("expires");
  }
  if (!why_incomplete.empty()) {
    return send;
  }
  std::string content = copy.body ? *copy.body : body();
  if (is_text_ && !copy.metadata.part) {
    set_text(send, std::move(content), encoding);
    return send;
  }
  if (is_text_) {
    send.headers[text_header] = "true";
  }
  send.sized = true;
  send.body = std::move(content);
  return send;
}

}  // namespace millrace::detail::stomp
