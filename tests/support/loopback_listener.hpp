#pragma once

#include <cstdint>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "io/descriptor.hpp"

namespace millrace::test {

inline sockaddr_in loopback_address(std::uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

/// A socket that listens on a free port of 127.0.0.1. Its connections have Nagle's algorithm off.
///
/// Thread safety: any thread may call any member.
class loopback_listener {
 public:
  loopback_listener() {
    const int on = 1;
    sockaddr_in address = loopback_address(0);
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (::setsockopt(get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        ::bind(get(), generic, size) != 0 || ::listen(get(), SOMAXCONN) != 0 ||
        ::getsockname(get(), generic, &size) != 0) {
      detail::throw_errno("can't listen on loopback");
    }
    port_ = ntohs(address.sin_port);
  }

  [[nodiscard]] int get() const { return socket_.get(); }
  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// Waits for a connection, which the caller must close. Returns -1 after shut_down.
  [[nodiscard]] int accept() const { return ::accept4(get(), nullptr, nullptr, SOCK_CLOEXEC); }
  void shut_down() const { ::shutdown(get(), SHUT_RDWR); }

 private:
  detail::descriptor socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"};
  std::uint16_t port_ = 0;
};

}  // namespace millrace::test
