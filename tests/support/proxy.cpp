#include "support/proxy.hpp"

#include <array>
#include <cerrno>
#include <chrono>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

namespace millrace::test {
namespace {

int checked(int result, const char* call) {
  if (result < 0) {
    throw std::system_error(errno, std::generic_category(), call);
  }
  return result;
}

int new_socket() {
  const int made = checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  const int on = 1;
  ::setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

sockaddr* generic(sockaddr_in& address) {
  return reinterpret_cast<sockaddr*>(&address);
}

}  // namespace

struct proxy::link {
  explicit link(int accepted) : client(accepted) {}
  link(const link&) = delete;
  link& operator=(const link&) = delete;

  ~link() {
    sever();
    pumps.clear();
    ::close(client);
    ::close(server);
  }

  void sever() const {
    ::shutdown(client, SHUT_RDWR);
    ::shutdown(server, SHUT_RDWR);
  }

  const int client;
  const int server = new_socket();
  bool frozen = false;     // guarded by the proxy's mutex
  bool is_mute = false;    // guarded by the proxy's mutex
  std::string transcript;  // guarded by the proxy's mutex
  std::vector<std::jthread> pumps;
};

proxy::proxy(std::uint16_t server_port) : server_port_(server_port) {
  acceptor_ = std::thread([this] { accept_clients(); });
}

proxy::~proxy() {
  listener_.shut_down();
  acceptor_.join();
  links_.clear();
}

void proxy::cut() {
  const std::scoped_lock lock(mutex_);
  condition_ = condition::cut;
  for (const link& each : links_) {
    each.sever();
  }
}

void proxy::freeze() {
  const std::scoped_lock lock(mutex_);
  condition_ = condition::frozen;
  for (link& each : links_) {
    each.frozen = true;
  }
}

void proxy::drop_answers() {
  const std::scoped_lock lock(mutex_);
  for (link& each : links_) {
    each.is_mute = true;
  }
}

void proxy::mend() {
  const std::scoped_lock lock(mutex_);
  condition_ = condition::working;
}

std::size_t proxy::connections() const {
  const std::scoped_lock lock(mutex_);
  return links_.size();
}

std::vector<std::string> proxy::transcripts() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> all;
  all.reserve(links_.size());
  for (const link& each : links_) {
    all.push_back(each.transcript);
  }
  return all;
}

void proxy::accept_clients() {
  for (int client = 0; (client = listener_.accept()) >= 0;) {
    const std::scoped_lock lock(mutex_);
    link& added = links_.emplace_back(client);
    if (condition_ == condition::frozen) {
      continue;
    }
    sockaddr_in server = loopback_address(server_port_);
    if (condition_ == condition::cut ||
        ::connect(added.server, generic(server), sizeof server) != 0) {
      added.sever();
      continue;
    }
    added.pumps.emplace_back([this, &added] { forward(added, added.client, added.server); });
    added.pumps.emplace_back([this, &added] { forward(added, added.server, added.client); });
  }
}

void proxy::forward(link& between, int from, int to) {
  std::array<char, 65536> buffer{};
  for (;;) {
    const ssize_t received = ::recv(from, buffer.data(), buffer.size(), 0);
    const std::size_t size = received > 0 ? static_cast<std::size_t>(received) : 0;
    {
      const std::scoped_lock lock(mutex_);
      if (between.frozen) {
        return;
      }
      if (from == between.client) {
        between.transcript.append(buffer.data(), size);
      } else if (between.is_mute && size != 0) {
        continue;
      }
    }
    if (const std::size_t rate = rate_; rate != 0 && from == between.server) {
      std::this_thread::sleep_for(std::chrono::microseconds(size * 1'000'000 / rate));
    }
    if (size == 0 || ::send(to, buffer.data(), size, MSG_NOSIGNAL) != received) {
      // Only this direction ends: what is on its way in the other still arrives.
      ::shutdown(to, SHUT_WR);
      return;
    }
  }
}

}  // namespace millrace::test
