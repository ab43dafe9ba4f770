#pragma once

#include <string>
#include <string_view>

namespace millrace::detail::stomp {

/// ActiveMQ sends a JMS text as Java stores it: a NUL as C0 80, and a character beyond U+FFFF as
/// two surrogates of three bytes each. This puts those into UTF-8 and leaves all else as it is.
[[nodiscard]] std::string from_java_text(std::string_view text);

/// The reverse. The result can be sent without a content-length, and a Java client can read it.
[[nodiscard]] std::string to_java_text(std::string_view text);

/// How a broker reads the body of a text that is sent to it.
enum class text_encoding { java, utf8 };

/// From a CONNECTED frame's server header, such as "ActiveMQ/5.18.6". AMQ-8398 changed it.
[[nodiscard]] text_encoding encoding_of(std::string_view server);

[[nodiscard]] std::string to_hex(std::string_view bytes);

/// Empty unless `hex` is an even number of hexadecimal digits.
[[nodiscard]] std::string from_hex(const std::string& hex);

}  // namespace millrace::detail::stomp
