#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "queues/broker/errors.hpp"

namespace millrace::detail {

/// A connection for occasional use. The first use makes it, and so does the next after any failure.
/// A thread keeps up its heartbeats between uses.
///
/// A Link has `keep_alive()`, to be called every `heartbeat_interval()`, and `hang_up()`.
///
/// Thread safety: any thread may call any member; the calls take turns.
template <class Link>
class reconnecting_connection {
 public:
  explicit reconnecting_connection(std::function<std::unique_ptr<Link>()> connect)
      : connect_(std::move(connect)),
        heartbeat_thread_([this](std::stop_token stop) { keep_alive(stop); }) {}

  void use(const std::function<void(Link&)>& action) {
    const std::scoped_lock lock(mutex_);
    check();
    run(action);
  }

  /// As use, but a connection that had been idle may have been lost unnoticed, so then the action
  /// is repeated on a new one.
  void use_or_repeat(const std::function<void(Link&)>& action) {
    const std::scoped_lock lock(mutex_);
    check();
    const bool was_idle = link_ != nullptr;
    try {
      run(action);
    } catch (const connection_lost&) {
      if (!was_idle) {
        throw;
      }
      run(action);
    }
  }

 private:
  /// Requires mutex_.
  void run(const std::function<void(Link&)>& action) {
    if (!link_) {
      link_ = connect_();
      connected_.notify_one();
    }
    try {
      action(*link_);
    } catch (...) {
      link_.reset();
      throw;
    }
  }

  /// Drops the connection if it has failed. Requires mutex_.
  void check() {
    try {
      if (link_) {
        link_->keep_alive();
      }
    } catch (const std::exception&) {
      link_.reset();
    }
  }

  void keep_alive(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (connected_.wait(lock, stop, [&] { return link_ != nullptr; })) {
      connected_.wait_for(lock, stop, link_->heartbeat_interval(), [] { return false; });
      if (stop.stop_requested()) {
        break;
      }
      check();
    }
    if (link_) {
      link_->hang_up();
    }
  }

  const std::function<std::unique_ptr<Link>()> connect_;
  std::mutex mutex_;
  std::condition_variable_any connected_;
  std::unique_ptr<Link> link_;  // Guarded by mutex_.
  std::jthread heartbeat_thread_;
};

}  // namespace millrace::detail
