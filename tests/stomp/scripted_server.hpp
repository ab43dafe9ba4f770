#pragma once

#include <array>
#include <functional>
#include <list>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <sys/socket.h>

#include "io/descriptor.hpp"
#include "queues/stomp/frame.hpp"
#include "support/loopback_listener.hpp"

namespace millrace::test {

/// A STOMP server on loopback, for versions of ActiveMQ that no package offers. It accepts every
/// login, gives every receipt, and has every browse find nothing.
class scripted_server {
 public:
  using frame = detail::stomp::frame;

  /// `script` sees each frame, on its connection's thread, and returns more frames to answer with.
  scripted_server(std::string version, std::function<std::vector<frame>(const frame&)> script)
      : version_(std::move(version)), script_(std::move(script)) {}

  /// Its clients must have hung up.
  ~scripted_server() { listener_.shut_down(); }

  [[nodiscard]] std::string address(const std::string& queue) const {
    return "stomp://127.0.0.1:" + std::to_string(listener_.port()) + "/" + queue;
  }

 private:
  void accept_clients() const {
    std::list<std::jthread> clients;
    for (int client = 0; (client = listener_.accept()) >= 0;) {
      clients.emplace_back([this, client] { serve(detail::descriptor(client, "accept")); });
    }
  }

  void serve(const detail::descriptor& client) const {
    detail::stomp::frame_parser parser({});
    std::array<char, 4096> bytes{};
    for (ssize_t size = 0; (size = ::recv(client.get(), bytes.data(), bytes.size(), 0)) > 0;) {
      for (const frame& request : parser.parse({bytes.data(), static_cast<std::size_t>(size)})) {
        for (const frame& each : answer(request)) {
          const std::string text = encode(each) + '\n';
          ::send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
        }
      }
    }
  }

  std::vector<frame> answer(const frame& request) const {
    std::vector<frame> answers = script_(request);
    if (request.command == "STOMP") {
      answers.push_back({"CONNECTED", {{"version", "1.2"}, {"server", "ActiveMQ/" + version_}}});
    }
    if (request.header("browser") == "true") {
      answers.push_back(
          {"MESSAGE", {{"subscription", std::string(request.header("id"))}, {"browser", "end"}}});
    }
    if (const std::string receipt(request.header("receipt")); !receipt.empty()) {
      answers.push_back({"RECEIPT", {{"receipt-id", receipt}}});
    }
    return answers;
  }

  const std::string version_;
  const std::function<std::vector<frame>(const frame&)> script_;
  const loopback_listener listener_;
  std::jthread acceptor_{[this] { accept_clients(); }};
};

}  // namespace millrace::test
