#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "pool/feedback_sums.hpp"
#include "pool/size_finding.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// What a pool's adaptive_threads is to the rest of the pool.
class sizer {
 public:
  virtual ~sizer() = default;

  /// Called on the thread of a task that failed after `length`, before that thread takes another.
  /// True if the size that the sizer chose may be the cause.
  virtual bool on_failure(std::chrono::nanoseconds length) noexcept = 0;
  [[nodiscard]] virtual size_finding finding() noexcept = 0;
};

/// Carries news of how work went, from workers and consumers to the monitors and the sizer of a
/// pool. While there is none of those, it records nothing.
///
/// Thread safety: safe. No member may be called under the pool's lock, which a sizer takes.
class feedback {
 public:
  static constexpr std::size_t most_first_times = 256;

  /// Has the feedback recorded for as long as it lives.
  class watch {
   public:
    explicit watch(feedback& source);
    ~watch() { source_.watches_.fetch_sub(1, std::memory_order_relaxed); }

    watch(const watch&) = delete;
    watch& operator=(const watch&) = delete;

   private:
    feedback& source_;
  };

  [[nodiscard]] bool is_watched() const noexcept {
    return watches_.load(std::memory_order_relaxed) != 0;
  }

  void record_success(std::chrono::nanoseconds length, std::uint32_t stands_for) noexcept;
  /// Returns what the sizer says, if there is one.
  [[gnu::noinline]] bool record_failure(std::chrono::nanoseconds length,
                                        bool is_busy_answer = false) noexcept;
  void record_supply(const supply_sums& more) noexcept;

  /// Keeps the task that this thread is running from counting as a success when it returns.
  static void mark_task_failed() noexcept { port::local<task_mark>().failed = true; }
  /// Whether that was called on this thread since the last call of this.
  static bool take_mark() noexcept { return std::exchange(port::local<task_mark>().failed, false); }

  [[nodiscard]] feedback_sums sums() const;
  /// The seconds that the first successes to be recorded took, in the order of their ends.
  [[nodiscard]] std::vector<double> first_times() const;

  /// Null for none. On return, no call of the former sizer is in progress.
  void set_sizer(sizer* next) noexcept;
  /// Empty if there is no sizer.
  [[nodiscard]] std::optional<size_finding> finding() const noexcept;

 private:
  struct task_mark {
    bool failed;
  };

  // Relaxed: a task that ends as a watch begins may go unrecorded, and nothing else depends on it.
  port::atomic<std::uint32_t> watches_{0};

  alignas(port::isolation) mutable port::mutex sums_mutex_;  // Guards the next two.
  feedback_sums sums_;
  std::vector<double> first_times_;  // The first watch gives it its capacity.

  mutable port::mutex sizer_mutex_;  // Guards the next, and is held through its calls.
  sizer* sizer_ = nullptr;
};

}  // namespace millrace::detail
