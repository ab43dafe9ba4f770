#include "json_values.hpp"

#include <span>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <utf8.h>

#include "state_names.hpp"

namespace millrace::cli {
namespace {

// JSON lets DEL and the C1 controls stand, and terminals obey them.
std::string with_all_controls_escaped(std::string_view text) {
  std::string safe;
  safe.reserve(text.size());
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    const bool ends_a_c1_control = code >= 0x80 && code < 0xA0 && safe.ends_with('\xC2');
    if (ends_a_c1_control) {
      safe.pop_back();
    }
    if (ends_a_c1_control || code == 0x7F) {
      safe += fmt::format("\\u{:04x}", code);
    } else {
      safe += byte;
    }
  }
  return safe;
}

json number_or_null(const std::optional<std::uint64_t>& count) {
  return count ? json(*count) : json();
}

std::string in_hex(std::string_view bytes) {
  const std::span octets(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(octets, ""));
}

}  // namespace

std::string dumped(const json& value) {
  return with_all_controls_escaped(value.dump(-1, ' ', false, json::error_handler_t::replace));
}

json text_or_null(const std::string& text) {
  return text.empty() ? json() : json(text);
}

json time_or_null(std::optional<std::chrono::system_clock::time_point> time) {
  if (!time) {
    return {};
  }
  const auto second = std::chrono::floor<std::chrono::seconds>(*time);
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(*time) - second;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(second.time_since_epoch().count()),
                     millis.count());
}

double in_seconds(interval length) {
  return std::chrono::duration<double>(length.length()).count();
}

void add_bytes(json& object, const std::string& name, const std::string& bytes) {
  object[name] = bytes;
  if (!utf8::is_valid(bytes)) {
    object[name + "_hex"] = in_hex(bytes);
  }
}

void add_bytes_or_null(json& object, const std::string& name, const std::string& bytes) {
  if (bytes.empty()) {
    object[name] = nullptr;
  } else {
    add_bytes(object, name, bytes);
  }
}

json object_for(const queue_counts& counts) {
  json object;
  object["ready"] = number_or_null(counts.ready);
  object["in_flight"] = number_or_null(counts.in_flight);
  object["delayed"] = number_or_null(counts.delayed);
  object["dead"] = number_or_null(counts.dead);
  return object;
}

json object_for(const queue_limits& limits) {
  json object;
  json& rate = object["rate"];
  if (limits.rate.starts) {
    rate["starts"] = *limits.rate.starts;
    rate["per_seconds"] = in_seconds(limits.rate.per);
    rate["burst"] = limits.rate.burst;
  }
  object["concurrency"] = number_or_null(limits.concurrency);
  return object;
}

json object_for(const worker_info& worker) {
  json object;
  object["host"] = worker.host;
  object["process"] = worker.process;
  object["started"] = time_or_null(worker.started);
  object["held"] = worker.held;
  return object;
}

json object_for(const queue_status& status) {
  json object = object_for(status.counts);
  object["oldest_ready_age_seconds"] =
      status.oldest_ready_age ? json(in_seconds(*status.oldest_ready_age)) : json();
  object["paused"] = status.paused;
  object["limits"] = object_for(status.limits);
  json& workers = object["workers"] = json::array();
  for (const worker_info& each : status.workers) {
    workers.push_back(object_for(each));
  }
  return object;
}

json object_for(const dead_letter& letter) {
  json object;
  object["id"] = letter.content.id;
  object["attempts"] = letter.content.attempt;
  object["reason"] = letter.reason;
  object["headers"] = letter.content.headers;
  add_bytes(object, "body", letter.content.body);
  if (!letter.content.key.empty()) {
    add_bytes(object, "key", letter.content.key);
  }
  return object;
}

json object_for(const message_info& info) {
  json object;
  object["id"] = info.content.id;
  object["state"] = name_of(info.state);
  object["attempt"] = info.content.attempt;
  add_bytes_or_null(object, "key", info.content.key);
  object["priority"] = info.content.priority;
  add_bytes_or_null(object, "unique", info.content.unique);
  object["waits_for_key"] = info.waits_for_key;
  object["cancelled"] = info.cancelled;
  object["pushed"] = time_or_null(info.pushed);
  object["started"] = time_or_null(info.started);
  object["due"] = time_or_null(info.due);
  object["host"] = info.worker ? json(info.worker->host) : json();
  object["process"] = info.worker ? json(info.worker->process) : json();
  object["last_error"] = text_or_null(info.last_error);
  object["headers"] = info.content.headers;
  add_bytes(object, "body", info.content.body);
  return object;
}

}  // namespace millrace::cli
