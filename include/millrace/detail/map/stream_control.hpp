#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <stop_token>
#include <utility>

#include <millrace/detail/map/handover.hpp>

namespace millrace::detail {

enum class on_failure { stop_later_calls, stop_all_calls };

/// What a stream's reader and its running batches tell each other. Calls are numbered from 0, in
/// the order of the input.
///
/// Thread safety: any thread may call any member.
class stream_control {
 public:
  explicit stream_control(on_failure rule) : rule_(rule) {}

  /// Changes whenever running batches should look at the rest of this class, and at the clock.
  [[nodiscard]] std::uint32_t alerts() const noexcept {
    return alerts_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool has_alert_since(std::uint32_t seen) const noexcept {
    return alerts_.load(std::memory_order_relaxed) != seen;
  }

  // Failing and stopping.

  [[nodiscard]] bool is_doomed(std::uint64_t call) const noexcept {
    return call >= first_doomed_.load(std::memory_order_relaxed);
  }

  void fail(std::uint64_t call, std::exception_ptr error) noexcept {
    const bool stops_all = rule_ == on_failure::stop_all_calls;
    doom_from(stops_all ? 0 : call, std::move(error));
    if (stops_all) {
      request_stop();
    }
  }

  void doom_all() noexcept { doom_from(0, nullptr); }

  /// The exception that doomed the earliest call.
  [[nodiscard]] std::exception_ptr take_error() noexcept {
    const std::scoped_lock lock(mutex_);
    return std::exchange(error_, nullptr);
  }

  void request_stop() noexcept {
    stop_.request_stop();
    alert();
  }
  [[nodiscard]] bool stop_requested() const noexcept { return stop_.stop_requested(); }
  [[nodiscard]] std::stop_token stop_token() const noexcept { return stop_.get_token(); }

  // What the reader asks of batches.

  /// While it is watched, a batch that takes too long gets an alert, so it can spare the clock.
  [[nodiscard]] bool is_watched() const noexcept {
    return watched_.load(std::memory_order_relaxed);
  }
  void start_watching() noexcept { watched_.store(true, std::memory_order_relaxed); }
  void stop_watching() noexcept {
    watched_.store(false, std::memory_order_relaxed);
    alert();
  }

  /// Whether the pool has a rate, under which a task may make only one call.
  [[nodiscard]] bool has_rate() const noexcept { return has_rate_.load(std::memory_order_relaxed); }
  void set_has_rate(bool has) noexcept {
    if (has != has_rate()) {
      has_rate_.store(has, std::memory_order_relaxed);
      alert();
    }
  }

  [[nodiscard]] handover& remainders() noexcept { return remainders_; }

 private:
  static constexpr std::size_t cache_line = 64;

  void alert() noexcept { alerts_.fetch_add(1, std::memory_order_release); }

  void doom_from(std::uint64_t call, std::exception_ptr error) noexcept {
    const std::scoped_lock lock(mutex_);
    if (!is_doomed(call)) {
      std::swap(error_, error);  // The one that loses is destroyed outside the lock.
      first_doomed_.store(call, std::memory_order_relaxed);
      alert();
    }
  }

  // alert releases a change to the next four, and alerts acquires it. Batches poll this between
  // calls, so its cache line holds nothing that the reader writes for each element.
  alignas(cache_line) std::atomic<std::uint32_t> alerts_{0};
  std::atomic<bool> watched_{false};
  std::atomic<bool> has_rate_{false};
  std::atomic<std::uint64_t> first_doomed_{UINT64_MAX};  // Written under mutex_.
  std::stop_source stop_;
  const on_failure rule_;

  alignas(cache_line) handover remainders_;
  std::mutex mutex_;
  std::exception_ptr error_;  // Guarded by mutex_.
};

}  // namespace millrace::detail
