#include "queues/amqp/decoded_headers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdlib>
#include <list>
#include <utility>
#include <vector>

#include "queues/amqp/envelope.hpp"

namespace millrace::detail::amqp {
namespace {

// RabbitMQ acts on some headers and properties, and would do so again on a copy: CC and BCC send it
// to more queues, another's user id is refused, an expiry would delete a dead letter, a
// priority would reorder them, and an earlier x-death can make a delayed copy look like a loop. On
// a copy these are escaped: they travel as headers under this prefix, and are put back when it is
// read.
constexpr std::string_view escape_prefix = "millrace_kept_";
/// On a delayed copy, to say that the x-death headers it arrives with are not the sender's.
constexpr std::string_view delayed_header = "millrace_delayed";

constexpr std::size_t longest_name = 255;
/// Of a 128 KiB frame, a new message leaves the rest for the metadata of its copies.
constexpr std::size_t most_new_properties = std::size_t{96} << 10U;

struct text_property {
  std::string_view name;
  amqp_flags_t flag;
  amqp_bytes_t amqp_basic_properties_t::* value;
};

constexpr text_property expiration{"expiration", AMQP_BASIC_EXPIRATION_FLAG,
                                   &amqp_basic_properties_t::expiration};
constexpr text_property user_id{"user-id", AMQP_BASIC_USER_ID_FLAG,
                                &amqp_basic_properties_t::user_id};

/// The properties that mean nothing to the broker. A pushed header of the same name sets one.
constexpr std::array<text_property, 6> descriptive{{
    {"app-id", AMQP_BASIC_APP_ID_FLAG, &amqp_basic_properties_t::app_id},
    {"content-encoding", AMQP_BASIC_CONTENT_ENCODING_FLAG,
     &amqp_basic_properties_t::content_encoding},
    {"content-type", AMQP_BASIC_CONTENT_TYPE_FLAG, &amqp_basic_properties_t::content_type},
    {"correlation-id", AMQP_BASIC_CORRELATION_ID_FLAG, &amqp_basic_properties_t::correlation_id},
    {"reply-to", AMQP_BASIC_REPLY_TO_FLAG, &amqp_basic_properties_t::reply_to},
    {"type", AMQP_BASIC_TYPE_FLAG, &amqp_basic_properties_t::type},
}};

bool routes(std::string_view header) {
  return header == "CC" || header == "BCC";
}

bool records_a_death(std::string_view header) {
  return header == "x-death" || header.starts_with("x-first-death-") ||
         header.starts_with("x-last-death-");
}

bool counts_deliveries(std::string_view header) {
  return header == "x-delivery-count" || header == "x-acquired-count";
}

template <class Number>
std::string digits(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

/// The library declares the value unsigned, but on the wire it has a sign.
std::string decimal_text(amqp_decimal_t number) {
  const std::int64_t value = static_cast<std::int32_t>(number.value);
  std::string text = digits(std::abs(value));
  if (number.decimals != 0) {
    text.insert(0, std::max<std::size_t>(number.decimals + 1U, text.size()) - text.size(), '0');
    text.insert(text.size() - number.decimals, ".");
  }
  return value < 0 ? "-" + text : text;
}

std::optional<std::string> as_text(const amqp_field_value_t& field) {
  switch (field.kind) {
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
      return std::string(view(field.value.bytes));
    case AMQP_FIELD_KIND_BOOLEAN:
      return field.value.boolean != 0 ? "true" : "false";
    case AMQP_FIELD_KIND_I8:
      return digits(field.value.i8);
    case AMQP_FIELD_KIND_U8:
      return digits(field.value.u8);
    case AMQP_FIELD_KIND_I16:
      return digits(field.value.i16);
    case AMQP_FIELD_KIND_U16:
      return digits(field.value.u16);
    case AMQP_FIELD_KIND_I32:
      return digits(field.value.i32);
    case AMQP_FIELD_KIND_U32:
      return digits(field.value.u32);
    case AMQP_FIELD_KIND_I64:
      return digits(field.value.i64);
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
      return digits(field.value.u64);
    case AMQP_FIELD_KIND_F32:
      return digits(field.value.f32);
    case AMQP_FIELD_KIND_F64:
      return digits(field.value.f64);
    case AMQP_FIELD_KIND_DECIMAL:
      return decimal_text(field.value.decimal);
    default:
      return std::nullopt;
  }
}

/// Properties under construction. It refers to the text it is given, and owns what it makes.
class draft {
 public:
  draft() = default;

  /// The properties as their sender wrote them, and any metadata.
  explicit draft(const amqp_basic_properties_t& received) : fixed(received) {
    const auto fields = headers_of(received);
    const bool was_delayed = std::ranges::any_of(
        fields, [](const amqp_table_entry_t& field) { return view(field.key) == delayed_header; });
    for (const amqp_table_entry_t& field : fields) {
      const std::string_view name = view(field.key);
      if (name.starts_with(escape_prefix)) {
        restore(name.substr(escape_prefix.size()), field.value);
      } else if (!counts_deliveries(name) && !(was_delayed && records_a_death(name))) {
        headers.push_back(field);
      }
    }
  }

  [[nodiscard]] bool has(amqp_flags_t flag) const { return (fixed._flags & flag) != 0; }

  void set(const text_property& property, std::string_view value) {
    fixed._flags |= property.flag;
    fixed.*property.value = bytes(value);
  }

  void escape(const text_property& property) {
    if (has(property.flag)) {
      fixed._flags &= ~property.flag;
      headers.push_back(text_field(escaped_name(property.name), view(fixed.*property.value)));
    }
  }

  void set_priority(std::uint8_t priority) {
    fixed._flags |= AMQP_BASIC_PRIORITY_FLAG;
    fixed.priority = priority;
  }

  void escape_priority() {
    if (has(AMQP_BASIC_PRIORITY_FLAG)) {
      fixed._flags &= ~amqp_flags_t{AMQP_BASIC_PRIORITY_FLAG};
      headers.push_back(number_field(escaped_name("priority"), fixed.priority));
    }
  }

  /// Makes it expire from a delay queue.
  void delay_by(std::chrono::milliseconds delay) {
    escape_headers(records_a_death);
    headers.push_back(text_field(delayed_header, "true"));
    set(expiration, texts_.emplace_back(digits(delay.count())));
  }

  void escape_headers(bool (*chosen)(std::string_view)) {
    for (amqp_table_entry_t& field : headers) {
      if (chosen(view(field.key)) && escape_prefix.size() + field.key.len <= longest_name) {
        field.key = bytes(escaped_name(view(field.key)));
      }
    }
  }

  [[nodiscard]] std::string encode_as_persistent() {
    fixed._flags |= AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_HEADERS_FLAG;
    fixed.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    fixed.headers = table(headers);
    return encoded(fixed);
  }

  amqp_basic_properties_t fixed{};
  std::vector<amqp_table_entry_t> headers;

 private:
  std::string_view escaped_name(std::string_view name) {
    return texts_.emplace_back(escape_prefix).append(name);
  }

  void restore(std::string_view name, const amqp_field_value_t& value) {
    for (const text_property& property : {expiration, user_id}) {
      if (name == property.name && value.kind == AMQP_FIELD_KIND_UTF8) {
        set(property, view(value.value.bytes));
        return;
      }
    }
    if (name == "priority" && value.kind == AMQP_FIELD_KIND_I64) {
      set_priority(static_cast<std::uint8_t>(value.value.i64));
      return;
    }
    headers.push_back({bytes(name), value});
  }

  std::list<std::string> texts_;
};

}  // namespace

decoded_headers decode_headers(std::string_view properties) {
  const decoded_properties decoded(properties);
  const draft sent(decoded.get());
  decoded_headers read;
  for (const amqp_table_entry_t& field : sent.headers) {
    if (auto text = as_text(field.value)) {
      read.headers.emplace(view(field.key), std::move(*text));
    }
  }
  const auto show = [&](const text_property& property) {
    if (sent.has(property.flag)) {
      read.headers.insert_or_assign(std::string(property.name), view(sent.fixed.*property.value));
    }
  };
  std::ranges::for_each(descriptive, show);
  show(expiration);
  show(user_id);
  if (sent.has(AMQP_BASIC_PRIORITY_FLAG)) {
    read.headers.emplace("priority", digits(sent.fixed.priority));
    read.priority = sent.fixed.priority;
  }
  if (sent.has(AMQP_BASIC_TIMESTAMP_FLAG)) {
    read.headers.emplace("timestamp", digits(sent.fixed.timestamp));
  }

  read.has_delivery_count = std::ranges::any_of(
      headers_of(decoded.get()),
      [](const amqp_table_entry_t& field) { return counts_deliveries(view(field.key)); });
  read.metadata = retry_metadata::take_from(read.headers);
  if (read.metadata.id.empty() && sent.has(AMQP_BASIC_MESSAGE_ID_FLAG)) {
    read.metadata.id = view(sent.fixed.message_id);
  }
  if (read.metadata.id.empty()) {
    read.metadata.id = unique_id();
  }
  return read;
}

std::string new_properties(const header_map& headers, std::string_view id, std::uint8_t priority,
                           const destination& to) {
  require_unreserved(headers);
  draft made;
  made.fixed._flags = AMQP_BASIC_MESSAGE_ID_FLAG;
  made.fixed.message_id = bytes(id);
  for (const auto& [name, value] : headers) {
    if (name.size() > longest_name) {
      throw queue_error("a header's name is too long for RabbitMQ: the limit is " +
                        std::to_string(longest_name) + " bytes");
    }
    const auto* property = std::ranges::find(descriptive, name, &text_property::name);
    if (property != descriptive.end() && value.size() <= longest_name) {
      made.set(*property, value);
    } else {
      made.headers.push_back(text_field(name, value));
    }
  }
  // A pushed header is only text, whatever its name.
  made.escape_headers(routes);
  made.escape_headers(records_a_death);
  if (priority > 0) {
    made.set_priority(priority);
  }
  if (to.delay) {
    made.delay_by(*to.delay);
  }
  std::string properties = made.encode_as_persistent();
  if (properties.size() > most_new_properties) {
    throw queue_error("a message's headers are too large for RabbitMQ: the limit is " +
                      std::to_string(most_new_properties) + " bytes in all");
  }
  return properties;
}

std::string copy_properties(std::string_view original, const retry_metadata& metadata,
                            const destination& to, std::string_view user) {
  const decoded_properties decoded(original);
  draft copy(decoded.get());
  std::erase_if(copy.headers, [](const amqp_table_entry_t& field) {
    return view(field.key).starts_with(reserved_prefix);
  });
  const header_map ours = metadata.as_headers();
  for (const auto& [name, value] : ours) {
    copy.headers.push_back(text_field(name, value));
  }

  copy.escape_headers(routes);
  if (copy.has(user_id.flag) && view(copy.fixed.user_id) != user) {
    copy.escape(user_id);
  }
  if (to.aside) {
    copy.escape(expiration);
  }
  if (to.delay) {
    copy.delay_by(*to.delay);
  } else if (to.aside) {
    copy.escape_priority();
  }
  return copy.encode_as_persistent();
}

}  // namespace millrace::detail::amqp
