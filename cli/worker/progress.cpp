#include "worker/progress.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "io/console.hpp"
#include "io/log.hpp"
#include "io/waiting.hpp"
#include "text.hpp"
#include "worker/work_log.hpp"

namespace millrace::cli {

using namespace std::chrono_literals;

std::string progress_meter::line(const consumer_stats& stats, std::optional<std::uint64_t> waiting,
                                 clock::time_point now) {
  // Slow jobs need a longer look back, so samples age only when a job has finished.
  const std::uint64_t finished = stats.done + stats.dead;
  if (finished != samples_.back().finished) {
    samples_.push_back({.time = now, .finished = finished});
    while (samples_.size() > 8 && now - samples_[1].time > 30s) {
      samples_.pop_front();
    }
  }
  const std::chrono::duration<double> span = now - samples_.front().time;
  const double rate = static_cast<double>(finished - samples_.front().finished) / span.count();

  std::string text =
      fmt::format("{} done, {} running, {} waiting, {} failed, {}", stats.done, stats.running,
                  waiting ? std::to_string(*waiting + stats.held - stats.running) : "?", stats.dead,
                  rate_text(rate));
  if (waiting && *waiting + stats.held > 0 && rate > 0) {
    const std::chrono::duration<double> left(
        std::ceil(static_cast<double>(*waiting + stats.held) / rate));
    text += fmt::format(", {} left", duration_text(left));
  }
  // Last, so that the other figures keep their places for scripts.
  if (stats.retried > 0) {
    text += fmt::format(", {} retried", stats.retried);
  }
  return text + rare_outcomes_text(stats);
}

std::string progress_meter::batch_line(const consumer_stats& stats,
                                       std::optional<std::uint64_t> total, clock::time_point now) {
  if (!total) {
    return line(stats, std::nullopt, now);
  }
  const std::uint64_t taken = stats.done + stats.dead + stats.held;
  std::string text = line(stats, *total - std::min(*total, taken), now);
  return text.insert(text.find(' '), fmt::format(" of {}", *total));
}

progress_reporter::progress_reporter(const consumer& worker, detail::queue_counter& counter,
                                     console_writer& console, job_total total)
    : worker_(worker),
      counter_(counter),
      console_(console),
      total_(std::move(total)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void progress_reporter::run(const std::stop_token& stop) {
  const std::chrono::milliseconds period = has_live_line() ? 500ms : 10s;
  progress_meter meter(progress_meter::clock::now());
  std::uint64_t last_ended = 0;
  // A worker that starts on a paused queue should not seem to hang for a whole period.
  if (!has_live_line() && counter_.has_admin() && sleep_unless_stopped(stop, 500ms)) {
    recount(stop);
  }
  // A total may take a while to find, from when it is first asked for.
  if (!has_live_line() && total_ && sleep_unless_stopped(stop, 500ms)) {
    total_();
  }
  while (sleep_unless_stopped(stop, period)) {
    const consumer_stats stats = worker_.stats();
    const std::uint64_t ended =
        stats.done + stats.retried + stats.dead + stats.deferred + stats.cancelled;
    if (!has_live_line() && std::exchange(last_ended, ended) == ended) {
      if (counter_.has_admin()) {
        recount(stop);
      }
      continue;
    }
    const std::string line = next_line(meter, stats, stop);
    if (stop.stop_requested()) {
      break;
    }
    if (has_live_line()) {
      console_.set_live_line(line);
    } else {
      log::info(line);
    }
  }
  console_.set_live_line({});
}

std::string progress_reporter::next_line(progress_meter& meter, const consumer_stats& stats,
                                         const std::stop_token& stop) {
  if (total_) {
    return meter.batch_line(stats, total_(), progress_meter::clock::now());
  }
  recount(stop);
  return meter.line(stats, waiting_, progress_meter::clock::now()) + (paused_ ? ", paused" : "");
}

// Counting a long backlog is slow, so it gets no more than a fiftieth of the time.
void progress_reporter::recount(const std::stop_token& stop) {
  const auto start = progress_meter::clock::now();
  if (start < next_count_) {
    return;
  }
  waiting_.reset();
  const detail::queue_reading now = counter_.read(interval::forever(), stop);
  if (now.counts.ready) {
    waiting_ = *now.counts.ready + now.counts.delayed.value_or(0);
  }
  if (now.paused && *now.paused != paused_) {
    paused_ = *now.paused;
    log::info(paused_ ? "the queue is paused: no job starts until millrace resume"
                      : "the queue has been resumed");
  }
  next_count_ = start + 50 * (progress_meter::clock::now() - start);
}

}  // namespace millrace::cli
