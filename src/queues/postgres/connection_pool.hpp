#pragma once

#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "queues/postgres/connection.hpp"

namespace millrace::detail::postgres {

/// The connections for a queue's pushes and its operator's calls. It opens one when none is free,
/// up to a few, and keeps nothing in their sessions, so they may go through any pooler.
///
/// Thread safety: any thread may call any member.
class connection_pool {
 public:
  explicit connection_pool(address server) : server_(std::move(server)) {}

  [[nodiscard]] const address& server() const { return server_; }
  [[nodiscard]] const std::string& queue() const { return server_.queue; }

  /// Calls `action` with a connection that nobody else is using.
  template <class Action>
  auto use(Action action) {
    const auto give_back = [this](connection* used) { put(std::unique_ptr<connection>(used)); };
    const std::unique_ptr<connection, decltype(give_back)> link(take().release(), give_back);
    return action(*link);
  }

  answer run(const char* sql, const parameters& values = {}) {
    return use([&](connection& link) { return link.run(sql, values); });
  }

  /// A server has room for few connections, and a worker may never need these.
  void close_idle();

 private:
  static constexpr std::size_t most = 4;

  [[nodiscard]] std::unique_ptr<connection> take();
  void put(std::unique_ptr<connection> link) noexcept;

  const address server_;
  std::mutex mutex_;
  std::condition_variable freed_;
  // Guarded by mutex_.
  std::vector<std::unique_ptr<connection>> idle_;
  std::size_t in_use_ = 0;
};

}  // namespace millrace::detail::postgres
