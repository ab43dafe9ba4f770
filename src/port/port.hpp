#pragma once

// The seam: the pool reaches atomics, locks, parking, threads and clocks only through these names.
// A test build swaps in a simulation by defining MILLRACE_SIMULATED_PORT as a header that declares
// the same names. Nothing here is virtual, so the seam costs a release build nothing.

#include <chrono>
#include <cstddef>

#include <millrace/detail/atomic.hpp>

namespace millrace::port {

using time_point = std::chrono::steady_clock::time_point;
inline constexpr time_point never = time_point::max();

/// Data that different threads write is kept this far apart: processors fetch lines in pairs.
inline constexpr std::size_t isolation = 128;

#ifdef __has_feature
inline constexpr bool checks_addresses = __has_feature(address_sanitizer);
#elif defined(__SANITIZE_ADDRESS__)
inline constexpr bool checks_addresses = true;
#else
inline constexpr bool checks_addresses = false;
#endif

/// A hint to fetch the cache line at `address`, and take it from other CPUs.
inline void prefetch_for_writing(const void* address) noexcept {
#ifdef __x86_64__
  asm("prefetchw (%0)" : : "r"(address));  // The builtin only reads, unless tuned for a newer CPU.
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace millrace::port

#ifndef MILLRACE_SIMULATED_PORT

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <pthread.h>

#include "port/thread_attributes.hpp"

namespace millrace::port {

/// Its destructor may wait for another thread.
template <class Callback>
using stop_callback = std::stop_callback<Callback>;

/// The fewest slots in a ring. A simulation has fewer, so that a few tasks wrap and fill it.
inline constexpr std::size_t least_ring_size = 1024;

inline time_point now() noexcept {
  return std::chrono::steady_clock::now();
}

/// The CPU time that the calling thread has used.
std::chrono::nanoseconds thread_cpu_time() noexcept;

/// Sleeps while `word` holds `expected`, until an unpark or `deadline`. May return early.
void park(const atomic<std::uint32_t>& word, std::uint32_t expected, time_point deadline) noexcept;

/// Wakes all that are parked on `word`, which may have been destroyed since: only its address
/// counts.
void unpark(const atomic<std::uint32_t>* word) noexcept;

/// The same, but it need wake only one.
void unpark_one(const atomic<std::uint32_t>* word) noexcept;

/// One beat of a spinning wait.
inline void relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// A mutex for short holds. It spins a little first, since sleeping costs far more than the wait.
/// It is inline, since a task with a key takes it twice.
class mutex {
 public:
  void lock() noexcept {
    if (!try_lock()) [[unlikely]] {
      lock_contended();
    }
  }

  /// Like any mutex, it may be destroyed as soon as another thread can take it.
  void unlock() noexcept {
    const auto* const word = &state_;
    if (state_.exchange(free, std::memory_order_release) == awaited) [[unlikely]] {
      unpark_one(word);
    }
  }

 private:
  enum : std::uint32_t { free, held, awaited };

  bool try_lock() noexcept {
    std::uint32_t expected = free;
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }

  [[gnu::noinline]] void lock_contended() noexcept {
    constexpr int most_spins = 64;
    for (int spins = 0; spins < most_spins; ++spins) {
      relax();
      if (state_.load(std::memory_order_relaxed) == free && try_lock()) {
        return;
      }
    }
    while (state_.exchange(awaited, std::memory_order_acquire) != free) {
      park(state_, awaited, never);
    }
  }

  std::atomic<std::uint32_t> state_{free};  // Acquire and release, as a lock.
};

/// Lets another thread that is ready have this CPU.
void yield() noexcept;

/// The CPUs on which the calling thread may run.
std::size_t affinity_count() noexcept;

/// The calling thread's own T, value-initialised.
template <class T>
T& local() noexcept {
  thread_local T instance{};
  return instance;
}

/// Rises in the child of each fork that follows a call of watch_forks.
inline std::atomic<std::uint32_t> forks{0};  // Relaxed: written while the child has one thread.
inline std::uint32_t fork_count() noexcept {
  return forks.load(std::memory_order_relaxed);
}
void watch_forks();

std::size_t min_stack_size() noexcept;

/// Calls the current thread `prefix-number`, shortening the prefix to what the system allows.
void name_this_thread(const std::string& prefix, std::uint64_t number) noexcept;

/// Asks the system not to put off the calling thread's timed wake-ups in order to combine them.
void minimise_timer_slack() noexcept;

/// Holds off pthread_cancel for the calling thread, around code that can't be unwound.
class cancellation_guard {
 public:
  cancellation_guard() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  cancellation_guard(const cancellation_guard&) = delete;
  cancellation_guard& operator=(const cancellation_guard&) = delete;
  ~cancellation_guard() { pthread_setcancelstate(before_, &before_); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

/// Like std::thread, but with given attributes, and detached if it is destroyed unjoined.
class thread {
 public:
  thread() noexcept = default;
  /// Throws std::system_error if the system refuses.
  thread(const thread_attributes& attributes, std::function<void()> body);
  thread(thread&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  thread& operator=(thread&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~thread();

  /// Does nothing if there is no thread to join.
  void join() noexcept;

 private:
  std::optional<pthread_t> handle_;
};

}  // namespace millrace::port

#endif
