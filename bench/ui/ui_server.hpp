#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <civetweb.h>

#include "support/figures.hpp"
#include "support/process.hpp"

namespace millrace::bench {

/// Waits for a state that gives no signal.
void poll_until(const auto& reached, const std::string& what) {
  const auto start = std::chrono::steady_clock::now();
  while (!reached()) {
    if (seconds_since(start) > 120) {
      throw std::runtime_error("waited in vain for " + what);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

/// A running `millrace ui`, and a client of it.
class ui_server {
 public:
  explicit ui_server(const std::string& queue)
      : process_({MILLRACE_COMMAND, "ui", queue, "--listen", "127.0.0.1:0"}) {
    const std::string url = "http://127.0.0.1:";
    poll_until([&] { return process_.errors().find(url) != std::string::npos; }, "millrace ui");
    const std::string log = process_.errors();
    port_ = std::stoi(log.substr(log.find(url) + url.size()));
  }

  /// Throws unless the answer is 200.
  std::string get(const std::string& route) const {
    std::array<char, 4096> buffer{};
    const std::unique_ptr<mg_connection, void (*)(mg_connection*)> connection(
        mg_download("127.0.0.1", port_, 0, buffer.data(), buffer.size(),
                    "GET /api/%s HTTP/1.1\r\nHost: localhost\r\n\r\n", route.c_str()),
        mg_close_connection);
    if (!connection) {
      throw std::runtime_error(route + ": " + buffer.data());
    }
    std::string body;
    for (int size = 0; (size = mg_read(connection.get(), buffer.data(), buffer.size())) > 0;) {
      body.append(buffer.data(), static_cast<std::size_t>(size));
    }
    if (mg_get_response_info(connection.get())->status_code != 200) {
      throw std::runtime_error(route + ": " + body);
    }
    return body;
  }

 private:
  test::process process_;
  int port_ = 0;
};

}  // namespace millrace::bench
