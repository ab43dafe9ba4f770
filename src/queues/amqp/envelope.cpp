#include "queues/amqp/envelope.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

#include <millrace/queue.hpp>

namespace millrace::detail::amqp {
namespace {

/// Says how many bytes of the body are headers.
constexpr std::string_view packed_header = "millrace_packed";

}  // namespace

decoded_properties::decoded_properties(std::string_view encoded) {
  init_amqp_pool(&pool_, 1024);
  void* decoded = nullptr;
  if (amqp_decode_properties(AMQP_BASIC_CLASS, &pool_, bytes(encoded), &decoded) < 0) {
    empty_amqp_pool(&pool_);
    throw queue_error("a message has properties that can't be decoded");
  }
  properties_ = static_cast<const amqp_basic_properties_t*>(decoded);
}

// The library can't say how much room it needs.
std::string encoded(amqp_basic_properties_t properties) {
  constexpr std::size_t most_room = std::size_t{256} << 20U;
  for (std::size_t room = 256; room <= most_room; room *= 4) {
    std::string text(room, '\0');
    if (const int size = amqp_encode_properties(AMQP_BASIC_CLASS, &properties, bytes(text));
        size >= 0) {
      text.resize(static_cast<std::size_t>(size));
      return text;
    }
  }
  throw queue_error("a message's headers are far past the limit of RabbitMQ");
}

envelope packed(std::string_view properties, std::string_view body) {
  const decoded_properties whole(properties);
  std::array size_header{number_field(packed_header, std::ssize(properties))};
  amqp_basic_properties_t outer = whole.get();
  outer._flags |= AMQP_BASIC_HEADERS_FLAG;
  outer.headers = table(size_header);
  return {.properties = encoded(outer), .body = std::string(properties).append(body)};
}

void unpack(envelope& arrived) {
  if (arrived.properties.find(packed_header) == std::string::npos) {
    return;
  }
  const decoded_properties outer(arrived.properties);
  const auto headers = headers_of(outer.get());
  const auto size_header = std::ranges::find_if(headers, [](const amqp_table_entry_t& field) {
    return view(field.key) == packed_header && field.value.kind == AMQP_FIELD_KIND_I64;
  });
  const auto size =
      size_header != headers.end() ? static_cast<std::size_t>(size_header->value.value.i64) : 0;
  if (size == 0 || size > arrived.body.size()) {
    return;
  }
  try {
    const decoded_properties inner(std::string_view(arrived.body).substr(0, size));
    // The rest is taken from outside, where the broker may have changed it.
    amqp_basic_properties_t whole = outer.get();
    whole.headers = table(headers_of(inner.get()));
    arrived = {.properties = encoded(whole), .body = arrived.body.substr(size)};
  } catch (const queue_error&) {
    return;  // The header was somebody else's.
  }
}

}  // namespace millrace::detail::amqp
