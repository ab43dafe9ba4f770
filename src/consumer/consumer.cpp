#include <memory>
#include <mutex>
#include <utility>

#include <millrace/consumer.hpp>

#include "consumer/handler_runner.hpp"
#include "consumer/inbox.hpp"
#include "consumer/pull_loop.hpp"
#include "pool/feeding.hpp"
#include "port/port.hpp"

namespace millrace {

/// What a consumer keeps before, during and after its run.
class detail::consumer_core {
 public:
  consumer_core(thread_pool& pool, queue& source, consuming::any_handler handle,
                consumer_options options)
      : pool_(pool),
        source_(source),
        runner_(
            std::move(handle), [&pool] { report_thread_exit(pool); }, &feedback_of(pool)),
        options_(std::move(options)) {
    if (options_.max_attempts == 0) {
      throw std::invalid_argument("millrace: max_attempts must be at least 1");
    }
    if (pool.stats().places == unbounded) {
      throw std::invalid_argument(
          "millrace: a consumer needs a pool whose queue_capacity is not unbounded");
    }
  }

  void run(const std::stop_token& stop_request) {
    require_outside_pool();
    if (const std::scoped_lock lock(mutex_); std::exchange(has_run_, true)) {
      throw std::logic_error("millrace: a consumer runs only once");
    }
    const port::cancellation_guard guard;  // The loop must outlive the handlers that it starts.
    const std::stop_callback on_request(stop_request, [this] { stop(); });
    consuming::pull_loop(pool_, source_, inbox_, runner_, options_,
                         [this](const consumer_stats& latest) {
                           const std::scoped_lock lock(mutex_);
                           stats_ = latest;
                         })
        .run();
    if (const std::exception_ptr failure = inbox_->failure()) {
      std::rethrow_exception(failure);
    }
  }

  void stop() { inbox_->stop(); }

  // The copy keeps the inbox: this lets run return, and its caller may then destroy the consumer.
  void stop_now() { std::shared_ptr(inbox_)->interrupt(); }

  consumer_stats stats() const {
    const std::scoped_lock lock(mutex_);
    consumer_stats now = stats_;
    now.running = inbox_->running();
    return now;
  }

 private:
  // On the pool's only thread, run would take messages that nothing could ever start.
  void require_outside_pool() const {
    try {
      pool_.await_termination(interval{});
    } catch (const std::logic_error&) {
      throw std::logic_error(
          "millrace: a consumer can't run on a thread of its own pool, or in a forked child");
    }
  }

  thread_pool& pool_;
  queue& source_;
  const consuming::handler_runner runner_;
  const consumer_options options_;
  // Shared with the pool's tasks and callbacks, which may outlive the consumer.
  const std::shared_ptr<consuming::inbox> inbox_ = std::make_shared<consuming::inbox>();

  mutable std::mutex mutex_;
  // Guarded by mutex_.
  bool has_run_ = false;
  consumer_stats stats_;
};

consumer::consumer(thread_pool& pool, queue& source, handler handle, consumer_options options)
    : core_(std::make_unique<detail::consumer_core>(pool, source, std::move(handle),
                                                    std::move(options))) {}

consumer::consumer(thread_pool& pool, queue& source, std::function<void(const message&)> handle,
                   consumer_options options)
    : core_(std::make_unique<detail::consumer_core>(pool, source, std::move(handle),
                                                    std::move(options))) {}

consumer::consumer(detail::future_handler handle, thread_pool& pool, queue& source,
                   consumer_options options)
    : core_(std::make_unique<detail::consumer_core>(pool, source, std::move(handle),
                                                    std::move(options))) {}

consumer::~consumer() = default;

consumer_stats consumer::run(const std::stop_token& stop_request) {
  core_->run(stop_request);
  return stats();
}

void consumer::stop() {
  core_->stop();
}

void consumer::stop_now() {
  core_->stop_now();
}

consumer_stats consumer::stats() const {
  return core_->stats();
}

}  // namespace millrace
