#include "handlers/handler_process.hpp"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

namespace millrace::cli {
namespace {

// No event tells that a pipe has been emptied.
constexpr std::chrono::milliseconds reading_check_period{2};

}  // namespace

handler_process::handler_process(const job_command& command, launcher& starter,
                                 console_writer& console)
    : errors_(std::make_unique<job_output>(console, std::array{stream::err}, grouping::lines)),
      processes_(start(command, starter)) {
  channel_.close_far_output();
}

session handler_process::start(const job_command& command, launcher& starter) {
  return starter.start(
      command.plan(command.arguments().fill({}), {},
                   {channel_.far_input(), channel_.far_output(), errors_->write_end(stream::err)}));
}

void handler_process::tend() {
  errors_->relay_once(clock::now());
  static_cast<void>(processes_.has_ended());  // If so, it lets go of ids that may be used again.
}

bool handler_process::is_ready() {
  channel_.receive();
  return !channel_.has_ended() && channel_.pending().empty();
}

void handler_process::send(std::string_view bytes) {
  errors_->forget_errors();
  sent_ = bytes.size();
  sent_at_ = errors_->job_time();
  channel_.send(bytes);
}

handler_reply handler_process::await(awaited goal, interval limit, const std::stop_token& stop) {
  using enum handler_reply::kind;
  const std::stop_callback on_stop(stop, [this] { errors_->wake(); });
  const clock::time_point deadline = limit.after(sent_at_);
  while (!stop.stop_requested()) {
    const bool lives = step(goal == awaited::reading ? clock::now() + reading_check_period
                                                     : errors_->real_time_of(deadline));
    if (std::optional<std::string> printed = channel_.take_line()) {
      // A JSON parser has no need of the final line feed.
      const bool is_due = goal == awaited::answer && channel_.unread() <= 1;
      return {is_due ? line : early_line, std::move(*printed)};
    }
    if (!lives) {
      return {ended};
    }
    if (goal == awaited::reading && channel_.unread() == 0) {
      return {read};
    }
    if (errors_->job_time() >= deadline) {
      return {silent};
    }
  }
  return {stopped};
}

// False once nothing more can come. The exit is looked at first, so that no answer before it is
// missed.
bool handler_process::step(clock::time_point deadline) {
  pollfd events[] = {{.fd = processes_.exit_event(), .events = POLLIN, .revents = 0},
                     channel_.something_to_receive(),
                     channel_.room_to_send()};
  const auto& [exit, output, room] = events;
  errors_->relay_once(exit.fd < 0 ? clock::now() : deadline, events);
  if (room.revents != 0) {
    channel_.send_more();
  }
  if (output.revents != 0) {
    channel_.receive();
    return !channel_.has_ended();
  }
  return exit.fd >= 0 && exit.revents == 0 && errors_->failure().empty();
}

job_outcome handler_process::end(interval patience, job_limits limits, daemon_output& daemons,
                                 const std::stop_token& stop) {
  channel_.close();
  limits.timeout = patience;
  job_outcome ended = supervise(processes_, *errors_, limits, stop);
  daemons.adopt(std::move(errors_), stop);
  return ended;
}

}  // namespace millrace::cli
