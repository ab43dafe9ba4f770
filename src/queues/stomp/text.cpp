#include "queues/stomp/text.hpp"

#include <array>
#include <sstream>

#include <openssl/asn1.h>
#include <openssl/crypto.h>
#include <openssl/err.h>

namespace millrace::detail::stomp {
namespace {

constexpr std::string_view java_nul = "\xC0\x80";
constexpr unsigned high_surrogates = 0xD800;
constexpr unsigned low_surrogates = 0xDC00;
constexpr unsigned first_supplementary = 0x10000;

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

/// The UTF-16 unit from U+D000 to U+DFFF that `text` starts with, or else 0.
unsigned leading_unit(std::string_view text) {
  const unsigned char* byte = octets(text);
  if (text.size() < 3 || byte[0] != 0xED || (byte[1] & 0xC0U) != 0x80 ||
      (byte[2] & 0xC0U) != 0x80) {
    return 0;
  }
  return 0xD000U | (byte[1] & 0x3FU) << 6U | (byte[2] & 0x3FU);
}

/// The character beyond U+FFFF that UTF-8 `text` starts with, or else 0.
unsigned leading_supplementary(std::string_view text) {
  const unsigned char* byte = octets(text);
  if (text.size() < 4 || byte[0] < 0xF0 || !is_utf8(text.substr(0, 4))) {
    return 0;
  }
  return (byte[0] & 7U) << 18U | (byte[1] & 0x3FU) << 12U | (byte[2] & 0x3FU) << 6U |
         (byte[3] & 0x3FU);
}

void append_unit(std::string& out, unsigned surrogate) {
  out += '\xED';
  out += static_cast<char>(0x80U | (surrogate >> 6U & 0x3FU));
  out += static_cast<char>(0x80U | (surrogate & 0x3FU));
}

bool is_among(unsigned surrogates, unsigned unit) {
  return (unit & ~0x3FFU) == surrogates;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  const bool valid =
      bytes.empty() || ASN1_mbstring_copy(nullptr, octets(bytes), static_cast<int>(bytes.size()),
                                          MBSTRING_UTF8, B_ASN1_UTF8STRING) > 0;
  ERR_clear_error();
  return valid;
}

std::string from_java_text(std::string_view text) {
  std::string utf8;
  utf8.reserve(text.size());
  while (!text.empty()) {
    if (text.starts_with(java_nul)) {
      utf8 += '\0';
      text.remove_prefix(java_nul.size());
    } else if (const unsigned high = leading_unit(text);
               is_among(high_surrogates, high) &&
               is_among(low_surrogates, leading_unit(text.substr(3)))) {
      const unsigned low = leading_unit(text.substr(3));
      const unsigned code =
          first_supplementary + ((high - high_surrogates) << 10U) + (low - low_surrogates);
      utf8 += static_cast<char>(0xF0U | code >> 18U);
      for (const unsigned shift : {12U, 6U, 0U}) {
        utf8 += static_cast<char>(0x80U | (code >> shift & 0x3FU));
      }
      text.remove_prefix(6);
    } else {
      utf8 += text.front();
      text.remove_prefix(1);
    }
  }
  return utf8;
}

std::string to_java_text(std::string_view text) {
  std::string java;
  java.reserve(text.size());
  while (!text.empty()) {
    if (const unsigned code = leading_supplementary(text); code != 0) {
      append_unit(java, high_surrogates + ((code - first_supplementary) >> 10U));
      append_unit(java, low_surrogates + (code & 0x3FFU));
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
