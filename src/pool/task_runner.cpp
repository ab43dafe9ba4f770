#include "pool/task_runner.hpp"

#include <cstdio>
#include <exception>
#include <string>

#include "pool/scope_exit.hpp"
#include "pool/thread_scope.hpp"

namespace millrace::detail {
namespace {

// The thread is between a runner's before_task and after_task.
using between_hooks = thread_scope<struct between_hooks_role>;

void print_error(const std::string& pool, const char* context,
                 const std::exception_ptr& error) noexcept {
  const auto print = [&](const char* what) {
    std::fprintf(stderr, "millrace: pool '%s': %s: %s\n", pool.c_str(), context, what);
  };
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    print(known.what());
  } catch (...) {
    print("not a std::exception");
  }
}

}  // namespace

task_runner::task_runner(const pool_options& options)
    : options_(options),
      has_task_hooks_(options.hooks.before_task || options.hooks.after_task),
      tasks_expire_(options.max_queue_wait != interval::forever()) {}

// A task that runs inside another shares its hooks. A second pair would undo what the first has set
// up for the outer task.
bool task_runner::run_between_hooks(claimed_task claimed) const {
  if (between_hooks::contains(this)) {
    return invoke(claimed);
  }
  const between_hooks scope(this);
  const pool_hooks& hooks = options_.hooks;
  if (hooks.before_task) {
    call_and_report(hooks.before_task);
  }
  scope_exit on_thread_exit([&] { call(hooks.after_task); });
  const bool succeeded = invoke(claimed);
  on_thread_exit.dismiss();
  if (hooks.after_task) {
    call_and_report(hooks.after_task);
  }
  return succeeded;
}

bool task_runner::run_timed(claimed_task claimed) {
  const task_metadata& metadata = claimed.held.metadata;
  const std::uint32_t stands_for = timings_.resample(metadata.stands_for, metadata.sample_rank);
  if (stands_for == 0) {
    return run_untimed(claimed);
  }
  feedback::take_mark();
  const auto cpu_before = port::thread_cpu_time();
  const port::time_point start = port::now();
  const bool succeeded = run(claimed);
  const port::time_point end = port::now();
  const bool did_its_work = succeeded && !feedback::take_mark();
  timings_.record({.queue_wait = start - metadata.accepted,
                   .run_time = end - start,
                   .cpu_time = port::thread_cpu_time() - cpu_before,
                   .failed = !did_its_work},
                  stands_for);
  if (did_its_work) {
    feedback_.record_success(end - start, stands_for);
  } else if (!succeeded) {
    feedback_.record_failure(end - start);
  }
  return succeeded;
}

void task_runner::discard(claimed_task claimed, discard_reason reason) const noexcept {
  const port::cancellation_guard guard;
  if (claimed.state != nullptr) {
    claimed.state->discard(reason);
  } else {
    claimed.held.work = {};
  }
  if (reason != discard_reason::cancelled) {
    call(options_.hooks.on_discard, reason);
  }
}

void task_runner::report_thread_exit(claimed_task claimed) const noexcept {
  if (claimed.state != nullptr) {
    claimed.state->fail(thread_exit_error());
  } else {
    claimed.held.work = {};
    report_error(thread_exit_error());
  }
}

void task_runner::report_error(const std::exception_ptr& error) const noexcept {
  const port::cancellation_guard guard;
  if (options_.hooks.on_error) {
    try {
      options_.hooks.on_error(error);
      return;
    } catch (...) {
      print_error(options_.name, "the error hook threw", std::current_exception());
    }
  }
  print_error(options_.name, "uncaught exception", error);
}

}  // namespace millrace::detail
