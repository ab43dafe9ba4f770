#include "ui/listen_address.hpp"

#include <array>
#include <memory>
#include <stdexcept>

#include <arpa/inet.h>
#include <netdb.h>

namespace millrace::cli::ui {

bool is_loopback_literal(const std::string& host) {
  in_addr address{};
  return host == "[::1]" || (::inet_pton(AF_INET, host.c_str(), &address) == 1 &&
                             ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

listen_address listen_address::resolve(const std::string& given) {
  const std::size_t colon = given.rfind(':');
  std::string name = given.substr(0, colon);
  if (name.starts_with('[') && name.ends_with(']')) {
    name = name.substr(1, name.size() - 2);
  }
  const auto require = [&](int outcome) {
    if (outcome != 0) {
      throw std::runtime_error("--listen: can't find " + name + ": " + ::gai_strerror(outcome));
    }
  };
  addrinfo* found = nullptr;
  require(::getaddrinfo(name.c_str(), nullptr, nullptr, &found));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  std::array<char, NI_MAXHOST> numbers{};
  require(::getnameinfo(found->ai_addr, found->ai_addrlen, numbers.data(), numbers.size(), nullptr,
                        0, NI_NUMERICHOST));
  const std::string host = numbers.data();
  return {found->ai_family == AF_INET6 ? '[' + host + ']' : host, given.substr(colon + 1)};
}

}  // namespace millrace::cli::ui
