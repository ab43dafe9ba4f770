#include "json.hpp"

#include <span>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <utf8.h>

namespace millrace::cli {
namespace {

using json = nlohmann::ordered_json;

std::string dumped(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

json number_or_null(const std::optional<std::uint64_t>& count) {
  return count ? json(*count) : json();
}

std::string in_hex(std::string_view bytes) {
  const std::span octets(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return fmt::format("{:02x}", fmt::join(octets, ""));
}

}  // namespace

std::string in_quotes(std::string_view bytes) {
  return dumped(std::string(bytes));
}

std::string json_text(const queue_counts& counts) {
  json object;
  object["ready"] = number_or_null(counts.ready);
  object["in_flight"] = number_or_null(counts.in_flight);
  object["delayed"] = number_or_null(counts.delayed);
  object["dead"] = number_or_null(counts.dead);
  return dumped(object);
}

std::string json_text(const dead_letter& letter) {
  json object;
  object["id"] = letter.content.id;
  object["attempts"] = letter.content.attempt;
  object["reason"] = letter.reason;
  object["headers"] = letter.content.headers;
  object["body"] = letter.content.body;
  if (!utf8::is_valid(letter.content.body)) {
    object["body_hex"] = in_hex(letter.content.body);
  }
  return dumped(object);
}

}  // namespace millrace::cli
