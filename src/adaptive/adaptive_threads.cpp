// Connects the controller to a live pool.

#include <algorithm>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include <millrace/adaptive_threads.hpp>

#include "adaptive/controller.hpp"
#include "adaptive/sampler.hpp"
#include "adaptive/ticker.hpp"
#include "pool/feedback.hpp"
#include "pool/feeding.hpp"
#include "pool/thread_scope.hpp"

namespace millrace {
namespace {

adaptive::size_range range_of(const pool_stats& pool) {
  if (pool.core_threads >= pool.max_threads) {
    throw std::invalid_argument("millrace: adaptive_threads needs core_threads to be less than " +
                                ("max_threads, but both are " + std::to_string(pool.max_threads)));
  }
  return {.least = std::max<std::size_t>(pool.core_threads, 1), .most = pool.max_threads};
}

}  // namespace

class adaptive_threads::driver final : detail::sizer {
 public:
  explicit driver(thread_pool& pool)
      : pool_(pool),
        limits_(range_of(pool.stats())),
        feedback_(detail::feedback_of(pool)),
        watch_(feedback_),
        controller_(limits_, std::clamp(available_cpus(), limits_.least, limits_.most)),
        sampler_(read_pool()) {
    const std::size_t first = controller_.threads();
    constexpr std::chrono::duration<double> pace{adaptive::controller::pace};
    ticker_ = adaptive::start_ticker(
        "adaptive", std::chrono::round<std::chrono::milliseconds>(pace), [this] { return tick(); });
    set_max_threads(first);
    feedback_.set_sizer(this);
  }

  ~driver() override {
    feedback_.set_sizer(nullptr);
    ticker_ = {};
    set_max_threads(limits_.most);
  }

  driver(const driver&) = delete;
  driver& operator=(const driver&) = delete;

 private:
  bool tick() {
    const std::scoped_lock lock(mutex_);
    const pool_stats before = sampler_.latest();
    looks_left_ = before.max_threads + 8;
    look();
    return adaptive::was_active(before, sampler_.latest());
  }

  // A thread that is refused at once would fail thousands of tasks before the next tick. There are
  // enough looks to shed every thread, and no more, since failures may be many and harmless.
  bool on_failure(std::chrono::nanoseconds length) noexcept override {
    const std::scoped_lock lock(mutex_);
    if (looks_left_ > 0) {
      --looks_left_;
      look();
    }
    return controller_.may_have_failed(adaptive::to_seconds(length),
                                       sampler_.latest().running <= 1);
  }

  detail::size_finding finding() noexcept override {
    const std::scoped_lock lock(mutex_);
    return controller_.finding();
  }

  // Requires mutex_.
  void look() {
    const auto wall_time = std::chrono::system_clock::now().time_since_epoch();
    controller_.advance(sampler_.take(read_pool()), adaptive::to_seconds(wall_time));
    if (controller_.threads() != sampler_.latest().max_threads) {
      set_max_threads(controller_.threads());
    }
  }

  [[nodiscard]] adaptive::reading read_pool() const { return {pool_.stats(), feedback_.sums()}; }

  void set_max_threads(std::size_t threads) noexcept {
    const detail::call_scope under_locks(this);
    try {
      pool_.resize({.max_threads = threads});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // Somebody has raised core_threads past it, or the system has no thread to give. The pool is
      // still sound, and the next tick tries again.
    }
  }

  thread_pool& pool_;
  const adaptive::size_range limits_;
  detail::feedback& feedback_;
  const detail::feedback::watch watch_;

  std::mutex mutex_;  // Guards the next three.
  adaptive::controller controller_;
  adaptive::sampler sampler_;
  std::size_t looks_left_ = limits_.most;

  std::jthread ticker_;
};

adaptive_threads::adaptive_threads(thread_pool& pool) : driver_(std::make_unique<driver>(pool)) {}

adaptive_threads::~adaptive_threads() = default;

}  // namespace millrace
