#pragma once

#include <exception>
#include <functional>
#include <stop_token>
#include <utility>
#include <variant>

#include <millrace/consumer.hpp>

#include "consumer/held_message.hpp"

namespace millrace::detail::consuming {

using plain_handler = std::function<void(const message&)>;
using any_handler = std::variant<consumer::handler, plain_handler>;

/// Calls the user's handler, and turns the way in which it ends into a verdict.
///
/// Invariant: a handler whose stop token has fired yields no verdict but give_back.
///
/// Thread safety: every member may be called from any thread.
class handler_runner {
 public:
  /// Throws std::invalid_argument if the handler is empty.
  explicit handler_runner(any_handler handler);

  /// Sets the verdict of `held`, and frees its content unless it failed. A retry is provisional
  /// until the retry policy has seen it. Returns the worker_broken that the handler threw, if any.
  /// Only the end of the thread unwinds through it, and that too leaves a verdict.
  [[nodiscard]] std::exception_ptr run(held_message& held) const;

  /// Fires the stop token, for the handlers that are running and for any that start later.
  void interrupt() { interruption_.request_stop(); }

 private:
  const any_handler handler_;
  std::stop_source interruption_;
};

}  // namespace millrace::detail::consuming
