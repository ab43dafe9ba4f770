#pragma once

#include <exception>
#include <functional>
#include <variant>

#include <millrace/consumer.hpp>

#include "consumer/held_message.hpp"
#include "pool/feedback.hpp"

namespace millrace::detail::consuming {

using plain_handler = std::function<void(const message&)>;
using any_handler = std::variant<consumer::handler, plain_handler, future_handler>;

/// Calls the user's handler, and turns the way in which it or its future ends into a verdict.
///
/// Invariant: a message whose stop token has fired gets no verdict but give_back.
///
/// Thread safety: every member may be called from any thread.
class handler_runner {
 public:
  /// Throws std::invalid_argument if the handler is empty. `on_thread_exit` is called on a thread
  /// that a handler ends, and must not throw.
  explicit handler_runner(
      any_handler handler, std::function<void()> on_thread_exit = [] {},
      feedback* pool_feedback = nullptr);

  /// Where failures are to be reported, if anywhere.
  [[nodiscard]] feedback* pool_feedback() const noexcept { return pool_feedback_; }

  [[nodiscard]] bool takes_token() const noexcept { return takes_token_; }
  [[nodiscard]] bool returns_futures() const noexcept {
    return std::holds_alternative<future_handler>(handler_);
  }

  /// Leaves a future in `held.pending`, or else sets the verdict, and frees the content unless
  /// on_failure will need it. A retry or a deferral is provisional until the retry policy has seen
  /// it. Returns the worker_broken that the handler threw, if any. Only the end of the thread
  /// unwinds through it, and that too leaves a verdict.
  [[nodiscard]] std::exception_ptr run(held_message& held) const;

  /// The same, once `held.pending` is ready.
  [[nodiscard]] static std::exception_ptr resume(held_message& held);

 private:
  const any_handler handler_;
  const std::function<void()> on_thread_exit_;
  feedback* const pool_feedback_;
  bool takes_token_;
};

}  // namespace millrace::detail::consuming
