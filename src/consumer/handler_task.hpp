#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "consumer/handler_call.hpp"
#include "consumer/handler_runner.hpp"
#include "consumer/inbox.hpp"

namespace millrace::detail::consuming {

/// The pool's task: it runs the handler on one of the inbox's messages, if that is still waiting.
/// If the pool destroys it unrun, the message goes back to the queue instead.
///
/// It may outlive its consumer. The runner is used only while a message is unfinished, and a
/// consumer's run does not end before then.
class handler_task {
 public:
  handler_task(std::shared_ptr<inbox> source, const handler_runner& runner,
               std::uint64_t ticket) noexcept
      : inbox_(std::move(source)),
        runner_(&runner),
        ticket_(ticket),
        returns_future_(runner.returns_futures()) {}
  handler_task(handler_task&&) noexcept = default;
  handler_task& operator=(handler_task&&) = delete;

  ~handler_task() {
    if (inbox_) {
      inbox_->give_back_one(ticket_);
    }
  }

  void operator()() {
    if (!returns_future_) {
      handler_call(std::move(inbox_)).run(ticket_, *runner_);
      return;
    }
    // Allocated first: once the handler has returned a future, nothing may fail.
    auto call = std::make_unique<handler_call>(std::move(inbox_));
    call->run(ticket_, *runner_);
    handler_call::await(std::move(call));
  }

 private:
  std::shared_ptr<inbox> inbox_;  // Empty once the task has run or been moved from.
  const handler_runner* runner_;
  std::uint64_t ticket_;
  bool returns_future_;
};

}  // namespace millrace::detail::consuming
