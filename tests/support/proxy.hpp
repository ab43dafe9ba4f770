#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "support/loopback_listener.hpp"

namespace millrace::test {

/// Stands between clients and a server on loopback, and breaks their links on request.
///
/// Thread safety: any thread may call any member.
class proxy {
 public:
  explicit proxy(std::uint16_t server_port);
  proxy(const proxy&) = delete;
  proxy& operator=(const proxy&) = delete;
  ~proxy();

  std::uint16_t port() const { return listener_.port(); }

  /// Closes every link, and each new one at once until mend().
  void cut();

  /// Stops forwarding without closing anything, like a pulled cable. The links open now, and those
  /// made before mend(), stay silent for good.
  void freeze();

  /// On the links open now, goes on forwarding what clients send and discards the server's answers.
  void drop_answers();

  /// Lets new links work again.
  void mend();

  /// From now on, forwards what the server sends at no more than this rate on each link.
  void throttle(std::size_t bytes_per_second) { rate_ = bytes_per_second; }

  /// How many connections clients have made, working or not.
  std::size_t connections() const;

  /// What the client sent to the server on each of those connections, oldest first.
  std::vector<std::string> transcripts() const;

 private:
  enum class condition { working, cut, frozen };
  struct link;

  void accept_clients();
  void forward(link& between, int from, int to);

  const std::uint16_t server_port_;
  const loopback_listener listener_;
  std::atomic<std::size_t> rate_ = 0;

  mutable std::mutex mutex_;
  condition condition_ = condition::working;  // guarded by mutex_
  std::list<link> links_;                     // guarded by mutex_

  std::thread acceptor_;
};

}  // namespace millrace::test
