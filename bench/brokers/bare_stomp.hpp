#pragma once

// The least that a STOMP consumer can do: one thread, one blocking socket, nothing decoded, and one
// write of acknowledgements for each read. It shares no code with the queue that it is compared to.

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "brokers/rig/broker.hpp"

namespace millrace::bench {

/// Frames without a NUL in their bodies, to and from a port on loopback.
class bare_stomp {
 public:
  bare_stomp() = default;
  bare_stomp(const bare_stomp&) = delete;
  bare_stomp& operator=(const bare_stomp&) = delete;
  ~bare_stomp() { ::close(socket_); }

  void connect(std::uint16_t port) const {
    const int on = 1;
    const timeval timeout{.tv_sec = 30, .tv_usec = 0};
    ::setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    const sockaddr_in peer{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    require(::connect(socket_, reinterpret_cast<const sockaddr*>(&peer), sizeof peer) == 0);
  }

  /// It leaves when `receive` has to wait.
  void send(std::string_view head) { outgoing_.append(head).append({'\n', '\n', '\0'}); }

  /// The next frame, which must have this command. It is valid until the next call.
  std::string_view receive(std::string_view command) {
    std::size_t end = 0;
    while ((end = incoming_.find('\0', used_)) == std::string::npos) {
      transfer();
    }
    const std::size_t start = incoming_.find_first_not_of('\n', used_);
    const std::string_view frame = std::string_view(incoming_).substr(start, end - start);
    used_ = end + 1;
    if (!frame.starts_with(command)) {
      throw std::runtime_error("the bare STOMP client got " + std::string(frame.substr(0, 200)));
    }
    return frame;
  }

 private:
  static void require(bool success) {
    if (!success) {
      throw std::system_error(errno, std::generic_category(), "the bare STOMP client failed");
    }
  }

  void transfer() {
    require(outgoing_.empty() || ::send(socket_, outgoing_.data(), outgoing_.size(),
                                        MSG_NOSIGNAL) == std::ssize(outgoing_));
    outgoing_.clear();
    const ssize_t size = ::recv(socket_, buffer_.data(), buffer_.size(), 0);
    require(size > 0);
    incoming_.erase(0, used_).append(buffer_.data(), static_cast<std::size_t>(size));
    used_ = 0;
  }

  const int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::array<char, 65536> buffer_{};
  std::string outgoing_;
  std::string incoming_;
  std::size_t used_ = 0;
};

/// Takes and acknowledges all `count` messages of a queue, with at most `window` unacknowledged.
inline void bare_stomp_consume(const test::broker& server, const std::string& queue,
                               std::size_t count, std::size_t window) {
  bare_stomp link;
  link.connect(server.port());
  link.send("CONNECT\naccept-version:1.2\nhost:localhost\nlogin:" + server.user() +
            "\npasscode:" + server.password());
  link.receive("CONNECTED");
  link.send("SUBSCRIBE\nid:1\nack:client-individual\ndestination:/queue/" + queue +
            "\nactivemq.prefetchSize:" + std::to_string(window));
  for (std::size_t taken = 0; taken < count; ++taken) {
    constexpr std::string_view label = "\nack:";
    std::string_view ack = link.receive("MESSAGE");
    ack.remove_prefix(ack.find(label) + label.size());
    link.send("ACK\nid:" + std::string(ack.substr(0, ack.find('\n'))));
  }
  link.send("DISCONNECT\nreceipt:1");
  link.receive("RECEIPT");
}

}  // namespace millrace::bench
