#include "queue_counter.hpp"

#include <chrono>
#include <exception>

namespace millrace::cli {
namespace {

queue_counts counts_if_known(queue& source) {
  try {
    return source.counts();
  } catch (const std::exception&) {
    return {};  // The consumer reports outages.
  }
}

}  // namespace

queue_counter::queue_counter(queue& source)
    : source_(source), thread_([this](const std::stop_token& stop) { run(stop); }) {}

queue_counts queue_counter::count(interval limit, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::uint64_t question = ++asked_;
  changed_.notify_all();
  const bool answered =
      changed_.wait_until(lock, stop, limit.after(std::chrono::steady_clock::now()),
                          [&] { return answered_ >= question; });
  return answered ? answer_ : queue_counts{};
}

bool queue_counter::wait_until_idle(interval limit) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, limit.after(std::chrono::steady_clock::now()),
                             [this] { return answered_ == asked_; });
}

void queue_counter::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return answered_ < asked_; })) {
    const std::uint64_t question = asked_;
    lock.unlock();
    const queue_counts counts = counts_if_known(source_);
    lock.lock();
    answer_ = counts;
    answered_ = question;
    changed_.notify_all();
  }
}

}  // namespace millrace::cli
