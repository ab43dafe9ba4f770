#include "queues/stomp/packing.hpp"

#include <algorithm>
#include <array>
#include <string>

#include <utf8.h>

#include "queues/broker/retry_metadata.hpp"
#include "queues/stomp/frame.hpp"
#include "queues/stomp/text.hpp"

namespace millrace::detail::stomp {
namespace {

// ActiveMQ takes 1,000 lines of 10 KiB, and escapes can double a line.
constexpr std::size_t most_plain_headers = 500;
constexpr std::size_t longest_plain_header = 5000;
constexpr std::size_t piece_size = 10000;

constexpr auto obeyed_names = std::to_array<std::string_view>(
    {"ack", "amq-msg-type", "browser", "content-length", "destination", "expires", "message-id",
     "persistent", "priority", "receipt", "redelivered", "subscription", "timestamp", "transaction",
     "transformation"});
constexpr auto obeyed_prefixes = std::to_array<std::string_view>({"AMQ_", "JMS"});

/// The broker makes a destination of a reply-to, and gives only the plainest back unchanged.
bool is_plain_destination(std::string_view value) {
  const auto prefixes = {"/queue/", "/topic/", "/remote-temp-queue/", "/remote-temp-topic/"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return value.starts_with(prefix); }) &&
         !value.ends_with('/') && value.find_first_of(",? \t\n") == std::string_view::npos;
}

bool travels_as_is(std::string_view name, std::string_view value) {
  return !name.empty() && name.size() + value.size() <= longest_plain_header &&
         name.find_first_of("\n:\\") == std::string_view::npos && is_clean(name) &&
         is_clean(value) && std::ranges::count(obeyed_names, name) == 0 &&
         std::ranges::none_of(obeyed_prefixes, [&](auto each) { return name.starts_with(each); }) &&
         (name != "reply-to" || is_plain_destination(value));
}

std::string piece_name(std::size_t index) {
  return std::string(reserved_prefix) + "packed_" + std::to_string(index);
}

}  // namespace

// A character beyond U+FFFF lasts only until the broker reads the property back from its store.
bool is_clean(std::string_view text) {
  const auto is_altered = [](unsigned char c) { return c == '\0' || c == '\r' || c >= 0xF0; };
  return std::ranges::none_of(text, is_altered) && utf8::is_valid(text);
}

// The awkward headers become those of a frame, whose bytes are cut into pieces of hexadecimal. Each
// name gets a dot before it, since even a frame can't have every name.
header_map packed(const header_map& headers) {
  header_map plain;
  frame container{"PACKED"};
  for (const auto& [name, value] : headers) {
    if (plain.size() < most_plain_headers && travels_as_is(name, value)) {
      plain.emplace(name, value);
    } else {
      container.headers.emplace("." + name, value);
    }
  }
  if (!container.headers.empty()) {
    const std::string hex = to_hex(encode(container));
    for (std::size_t index = 0; index * piece_size < hex.size(); ++index) {
      plain.emplace(piece_name(index), hex.substr(index * piece_size, piece_size));
    }
  }
  return plain;
}

header_map take_packed(header_map& arrived) {
  std::string hex;
  for (std::size_t index = 0; const auto piece = arrived.extract(piece_name(index)); ++index) {
    hex += piece.mapped();
  }
  header_map headers;
  if (hex.empty()) {
    return headers;
  }
  try {
    for (frame& container : frame_parser({}).parse(from_hex(hex))) {
      for (auto& [name, value] : container.headers) {
        headers.emplace(name.substr(1), std::move(value));
      }
    }
  } catch (const protocol_error&) {
    return {};  // Somebody else used our names. That is no reason to stop the worker.
  }
  return headers;
}

}  // namespace millrace::detail::stomp
