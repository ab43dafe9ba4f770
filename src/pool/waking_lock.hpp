#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "port/port.hpp"

namespace millrace::detail {

/// Holds a mutex, and puts off wake-ups until it lets go: a thread woken any earlier would run
/// straight into the mutex.
class waking_lock {
 public:
  explicit waking_lock(port::mutex& mutex) : mutex_(mutex) { lock(); }
  waking_lock(const waking_lock&) = delete;
  waking_lock& operator=(const waking_lock&) = delete;
  ~waking_lock() {
    if (owns_lock_) {
      unlock();
    }
  }

  [[nodiscard]] bool owns_lock() const noexcept { return owns_lock_; }

  void lock() {
    mutex_.lock();
    owns_lock_ = true;
  }

  void unlock() noexcept {
    owns_lock_ = false;
    mutex_.unlock();
    while (pending_ > 0) {
      port::unpark(to_unpark_[--pending_]);
    }
  }

  void unpark_later(const port::atomic<std::uint32_t>* word) noexcept {
    if (pending_ < to_unpark_.size()) {
      to_unpark_[pending_++] = word;
    } else {
      port::unpark(word);
    }
  }

 private:
  port::mutex& mutex_;
  bool owns_lock_ = false;
  std::size_t pending_ = 0;
  std::array<const port::atomic<std::uint32_t>*, 4> to_unpark_{};
};

}  // namespace millrace::detail
