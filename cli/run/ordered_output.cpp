#include "run/ordered_output.hpp"

#include <chrono>
#include <utility>

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds time_to_write_after_the_grace{500};

}  // namespace

ordered_output::ordered_output(console_writer& console, written_callback on_written)
    : console_(console),
      on_written_(std::move(on_written)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void ordered_output::expect(job_number number) {
  const std::scoped_lock lock(mutex_);
  jobs_.emplace_hint(jobs_.end(), number, entry());
}

void ordered_output::add(job_number number, whole_output output, const std::stop_token& stop) {
  if (output.empty()) {
    return;
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return !can_write() || store_.has_memory_for(output); });
  lock.unlock();
  store_.keep(output);
  lock.lock();
  whole_output& kept = jobs_.at(number).output;
  kept.insert(kept.end(), output.begin(), output.end());
}

void ordered_output::finish(job_number number, bool succeeded) {
  const std::scoped_lock lock(mutex_);
  jobs_.at(number).reached = succeeded ? state::succeeded : state::failed;
  if (number == jobs_.begin()->first) {
    changed_.notify_all();
  }
}

void ordered_output::close(const staged_stop& stop) {
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  changed_.notify_all();
  const auto over = [this] { return is_over(); };
  if (!changed_.wait(lock, stop.graceful(), over)) {
    changed_.wait_until(lock, stop.immediate(), stop.grace_ends(), over);
    changed_.wait_for(lock, time_to_write_after_the_grace, over);
  }
  lock.unlock();
  thread_ = {};
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

bool ordered_output::can_write() const {
  return !is_over() && (is_closing_ || jobs_.begin()->second.reached != state::unfinished);
}

void ordered_output::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return can_write(); }) && !stop.stop_requested()) {
    const auto& [number, job] = *jobs_.begin();
    lock.unlock();
    if (!write(number, job, stop)) {
      return;
    }
    lock.lock();
    jobs_.erase(jobs_.begin());
    changed_.notify_all();
  }
}

bool ordered_output::write(job_number number, const entry& job, const std::stop_token& stop) try {
  if (!write_whole(console_, job.output, stop)) {
    return false;
  }
  store_.release(job.output);
  if (job.reached != state::unfinished) {
    on_written_(number, job.reached == state::succeeded);
  }
  return true;
} catch (const std::exception&) {
  {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
  failed_.request_stop();
  return false;
}

}  // namespace millrace::cli
