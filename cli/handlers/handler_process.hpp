#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include <millrace/interval.hpp>

#include "handlers/handler_channel.hpp"
#include "io/console_writer.hpp"
#include "jobs/daemon_output.hpp"
#include "jobs/job_command.hpp"
#include "jobs/job_limits.hpp"
#include "jobs/job_output.hpp"
#include "jobs/launcher.hpp"
#include "jobs/supervisor.hpp"

namespace millrace::cli {

/// What came of sending something to a handler.
struct handler_reply {
  enum class kind {
    read,        ///< It has read all of it.
    line,        ///< It has, and has printed a line.
    early_line,  ///< It printed a line first.
    ended,       ///< It has exited, or closed its output.
    silent,      ///< Nothing has happened by the time given.
    stopped,
  };

  kind what;
  std::string line{};
};

/// One life of a persistent handler, from its start to the end of its last process.
///
/// Thread safety: one thread at a time. The one that made it must outlive it.
class handler_process {
 public:
  using clock = job_output::clock;
  enum class awaited { reading, answer };

  /// Throws start_error if no process can be created.
  handler_process(const job_command& command, launcher& starter, console_writer& console);

  /// Relays its standard error while it has no message. It does not wait.
  void tend();

  /// Whether it is alive, and has printed nothing since its last answer.
  [[nodiscard]] bool is_ready();

  /// What it has printed beyond the lines that await has returned.
  [[nodiscard]] std::string_view unexpected_output() const { return channel_.pending(); }

  /// `bytes` must last until it has read them, or has been ended.
  void send(std::string_view bytes);

  /// Waits for the outcome of send, until `limit` has passed since then. Time in which a slow
  /// reader of the console holds the handler up does not count.
  [[nodiscard]] handler_reply await(awaited goal, interval limit, const std::stop_token& stop);

  /// Whether it has read any of what was last sent.
  [[nodiscard]] bool has_begun_reading() const { return channel_.unread() < sent_; }

  /// Ends its input. True if it has read none of what was last sent, and now never will.
  [[nodiscard]] bool withdraw() { return channel_.close() >= sent_; }

  /// Ends its input, and sees it out as a job whose time-out is `patience`. This is the last call.
  [[nodiscard]] job_outcome end(interval patience, job_limits limits, daemon_output& daemons,
                                const std::stop_token& stop);

 private:
  [[nodiscard]] session start(const job_command& command, launcher& starter);
  [[nodiscard]] bool step(clock::time_point deadline);

  handler_channel channel_;
  std::unique_ptr<job_output> errors_;
  session processes_;
  std::size_t sent_ = 0;
  clock::time_point sent_at_;
};

}  // namespace millrace::cli
