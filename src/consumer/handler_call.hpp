#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <tuple>
#include <utility>

#include "consumer/handler_runner.hpp"
#include "consumer/inbox.hpp"
#include "pool/feedback.hpp"

namespace millrace::detail::consuming {

/// A message's run, from its start until its handler, and any future that this returns, has ended.
///
/// Invariant: a message that it starts is finished when it is destroyed, and no sooner.
///
/// Thread safety: one thread at a time.
class handler_call {
 public:
  explicit handler_call(std::shared_ptr<inbox> source) noexcept : inbox_(std::move(source)) {}
  handler_call(const handler_call&) = delete;
  handler_call& operator=(const handler_call&) = delete;

  ~handler_call() {
    if (held_ != nullptr) {
      inbox_->finish(position_);
    }
  }

  /// Runs the handler, if the inbox lets the message start.
  void run(std::uint64_t ticket, const handler_runner& runner) {
    if (const auto started = inbox_->start(ticket)) {
      position_ = *started;
      held_ = &*position_;
      feedback_ = runner.pool_feedback();
      const clock::time_point start = is_watched() ? clock::now() : clock::time_point();
      stop_if(runner.run(*held_));
      if (has_failure_to_report()) {
        feedback::mark_task_failed();
        report_failure(start == clock::time_point() ? clock::duration() : clock::now() - start);
      }
    }
  }

  /// Keeps `call` until its future, if it has one, is ready, and returns without waiting.
  static void await(std::unique_ptr<handler_call> call, bool is_in_task = true) {
    held_message* const held = call->held_;
    while (held != nullptr && held->pending.state) {
      call->inbox_->free_thread(*held);
      if (held->pending.state->continue_with({&on_ready, call.get()})) {
        std::ignore = call.release();
        return;
      }
      if (call->resume() && is_in_task) {
        feedback::mark_task_failed();
      }
    }
  }

 private:
  static void on_ready(void* released) noexcept {
    std::unique_ptr<handler_call> call(static_cast<handler_call*>(released));
    call->resume();
    await(std::move(call), false);
  }

  // True if it has reported a failure.
  bool resume() {
    stop_if(handler_runner::resume(*held_));
    if (!has_failure_to_report()) {
      return false;
    }
    report_failure({});  // It took none of a thread's time.
    return true;
  }

  [[nodiscard]] bool is_watched() const { return feedback_ != nullptr && feedback_->is_watched(); }
  [[nodiscard]] bool has_failure_to_report() const {
    return !held_->pending.state && is_reported(held_->result) && is_watched();
  }

  // Before the message is finished, so that a pool which shrinks has done so when the next comes.
  void report_failure(clock::duration length) {
    held_->is_excused = feedback_->record_failure(length, held_->result.deferred);
  }

  void stop_if(std::exception_ptr broken) {
    if (broken) {
      inbox_->stop(std::move(broken));
    }
  }

  const std::shared_ptr<inbox> inbox_;
  held_message* held_ = nullptr;  // Null unless it has started one.
  message_list::iterator position_;
  feedback* feedback_ = nullptr;
};

}  // namespace millrace::detail::consuming
