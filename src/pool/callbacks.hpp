#pragma once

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
  explicit callback_queue(std::unique_ptr<callback> only) noexcept { push(std::move(only)); }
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

/// Callbacks that run one at a time, in order, on whichever thread has taken on running them.
///
/// Invariant: while any is due, exactly one thread is its runner.
///
/// Thread safety: guarded by the pool's lock.
class strand {
 public:
  [[nodiscard]] bool empty() const noexcept { return due_.empty(); }

  /// True if there was no runner. The caller must then become it, or find another.
  [[nodiscard]] bool add(callback_queue added) noexcept {
    due_.append(std::move(added));
    return !due_.empty() && !std::exchange(has_runner_, true);
  }

  /// For the runner, which stops being that when it gets null.
  std::unique_ptr<callback> next() noexcept {
    has_runner_ = !due_.empty();
    return due_.pop();
  }

  callback_queue take_all() noexcept { return std::move(due_); }

 private:
  callback_queue due_;
  bool has_runner_ = false;
};

}  // namespace millrace::detail
