#include "queues/stomp/text.hpp"

#include <array>
#include <iterator>
#include <sstream>

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <utf8.h>

namespace millrace::detail::stomp {
namespace {

constexpr std::string_view java_nul = "\xC0\x80";

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// The bytes ED Ax xx, then ED Bx xx. UTF-8 forbids them, so utfcpp has no check for them.
bool starts_with_surrogate_pair(std::string_view text) {
  const auto is_surrogate = [](const unsigned char* byte, unsigned half) {
    return byte[0] == 0xED && (byte[1] & 0xF0U) == half && (byte[2] & 0xC0U) == 0x80;
  };
  return text.size() >= 6 && is_surrogate(octets(text), 0xA0) &&
         is_surrogate(octets(text) + 3, 0xB0);
}

/// A character beyond U+FFFF, which is four bytes long.
bool starts_with_supplementary(std::string_view text) {
  return *octets(text) >= 0xF0 && utf8::is_valid(text.substr(0, 4));
}

}  // namespace

std::string from_java_text(std::string_view text) {
  std::string standard;
  standard.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with(java_nul)) {
      standard += '\0';
      text.remove_prefix(java_nul.size());
    } else if (starts_with_surrogate_pair(text)) {
      const std::array pair{utf8::unchecked::peek_next(text.begin()),
                            utf8::unchecked::peek_next(text.begin() + 3)};
      utf8::utf16to8(pair.begin(), pair.end(), std::back_inserter(standard));
      text.remove_prefix(6);
    } else {
      standard += text.front();
      text.remove_prefix(1);
    }
  }
  return standard;
}

std::string to_java_text(std::string_view text) {
  std::string java;
  java.reserve(text.size());
  while (!text.empty()) {
    if (starts_with_supplementary(text)) {
      for (const char16_t surrogate : utf8::utf8to16(text.substr(0, 4))) {
        utf8::unchecked::append(surrogate, std::back_inserter(java));
      }
      text.remove_prefix(4);
    } else {
      java += text.front() == '\0' ? java_nul : text.substr(0, 1);
      text.remove_prefix(1);
    }
  }
  return java;
}

text_encoding encoding_of(std::string_view server) {
  using version = std::array<unsigned, 3>;
  version found{};
  char dot = 0;
  std::istringstream numbers{std::string(server.substr(server.find('/') + 1))};
  if (!(numbers >> found[0] >> dot >> found[1] >> dot >> found[2])) {
    return text_encoding::utf8;
  }
  const version first_fixed = found[0] < 6 ? version{5, 18, 6} : version{6, 1, 4};
  return found < first_fixed ? text_encoding::java : text_encoding::utf8;
}

std::string to_hex(std::string_view bytes) {
  std::string hex(2 * bytes.size() + 1, '\0');
  OPENSSL_buf2hexstr_ex(hex.data(), hex.size(), nullptr, octets(bytes), bytes.size(), '\0');
  hex.pop_back();
  return hex;
}

std::string from_hex(const std::string& hex) {
  std::string bytes(hex.size() / 2, '\0');
  if (OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), nullptr,
                            hex.c_str(), '\0') != 1) {
    ERR_clear_error();
    bytes.clear();
  }
  return bytes;
}

}  // namespace millrace::detail::stomp
