#pragma once

#include <chrono>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include <millrace/queue.hpp>
#include <millrace/queue_admin.hpp>

// The parts that the command's JSON is made of. Those who need only its text include json.hpp,
// which is far quicker to compile.
namespace millrace::cli {

using json = nlohmann::ordered_json;

/// On one line, and safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string dumped(const json& value);

[[nodiscard]] json text_or_null(const std::string& text);
[[nodiscard]] json time_or_null(std::optional<std::chrono::system_clock::time_point> time);
[[nodiscard]] double in_seconds(interval length);

/// Bytes that are not UTF-8 are also given exactly, as the member `name`_hex.
void add_bytes(json& object, const std::string& name, const std::string& bytes);
void add_bytes_or_null(json& object, const std::string& name, const std::string& bytes);

[[nodiscard]] json object_for(const queue_counts& counts);
[[nodiscard]] json object_for(const queue_limits& limits);
[[nodiscard]] json object_for(const worker_info& worker);
[[nodiscard]] json object_for(const queue_status& status);
[[nodiscard]] json object_for(const dead_letter& letter);
[[nodiscard]] json object_for(const message_info& info);

}  // namespace millrace::cli
