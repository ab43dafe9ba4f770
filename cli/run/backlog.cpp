#include "run/backlog.hpp"

namespace millrace::cli {
namespace {

// Waking the reader for each job would cost more than reading it.
constexpr double share_to_resume_at = 0.95;

}  // namespace

bool backlog::add(job_number number, const entry& job) {
  const std::scoped_lock lock(mutex_);
  jobs_.emplace(number, job);
  bytes_ += job.bytes;
  return is_below(1);
}

void backlog::await_room(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  shrunk_.wait(lock, stop, [this] { return is_below(share_to_resume_at); });
}

std::optional<backlog::entry> backlog::find(job_number number) const {
  const std::scoped_lock lock(mutex_);
  const auto found = jobs_.find(number);
  return found != jobs_.end() ? std::optional(found->second) : std::nullopt;
}

void backlog::remove(job_number number) {
  const std::scoped_lock lock(mutex_);
  bytes_ -= jobs_.at(number).bytes;
  jobs_.erase(number);
  if (is_below(share_to_resume_at)) {
    shrunk_.notify_all();
  }
}

std::size_t backlog::size() const {
  const std::scoped_lock lock(mutex_);
  return jobs_.size();
}

bool backlog::is_below(double share) const {
  return jobs_.size() < least_jobs_ || (static_cast<double>(jobs_.size()) < share * most_jobs &&
                                        static_cast<double>(bytes_) < share * most_bytes);
}

}  // namespace millrace::cli
