#include "jobs/job_output.hpp"

#include <algorithm>
#include <climits>

#include <poll.h>

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = job_output::clock;

// No event tells that a pipe has filled up, so during a write it is looked at this often.
constexpr auto sampling_period = 50ms;
constexpr auto time_to_deliver_after_a_stop = 200ms;

int milliseconds_until(clock::time_point deadline) {
  if (deadline == clock::time_point::max()) {
    return -1;
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - clock::now());
  return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
}

// A job would spend the time of an ordinary write to a file itself, if it had no worker.
bool waited_for_reader(const relay& output, clock::duration wait) {
  return (has_reader(output.destination()) || wait >= sampling_period) && output.holds_up_the_job();
}

}  // namespace

job_output::job_output(console_writer& console)
    : out_(console, stream::out, wake_), err_(console, stream::err, wake_) {}

int job_output::write_end(stream which) const {
  return (which == stream::out ? out_ : err_).write_end();
}

void job_output::relay_once(clock::time_point deadline, int event) {
  const auto start = clock::now();
  if (out_.is_writing() || err_.is_writing()) {
    deadline = std::min(deadline, start + sampling_period);
  }
  pollfd ready[] = {{.fd = out_.source(), .events = POLLIN, .revents = 0},
                    {.fd = err_.source(), .events = POLLIN, .revents = 0},
                    {.fd = wake_->get(), .events = POLLIN, .revents = 0},
                    {.fd = event, .events = POLLIN, .revents = 0}};
  ::poll(ready, std::size(ready), milliseconds_until(deadline));
  if (const auto wait = clock::now() - start;
      waited_for_reader(out_, wait) || waited_for_reader(err_, wait)) {
    held_up_ += wait;
  }
  if (ready[2].revents != 0) {
    wake_->clear();
  }
  out_.advance(ready[0].revents != 0);
  err_.advance(ready[1].revents != 0);
}

bool job_output::deliver(const std::stop_token& stop) {
  out_.mark_end();
  err_.mark_end();
  relay_once(clock::now());
  auto deadline = clock::time_point::max();
  // Each is asked until it first says yes, since a daemon may keep it busy from then on.
  for (bool out_done = false, err_done = false;;) {
    out_done = out_done || out_.is_delivered();
    err_done = err_done || err_.is_delivered();
    if (out_done && err_done) {
      return true;
    }
    const auto now = clock::now();
    if (now >= deadline) {
      return false;
    }
    if (stop.stop_requested()) {
      deadline = std::min(deadline, now + time_to_deliver_after_a_stop);
    }
    relay_once(deadline);
  }
}

const std::string& job_output::failure() const {
  return out_.failure().empty() ? err_.failure() : out_.failure();
}

bool job_output::has_ended() const {
  return !out_.read_end() && !err_.read_end() && out_.is_delivered() && err_.is_delivered();
}

std::vector<int> job_output::open_pipes() const {
  std::vector<int> pipes;
  for (const relay* const output : {&out_, &err_}) {
    const descriptor& pipe = output->read_end();
    if (pipe && (events_of(pipe.get(), POLLIN) & POLLHUP) == 0) {
      pipes.push_back(pipe.get());
    }
  }
  return pipes;
}

}  // namespace millrace::cli
