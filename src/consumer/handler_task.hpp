#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include "consumer/handler_runner.hpp"
#include "consumer/inbox.hpp"
#include "pool/scope_exit.hpp"

namespace millrace::detail::consuming {

/// The pool's task: it runs the handler on one of the inbox's messages. If the pool destroys it
/// unrun, a message goes back to the queue instead.
///
/// It may outlive its consumer. The runner is used only while a message is unfinished, and a
/// consumer's run does not end before then.
class handler_task {
 public:
  /// `weight` is that of the permit that the task is posted with.
  handler_task(std::shared_ptr<inbox> source, const handler_runner& runner,
               std::size_t weight) noexcept
      : inbox_(std::move(source)), runner_(&runner), weight_(weight) {}
  handler_task(handler_task&&) noexcept = default;
  handler_task& operator=(handler_task&&) = delete;

  ~handler_task() {
    if (inbox_) {
      inbox_->give_back_one(weight_);
    }
  }

  void operator()() {
    const std::shared_ptr<inbox> source = std::move(inbox_);
    message_list started = source->start_one(weight_);
    if (started.empty()) {
      return;
    }
    const scope_exit finish([&] { source->finish(std::move(started)); });
    if (std::exception_ptr broken = runner_->run(started.front())) {
      source->stop(std::move(broken));
    }
  }

 private:
  std::shared_ptr<inbox> inbox_;  // Empty once the task has run or been moved from.
  const handler_runner* runner_;
  std::size_t weight_;
};

}  // namespace millrace::detail::consuming
