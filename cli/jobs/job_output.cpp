#include "jobs/job_output.hpp"

#include <algorithm>
#include <utility>

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = job_output::clock;

// No event tells that a pipe has filled up, so during a write it is looked at this often.
constexpr auto sampling_period = 50ms;

// A job would spend the time of an ordinary write to a file itself, if it had no worker.
bool waited_for_reader(const relay& output, clock::duration wait) {
  return (has_reader(output.destination()) || wait >= sampling_period) && output.holds_up_the_job();
}

}  // namespace

job_output::job_output(console_writer& console, std::span<const stream> streams, grouping unit) {
  relays_.reserve(streams.size());
  for (const stream each : streams) {
    relays_.emplace_back(console, each, unit, wake_);
  }
}

int job_output::write_end(stream which) const {
  return std::ranges::find(relays_, which, &relay::destination)->write_end();
}

void job_output::relay_once(clock::time_point deadline, int event) {
  pollfd readable{.fd = event, .events = POLLIN, .revents = 0};
  relay_once(deadline, {&readable, 1});
}

void job_output::relay_once(clock::time_point deadline, std::span<pollfd> events) {
  const auto start = clock::now();
  if (std::ranges::any_of(relays_, &relay::is_writing)) {
    deadline = std::min(deadline, start + sampling_period);
  }
  polled_.assign(events.begin(), events.end());
  for (const relay& each : relays_) {
    polled_.push_back({.fd = each.source(), .events = POLLIN, .revents = 0});
  }
  polled_.push_back({.fd = wake_->get(), .events = POLLIN, .revents = 0});
  ::poll(polled_.data(), polled_.size(), poll_timeout(deadline));

  const auto wait = clock::now() - start;
  if (std::ranges::any_of(relays_, [&](auto& each) { return waited_for_reader(each, wait); })) {
    held_up_ += wait;
  }
  if (polled_.back().revents != 0) {
    wake_->clear();
  }
  std::copy_n(polled_.begin(), events.size(), events.begin());
  for (std::size_t i = 0; i < relays_.size(); ++i) {
    relays_[i].advance(polled_[events.size() + i].revents != 0);
  }
}

bool job_output::deliver(const std::stop_token& stop) {
  std::vector<const relay*> pending;
  for (relay& each : relays_) {
    each.mark_end();
    pending.push_back(&each);
  }
  relay_once(clock::now());
  for (auto deadline = clock::time_point::max();; relay_once(deadline)) {
    // Each is asked until it first says yes, since a daemon may keep it busy from then on.
    std::erase_if(pending, [](const relay* each) { return each->is_delivered(); });
    const auto now = clock::now();
    if (pending.empty() || now >= deadline) {
      return pending.empty();
    }
    if (stop.stop_requested()) {
      deadline = std::min(deadline, now + time_to_deliver_after_a_stop);
    }
  }
}

whole_output job_output::take_held() {
  whole_output held;
  for (relay& each : relays_) {
    if (std::shared_ptr<output_chunk> chunk = each.take_held()) {
      held.push_back(std::move(chunk));
    }
  }
  return held;
}

clock::time_point job_output::real_time_of(clock::time_point job_deadline) const {
  return job_deadline == clock::time_point::max() ? job_deadline : job_deadline + held_up_;
}

const std::string& job_output::failure() const {
  return (relays_.front().failure().empty() ? relays_.back() : relays_.front()).failure();
}

bool job_output::has_ended() const {
  return std::ranges::all_of(
      relays_, [](const relay& each) { return !each.read_end() && each.is_delivered(); });
}

std::vector<int> job_output::open_pipes() const {
  std::vector<int> pipes;
  for (const relay& each : relays_) {
    const descriptor& pipe = each.read_end();
    if (pipe && (events_of(pipe.get(), POLLIN) & POLLHUP) == 0) {
      pipes.push_back(pipe.get());
    }
  }
  return pipes;
}

}  // namespace millrace::cli
