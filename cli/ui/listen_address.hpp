#pragma once

#include <string>

namespace millrace::cli::ui {

/// Whether `host` is an IPv4 address, or an IPv6 address in brackets, that only this machine can
/// reach. No name is looked up.
[[nodiscard]] bool is_loopback_literal(const std::string& host);

struct listen_address {
  std::string host;  ///< In numbers, and for IPv6 in brackets.
  std::string port;

  /// Of HOST:PORT. The name is looked up once, so what is judged is what is listened on. Throws
  /// std::runtime_error.
  [[nodiscard]] static listen_address resolve(const std::string& given);

  [[nodiscard]] bool is_loopback() const { return is_loopback_literal(host); }
};

}  // namespace millrace::cli::ui
