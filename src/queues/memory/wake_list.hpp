#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "queues/memory/record.hpp"

namespace millrace::detail::memory {

/// The subscriptions' wake functions. None is called once its `remove` has returned.
///
/// Thread safety: any thread. Don't hold the queue's lock, which would then be taken before a
/// consumer's own.
class wake_list {
 public:
  void add(worker_id worker, std::function<void()> wake) {
    const std::scoped_lock lock(mutex_);
    wakes_.emplace(worker, std::move(wake));
  }

  void remove(worker_id worker) {
    const std::scoped_lock lock(mutex_);
    wakes_.erase(worker);
  }

  void wake_all(std::optional<worker_id> except = {}) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [worker, wake] : wakes_) {
      if (wake && worker != except) {
        wake();
      }
    }
  }

 private:
  std::mutex mutex_;  // Guards wakes_, and is held through each call.
  std::map<worker_id, std::function<void()>> wakes_;
};

}  // namespace millrace::detail::memory
