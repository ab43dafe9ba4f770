#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <poll.h>

#include "io/console_writer.hpp"
#include "io/waiting.hpp"
#include "io/whole_output.hpp"
#include "jobs/relay.hpp"

namespace millrace::cli {

/// The outputs of one job on their way to the console, and the one place where its thread waits.
///
/// The members that wait throw std::system_error if the console fails.
///
/// Thread safety: one thread at a time, but any may call wake.
class job_output {
 public:
  using clock = std::chrono::steady_clock;

  /// `streams` ends with standard error. The console must outlive it.
  job_output(console_writer& console, std::span<const stream> streams, grouping unit);

  [[nodiscard]] int write_end(stream which) const;

  /// Relays for one step. Returns by the deadline, once `event` is readable, or when woken; and
  /// perhaps sooner.
  void relay_once(clock::time_point deadline, int event = -1);

  /// The same for any events, whose `revents` it fills in.
  void relay_once(clock::time_point deadline, std::span<pollfd> events);

  void wake() const { wake_->set(); }

  /// Ends the job's output with what has been written so far, and waits until that is held, or the
  /// console has written it. After a stop, which must come with a call of wake, it soon gives up.
  [[nodiscard]] bool deliver(const std::stop_token& stop);

  /// What grouping::jobs has held back. From then on, it passes on lines.
  [[nodiscard]] whole_output take_held();

  /// The job's own clock, which stands still while the console's reader keeps the job from writing.
  [[nodiscard]] clock::time_point job_time() const { return clock::now() - held_up_; }
  [[nodiscard]] clock::time_point real_time_of(clock::time_point job_deadline) const;

  /// Unless empty, why some of the output could not be held, and so is lost.
  [[nodiscard]] const std::string& failure() const;

  [[nodiscard]] std::string_view last_errors() const { return relays_.back().tail(); }
  void forget_errors() { relays_.back().forget_tail(); }

  /// Whether every pipe has ended, and all that came through them has been written.
  [[nodiscard]] bool has_ended() const;

  /// The read ends of the pipes that a process may still write to.
  [[nodiscard]] std::vector<int> open_pipes() const;

 private:
  std::shared_ptr<const wake_event> wake_ = std::make_shared<wake_event>();
  std::vector<relay> relays_;
  std::vector<pollfd> polled_;  // Kept for its memory.
  clock::duration held_up_{};
};

}  // namespace millrace::cli
