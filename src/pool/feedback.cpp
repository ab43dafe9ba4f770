#include "pool/feedback.hpp"

#include <algorithm>
#include <mutex>

namespace millrace::detail {

feedback::watch::watch(feedback& source) : source_(source) {
  const std::scoped_lock lock(source_.sums_mutex_);
  source_.first_times_.reserve(most_first_times);
  source_.watches_.fetch_add(1, std::memory_order_relaxed);
}

void feedback::record_success(std::chrono::nanoseconds length, std::uint32_t stands_for) noexcept {
  if (!is_watched()) {
    return;
  }
  const double seconds = std::max(std::chrono::duration<double>(length).count(), 1e-9);
  const time_sums added = time_sums::of(seconds, stands_for);
  const std::scoped_lock lock(sums_mutex_);
  sums_.success_times.add(added);
  if (first_times_.size() < first_times_.capacity()) {
    first_times_.push_back(seconds);
  }
}

bool feedback::record_failure(std::chrono::nanoseconds length, bool is_busy_answer) noexcept {
  if (!is_watched()) {
    return false;
  }
  // Taken first, so that a sizer hears of failures one by one, each with its own length.
  const std::scoped_lock one_at_a_time(sizer_mutex_);
  {
    const std::scoped_lock lock(sums_mutex_);
    sums_.failures += 1;
    sums_.failure_time += std::chrono::duration<double>(length).count();
    sums_.busy_answers += is_busy_answer ? 1 : 0;
  }
  return sizer_ != nullptr && sizer_->on_failure(length);
}

void feedback::record_supply(const supply_sums& more) noexcept {
  const std::scoped_lock lock(sums_mutex_);
  sums_.supply.add(more);
}

feedback_sums feedback::sums() const {
  const std::scoped_lock lock(sums_mutex_);
  return sums_;
}

std::vector<double> feedback::first_times() const {
  const std::scoped_lock lock(sums_mutex_);
  return first_times_;
}

void feedback::set_sizer(sizer* next) noexcept {
  const std::scoped_lock lock(sizer_mutex_);
  sizer_ = next;
}

std::optional<size_finding> feedback::finding() const noexcept {
  const std::scoped_lock lock(sizer_mutex_);
  return sizer_ != nullptr ? std::optional(sizer_->finding()) : std::nullopt;
}

}  // namespace millrace::detail
