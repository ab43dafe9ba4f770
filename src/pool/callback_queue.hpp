#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "pool/intrusive_list.hpp"

namespace millrace::detail {

/// The user's code, waiting for a stack on which it may run: the answer to async_reserve, or a
/// future's continuation.
class callback : public list_node<callback> {
 public:
  virtual ~callback() = default;
  virtual void run() noexcept = 0;
};

/// Callbacks that are due, in order. Adding one can't fail.
///
/// Thread safety: one thread at a time.
class callback_queue {
 public:
  callback_queue() noexcept = default;
  callback_queue(callback_queue&& other) noexcept : due_(std::exchange(other.due_, {})) {}
  callback_queue& operator=(callback_queue&&) = delete;
  ~callback_queue() {
    while (pop()) {
    }
  }

  [[nodiscard]] bool empty() const noexcept { return due_.empty(); }

  void push(std::unique_ptr<callback> added) noexcept { due_.push_back(*added.release()); }

  void append(callback_queue others) noexcept {
    while (auto next = others.pop()) {
      push(std::move(next));
    }
  }

  /// Null if there is none.
  std::unique_ptr<callback> pop() noexcept {
    callback* const first = due_.first();
    if (first != nullptr) {
      due_.erase(*first);
    }
    return std::unique_ptr<callback>(first);
  }

 private:
  intrusive_list<callback> due_;
};

}  // namespace millrace::detail
