// Connects the controller to a live pool.

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <millrace/adaptive_threads.hpp>

#include "adaptive/controller.hpp"
#include "adaptive/ticker.hpp"
#include "pool/feeding.hpp"

namespace millrace {

class adaptive_threads::driver {
 public:
  explicit driver(thread_pool& pool)
      : pool_(pool), latest_(pool.stats()), busy_answers_(detail::busy_answers(pool)) {
    if (latest_.core_threads >= latest_.max_threads) {
      throw std::invalid_argument(
          "millrace: adaptive_threads needs core_threads to be less than " +
          ("max_threads, but both are " + std::to_string(latest_.max_threads)));
    }
    const std::size_t least = std::max<std::size_t>(latest_.core_threads, 1);
    state_ = {.least = least,
              .most = latest_.max_threads,
              .home = std::clamp(available_cpus(), least, latest_.max_threads)};
    const std::size_t first = state_.threads;
    ticker_ = adaptive::start_ticker("adaptive", std::chrono::milliseconds(25),
                                     [this] { return adjust(); });
    set_max_threads(first);
  }

  ~driver() {
    ticker_ = {};
    set_max_threads(state_.most);
  }

  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;

 private:
  bool adjust() {
    const pool_stats before = std::exchange(latest_, pool_.stats());
    const std::uint64_t busy_before = std::exchange(busy_answers_, detail::busy_answers(pool_));
    adaptive::period load = adaptive::period::between(before, latest_);
    load.busy_answers = static_cast<double>(busy_answers_ - busy_before);
    state_ = advance(state_, load);
    if (state_.threads != latest_.max_threads) {
      set_max_threads(state_.threads);
    }
    return adaptive::was_active(before, latest_);
  }

  void set_max_threads(std::size_t threads) noexcept {
    try {
      pool_.resize({.max_threads = threads});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Somebody has raised core_threads past it, or the system has no thread to give. The pool is
      // still sound, and the next tick tries again.
    }
  }

  thread_pool& pool_;
  // These three belong to the ticker's thread while it runs.
  pool_stats latest_;
  std::uint64_t busy_answers_;
  adaptive::controller state_;
  std::jthread ticker_;
};

adaptive_threads::adaptive_threads(thread_pool& pool) : driver_(std::make_unique<driver>(pool)) {}

adaptive_threads::~adaptive_threads() = default;

}  // namespace millrace
