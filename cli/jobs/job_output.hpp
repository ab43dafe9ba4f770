#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "io/console_writer.hpp"
#include "io/waiting.hpp"
#include "jobs/relay.hpp"

namespace millrace::cli {

/// Both outputs of one job on their way to the console, and the one place where its thread waits.
///
/// The members that wait throw std::system_error if the console fails.
///
/// Thread safety: one thread at a time, but any may call wake.
class job_output {
 public:
  using clock = std::chrono::steady_clock;

  /// The console must outlive it.
  explicit job_output(console_writer& console);

  [[nodiscard]] int write_end(stream which) const;

  /// Relays for one step. Returns by the deadline, once `event` is readable, or when woken; and
  /// perhaps sooner.
  void relay_once(clock::time_point deadline, int event = -1);

  void wake() const { wake_->set(); }

  /// Ends the job's output with what has been written so far, and waits until the console has
  /// written that. After a stop, which must come with a call of wake, it soon gives up.
  [[nodiscard]] bool deliver(const std::stop_token& stop);

  /// For how long the job has been unable to write because of whoever reads the console.
  [[nodiscard]] clock::duration time_held_up() const { return held_up_; }

  /// Unless empty, why some of the output could not be held, and so is lost.
  [[nodiscard]] const std::string& failure() const;

  [[nodiscard]] std::string_view last_errors() const { return err_.tail(); }

  /// Whether both pipes have ended, and all that came through them has been written.
  [[nodiscard]] bool has_ended() const;

  /// The read ends of the pipes that a process may still write to.
  [[nodiscard]] std::vector<int> open_pipes() const;

 private:
  std::shared_ptr<const wake_event> wake_ = std::make_shared<wake_event>();
  relay out_;
  relay err_;
  clock::duration held_up_{};
};

}  // namespace millrace::cli
