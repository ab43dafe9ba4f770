#pragma once

#include <exception>
#include <stop_token>
#include <utility>

#include <millrace/detail/future_state.hpp>
#include <millrace/task.hpp>

#include "pool/task_runner.hpp"

namespace millrace::detail {

/// The state of a posted task that has a key or a delay, and so must be open to a claim. It has no
/// result, and what it throws goes to on_error. It never leaves its pool.
class posted_state final : public future_state {
 public:
  /// `work` is moved from only once there is memory for this.
  posted_state(task&& work, const task_runner& runner, traits kind)
      : future_state(kind), work_(std::move(work)), runner_(runner) {}

  task* posted_task() noexcept override { return &work_; }

 private:
  void invoke(const std::stop_token& stop) override { work_(stop); }
  void destroy_callable() noexcept override { work_ = {}; }
  void on_error(const std::exception_ptr& error) noexcept override { runner_.report_error(error); }

  task work_;
  const task_runner& runner_;
};

}  // namespace millrace::detail
