#include "jobs/supervisor.hpp"

#include <algorithm>
#include <chrono>

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

// The reader in `job > >(gzip > file)` is finishing the job's work, and so gets longer than
// --linger. It needs a limit all the same, because `echo | server &` looks no different.
constexpr interval linger_of_a_pipe_reader = 30s;
constexpr auto pipe_reader_check_period = 100ms;

/// Why the supervisor stopped waiting.
enum class wait_result { exited, lingered, timed_out, cancelled };

class supervisor {
 public:
  supervisor(session& processes, job_output& output, const job_limits& limits, std::stop_token stop)
      : processes_(processes), output_(output), limits_(limits), stop_(std::move(stop)) {}

  job_outcome run() {
    wait_result result = await_leader();
    if (result == wait_result::exited) {
      result = await_the_rest();
    }
    const bool terminated = result != wait_result::exited && terminate();

    job_outcome outcome{.timed_out = result == wait_result::timed_out,
                        .leftovers_ended = result == wait_result::lingered && terminated,
                        .survivors = !processes_.kill()};
    // A retry must not run beside a first process that could not be killed.
    while (!processes_.leader_has_exited() && !stop_.stop_requested()) {
      output_.relay_once(clock::time_point::max(), processes_.exit_event());
    }
    outcome.status = processes_.finish();
    outcome.output_failure =
        output_.deliver(stop_) ? output_.failure() : "a stop abandoned its output";
    outcome.last_errors = output_.last_errors();
    return outcome;
  }

 private:
  [[nodiscard]] bool is_cancelled() const {
    return stop_.stop_requested() || !output_.failure().empty();
  }

  wait_result await_leader() {
    while (!processes_.leader_has_exited()) {
      if (is_cancelled()) {
        return wait_result::cancelled;
      }
      if (output_.job_time() >= timeout_) {
        return wait_result::timed_out;
      }
      output_.relay_once(output_.real_time_of(timeout_), processes_.exit_event());
    }
    return wait_result::exited;
  }

  wait_result await_the_rest() {
    const auto began = clock::now();
    const auto last_deadline = linger_of_a_pipe_reader.after(output_.job_time());
    auto deadline = limits_.linger.after(output_.job_time());
    while (!processes_.has_ended()) {
      if (is_cancelled()) {
        return wait_result::cancelled;
      }
      if (const auto now = output_.job_time(); now >= deadline) {
        if (now >= last_deadline || !processes_.has_pipe_reader()) {
          return wait_result::lingered;
        }
        if (now >= timeout_) {
          return wait_result::timed_out;
        }
        deadline = now + pipe_reader_check_period;
      }
      output_.relay_once(next_look(began));
    }
    return wait_result::exited;
  }

  // In real time, so that no reader can delay a stop. False if nothing was running.
  bool terminate() {
    const auto began = clock::now();
    const auto deadline = limits_.kill_after.after(began);
    if (!processes_.terminate()) {
      return false;
    }
    while (!processes_.has_ended() && clock::now() < deadline) {
      output_.relay_once(std::min(deadline, next_look(began)), processes_.exit_event());
    }
    return true;
  }

  // Most processes that are going to exit do so at once, so the looks begin often and thin out.
  static clock::time_point next_look(clock::time_point began) {
    const auto now = clock::now();
    return now + std::clamp<clock::duration>((now - began) / 4, 1ms, 25ms);
  }

  session& processes_;
  job_output& output_;
  const job_limits& limits_;
  std::stop_token stop_;
  clock::time_point timeout_ = limits_.timeout.after(output_.job_time());
};

}  // namespace

job_outcome supervise(session& processes, job_output& output, const job_limits& limits,
                      const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { output.wake(); });
  return supervisor(processes, output, limits, stop).run();
}

}  // namespace millrace::cli
