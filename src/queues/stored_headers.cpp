#include "queues/stored_headers.hpp"

#include <charconv>
#include <utility>

namespace millrace::detail {
namespace {

void append_netstring(std::string& out, std::string_view bytes) {
  out.append(std::to_string(bytes.size())).append(":").append(bytes).append(",");
}

std::optional<std::string_view> take_netstring(std::string_view& in) {
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(in.data(), in.data() + in.size(), size);
  in.remove_prefix(static_cast<std::size_t>(end - in.data()));
  if (error != std::errc{} || in.size() < 2 || size > in.size() - 2 || in[0] != ':' ||
      in[size + 1] != ',') {
    return std::nullopt;
  }
  const std::string_view bytes = in.substr(1, size);
  in.remove_prefix(size + 2);
  return bytes;
}

std::string oversize_headers_reason(std::size_t size) {
  return "a message's headers are too large: " + std::to_string(size) +
         " bytes, and the limit is " + std::to_string(max_headers_size);
}

}  // namespace

void require_headers_within_limit(std::span<const message> batch) {
  for (const message& each : batch) {
    if (const std::size_t size = encode_headers(each.headers).size(); size > max_headers_size) {
      throw queue_error(oversize_headers_reason(size));
    }
  }
}

std::string encode_headers(const header_map& headers) {
  std::string encoded;
  for (const auto& [name, value] : headers) {
    append_netstring(encoded, name);
    append_netstring(encoded, value);
  }
  return encoded;
}

std::optional<header_map> decode_headers(std::string_view encoded) {
  header_map headers;
  while (!encoded.empty()) {
    const auto name = take_netstring(encoded);
    const auto value = take_netstring(encoded);
    if (!name || !value) {
      return std::nullopt;
    }
    headers.emplace(*name, *value);
  }
  return headers;
}

void read_headers(std::string_view encoded, std::size_t size, delivery& loan) {
  std::optional<header_map> headers = decode_headers(encoded);
  if (loan.defect.empty() && size > max_headers_size) {
    loan.defect = oversize_headers_reason(size);
  } else if (loan.defect.empty() && !headers) {
    loan.defect = "the message's headers are damaged";
  }
  loan.content.headers = std::move(headers).value_or(header_map{});
}

}  // namespace millrace::detail
