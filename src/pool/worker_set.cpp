#include "pool/worker_set.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

namespace millrace::detail {

worker_set::worker_set(const pool_options& options)
    : name_(options.name), growth_(options.growth), attributes_(options.stack_size) {}

void worker_set::set_limits(const limits& in_force) noexcept {
  limits_ = in_force;
  update_threshold();
}

void worker_set::start_worker(thread_main body) {
  start(std::move(body), workers_started_ + 1);
  ++workers_started_;
  peak_workers_ = std::max(peak_workers_, ++workers_);
  update_threshold();
}

void worker_set::start_helper(thread_main body) {
  start(std::move(body), 0);
}

void worker_set::start(thread_main body, std::uint64_t number) {
  std::list<port::thread> added;
  try {
    const auto self = added.emplace(added.end());
    *self = port::thread(attributes_, [this, self, number, run = std::move(body)] {
      port::name_this_thread(name_, number);
      run(self);
    });
  } catch (...) {
    ++failures_;
    throw;
  }
  threads_.splice(threads_.end(), added);
}

void worker_set::retire() noexcept {
  --workers_;
  update_threshold();
}

void worker_set::reinstate() noexcept {
  ++workers_;
  update_threshold();
}

port::thread worker_set::exit(handle self) noexcept {
  port::thread predecessor = std::exchange(last_exited_, std::move(*self));
  threads_.erase(self);
  return predecessor;
}

void worker_set::join() noexcept {
  const std::scoped_lock lock(join_mutex_);
  last_exited_.join();
}

void worker_set::report(pool_stats& into) const noexcept {
  into.threads = workers_;
  into.peak_threads = peak_workers_;
  into.thread_failures = failures_;
}

void worker_set::update_threshold() noexcept {
  const bool queues_first =
      growth_ == growth_order::queue_first && workers_ > 0 && !is_below_core();
  const std::size_t may_queue = queues_first ? limits_.queue_capacity : 0;
  grows_above_.store(
      workers_ >= limits_.max_threads || may_queue == unbounded
          ? never_grows
          : static_cast<std::uint32_t>(workers_ + may_queue - std::min(may_queue, waiting_tasks_)));
}

}  // namespace millrace::detail
