#include "json.hpp"

#include <chrono>
#include <optional>

#include <sys/wait.h>

#include "json_values.hpp"

namespace millrace::cli {

std::string in_quotes(std::string_view bytes) {
  return dumped(std::string(bytes));
}

std::string json_text(const queue_counts& counts) {
  return dumped(object_for(counts));
}

std::string json_text(const queue_status& status) {
  return dumped(object_for(status));
}

std::string json_text(const queue_limits& limits) {
  return dumped(object_for(limits));
}

std::string json_text(const dead_letter& letter) {
  return dumped(object_for(letter));
}

std::string json_text(const message_info& info) {
  return dumped(object_for(info));
}

std::string request_text(const message& job) {
  json object;
  object["id"] = job.id;
  object["attempt"] = job.attempt;
  object["headers"] = job.headers;
  add_bytes_or_null(object, "key", job.key);
  add_bytes(object, "body", job.body);
  return object.dump(-1, ' ', true, json::error_handler_t::replace);
}

std::string json_text(const logged_attempt& attempt) {
  const std::optional<int> status = attempt.wait_status;
  json object;
  object["id"] = attempt.job.id;
  object["attempt"] = attempt.job.attempt;
  object["started"] = time_or_null(attempt.started);
  object["ended"] = time_or_null(attempt.started + attempt.length);
  object["seconds"] = in_seconds(std::chrono::round<std::chrono::microseconds>(attempt.length));
  object["result"] = attempt.result;
  object["status"] = status && WIFEXITED(*status) ? json(WEXITSTATUS(*status)) : json();
  object["signal"] = status && WIFSIGNALED(*status) ? json(WTERMSIG(*status)) : json();
  object["timed_out"] = attempt.timed_out;
  object["reason"] = text_or_null(attempt.reason);
  add_bytes_or_null(object, "key", attempt.job.key);
  add_bytes(object, "body", attempt.job.body);
  return dumped(object);
}

std::string json_object(const char* name, std::uint64_t count) {
  return dumped(json::object({{name, count}}));
}

std::string json_object(const char* name, bool value) {
  return dumped(json::object({{name, value}}));
}

}  // namespace millrace::cli
