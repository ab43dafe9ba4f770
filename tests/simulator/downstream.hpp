#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "simulator/service.hpp"

namespace millrace::test {

/// A service in real time, for real threads to call.
///
/// Thread safety: safe.
class downstream {
 public:
  downstream(std::size_t capacity, service::habits way) : model_(capacity, way) {}

  void change(const auto& alter) {
    const std::scoped_lock lock(mutex_);
    alter(model_);
  }
  void set_capacity(std::size_t capacity) {
    change([&](service& model) { model.set_capacity(capacity); });
  }

  /// Throws if the call fails.
  void call() {
    std::unique_lock lock(mutex_);
    const service::reply reply = model_.call(seconds(clock::now() - born_).count());
    lock.unlock();
    std::this_thread::sleep_until(born_ + seconds(reply.end));
    if (reply.how != service::outcome::success) {
      throw std::runtime_error("the call failed");
    }
  }

 private:
  using clock = std::chrono::steady_clock;
  using seconds = std::chrono::duration<double>;

  const clock::time_point born_ = clock::now();
  std::mutex mutex_;  // Guards the next.
  service model_;
};

}  // namespace millrace::test
